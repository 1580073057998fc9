#include "src/io/copy_archive.h"

#include <algorithm>
#include <deque>
#include <memory>
#include <utility>
#include <vector>

#include "src/core/status.h"
#include "src/format/tree_frame.h"
#include "src/io/lasting_origin.h"
#include "src/io/ndw_array.h"
#include "src/io/plan_delta.h"
#include "src/io/read_arrays.h"
#include "src/io/read_boxes.h"
#include "src/io/read_text.h"
#include "src/io/repeated_rows.h"
#include "src/io/stored_values.h"
#include "src/io/write_arrays.h"

namespace ndwire {
namespace {

class Copier {
 public:
  Copier(const Archive& archive, std::optional<DType> dtype,
         const WriteOptions& options, Planner& planner, bool as_stored)
      : archive_(archive),
        dtype_(dtype),
        options_(options),
        planner_(planner),
        as_stored_(as_stored) {}

  absl::Status Run(ContainerWriter& container) {
    if (dtype_) {
      absl::StatusOr<std::vector<bool>> scalars = FindScalars(archive_);
      NDWIRE_RETURN_IF_ERROR(InSource(scalars.status()));
      scalars_ = *std::move(scalars);
    }
    if (archive_.size() == 1) planner_.ExpectOneArray();
    ProgressMeter meter(options_.progress, 0);
    NDWIRE_RETURN_IF_ERROR(InSource(CountBytes(meter)));
    for (size_t next = 0; next < archive_.size();) {
      NDWIRE_RETURN_IF_ERROR(InSource(PlanBatch(next)));
      NDWIRE_RETURN_IF_ERROR(WriteArrays(jobs_, container, options_.threads,
                                         meter, source_bytes_));
    }
    return meter.Add(0, 0);
  }

  absl::StatusOr<SideBodies> Bodies() const {
    NDWIRE_RETURN_IF_ERROR(archive_.CheckStructure());
    SideBodies bodies;
    NDWIRE_ASSIGN_OR_RETURN(std::optional<Tree> skeleton, archive_.Skeleton());
    bool in_order = true;
    if (skeleton) {
      size_t next = 0;
      NDWIRE_RETURN_IF_ERROR(ForEachLeaf(
          archive_, *skeleton,
          [&](Tensor&, size_t index) { in_order &= index == next++; }));
    } else if (archive_.size() == 1 && arrays_[0]->info().name.empty()) {
      // Without a tree, this would come back as a bare array.
      skeleton = Dict{{{"", Tensor()}}};
    }
    if (skeleton) {
      NDWIRE_ASSIGN_OR_RETURN(bodies.tree, EncodeTree(*skeleton, in_order));
    }
    // After a cast they describe a file that can no longer be written.
    NDWIRE_ASSIGN_OR_RETURN(const std::vector origins, archive_.origins());
    if (!cast_ || OutlastChanges(origins)) {
      NDWIRE_ASSIGN_OR_RETURN(bodies.origin, EncodeOrigins(origins));
    }
    return bodies;
  }

  absl::Status InSource(const absl::Status& status) const {
    return Annotate(status, archive_.name());
  }

 private:
  // The type that array `index` is written as.
  DType TypeOf(size_t index, DType stored) const {
    return dtype_ && !scalars_[index] ? CastType(stored, dtype_) : stored;
  }

  // Tells the meter how many bytes there are to write.
  absl::Status CountBytes(ProgressMeter& meter) const {
    for (size_t i = 0; options_.progress && i < archive_.size(); ++i) {
      NDWIRE_ASSIGN_OR_RETURN(const auto array, archive_.Array(i));
      const ArrayInfo& info = array->info();
      if (info.tied_to) continue;
      const DType dtype = info.dtype.value_or(DType());
      meter.Expect(info.readable.ok() && IsFloat(dtype)
                       ? info.decoded_bytes / DTypeSize(dtype) *
                             DTypeSize(TypeOf(i, dtype))
                       : info.decoded_bytes);
    }
    return absl::OkStatus();
  }

  absl::Status PlanBatch(size_t& next) {
    jobs_.clear();
    arrays_.clear();
    stored_sizes_.clear();
    text_.reset();
    source_bytes_ = 0;
    uint64_t held = 0;
    while (next < archive_.size() && jobs_.size() < kArraysAtOnce &&
           held < kHeldBytesAtOnce && !text_) {
      NDWIRE_ASSIGN_OR_RETURN(arrays_.emplace_back(), archive_.Array(next));
      NDWIRE_RETURN_IF_ERROR(
          Plan(next++, *arrays_.back(), jobs_.emplace_back()));
      const ArrayJob& job = jobs_.back();
      // A dictionary is written before another is built.
      if (job.descriptor.dictionary.length != 0) break;
      held += job.body.size() + job.base_bytes + arrays_.back()->held_bytes();
    }
    return absl::OkStatus();
  }

  absl::Status Plan(size_t index, const StoredArray& array, ArrayJob& job) {
    const ArrayInfo& from = array.info();
    if (from.tied_to) {
      return planner_.PlanTie(from.name, from.shape.size(), *from.tied_to, job);
    }
    if (as_stored_) return PlanVerbatim(array, job);
    const DType stored = from.dtype.value_or(DType());
    if (const CodedArray* lossy = AsLossy(array)) {
      if (planner_.KeepsQuantized(from, lossy->codec(),
                                  TypeOf(index, stored) != stored)) {
        return PlanQuantized(*lossy, job);
      }
      NDWIRE_RETURN_IF_ERROR(InArray(from.readable, from.name));
    }
    if (!from.readable.ok()) return PlanVerbatim(array, job);
    const size_t item_size = DTypeSize(GridType(stored));
    ArrayInfo& to = job.descriptor.info;
    to.name = from.name;
    to.dtype = TypeOf(index, stored);
    to.params = from.params;
    to.shape = from.shape;
    to.strides = from.strides;
    if (from.chunk_shape !=
        ChunkGrid::Bands(from.shape, from.strides, item_size)) {
      to.chunk_shape = from.chunk_shape;
    }
    cast_ |= to.dtype != stored;
    const std::span<const uint64_t> ends = array.text_ends();
    NDWIRE_RETURN_IF_ERROR(
        planner_.Describe(ends.empty() ? 0 : ends.back(), job.descriptor));
    source_bytes_ =
        std::max(source_bytes_, (options_.base ? 8 : 2) * item_size *
                                    Box{{}, from.chunk_shape}.elements());
    if (IsText(stored)) return PlanText(array, job);

    NDWIRE_RETURN_IF_ERROR(PlanDelta(options_.base, job));
    const ChunkValues values = StoredValues(array, job.descriptor);
    // An array that has a dictionary is worth a thorough probe.
    NDWIRE_ASSIGN_OR_RETURN(
        std::optional<ChunkValues> rows,
        FindRepeatedRows(values, array.held_bytes() > 0, job.descriptor));
    if (rows) {
      job.values = *std::move(rows);
    } else {
      job.values = [this, values](const Descriptor& descriptor, uint64_t chunk,
                                  std::span<std::byte> room) {
        return Filled(values(descriptor, chunk, room).status(), room);
      };
    }
    return job.Seal();
  }

  absl::Status PlanText(const StoredArray& array, ArrayJob& job) {
    const ArrayInfo& from = array.info();
    if (job.descriptor.info.chunk_shape != from.chunk_shape) {
      // Other chunks put the text in another order, which takes all of it.
      const ArrayPart part = {&array, Box::Whole(from.shape)};
      NDWIRE_ASSIGN_OR_RETURN(
          const std::vector<Tensor> tensors,
          ReadParts({&part, 1}, {.threads = options_.threads}));
      NDWIRE_ASSIGN_OR_RETURN(
          job.values, TextValues(text_.emplace(tensors[0]), job.descriptor));
      NDWIRE_RETURN_IF_ERROR(PlanDelta(options_.base, job));
      return job.Seal();
    }
    NDWIRE_RETURN_IF_ERROR(InArray(VerifyText(array), from.name));
    SetTextEnds({array.text_ends().begin(), array.text_ends().end()},
                job.descriptor);
    NDWIRE_RETURN_IF_ERROR(PlanDelta(options_.base, job));
    job.values = [this, &array](const Descriptor&, uint64_t chunk,
                                std::span<std::byte> room) {
      return Filled(InArray(array.ReadChunk(chunk, room, Stores::kCached),
                            array.info().name),
                    room);
    };
    return job.Seal();
  }

  absl::Status PlanVerbatim(const StoredArray& stored, ArrayJob& job) const {
    const ArrayInfo& info = stored.info();
    const auto* array = dynamic_cast<const NdwArray*>(&stored);
    const bool needs_cast =
        info.dtype && CastType(*info.dtype, dtype_) != info.dtype;
    if (array == nullptr || needs_cast)
      return InArray(info.readable, info.name);
    const Index::Array& entry = array->entry();
    job.descriptor = array->descriptor();
    job.body.assign(entry.descriptor.begin(), entry.descriptor.end());
    job.end_chunk = job.descriptor.chunks();
    job.stored_sizes = entry.chunk_sizes;
    job.values = StoredChunks(*array);
    return absl::OkStatus();
  }

  // Keeps the chunks, whichever format they come from.
  absl::Status PlanQuantized(const CodedArray& array, ArrayJob& job) {
    if (dynamic_cast<const NdwArray*>(&array) != nullptr)
      return PlanVerbatim(array, job);
    job.descriptor.info = array.info();
    job.descriptor.codec = array.codec();
    NDWIRE_RETURN_IF_ERROR(
        InArray(CompleteDescriptor(job.descriptor), array.info().name));
    std::vector<uint32_t>& sizes = stored_sizes_.emplace_back();
    for (uint64_t chunk = 0; chunk < job.descriptor.chunks(); ++chunk) {
      sizes.push_back(array.stored_size(chunk));
    }
    job.stored_sizes = sizes;
    job.values = StoredChunks(array);
    return job.Seal();
  }

  ChunkValues StoredChunks(const CodedArray& array) const {
    return [this, &array](const Descriptor&, uint64_t chunk,
                          std::span<std::byte> room) {
      return Filled(InArray(array.ReadStored(chunk, room), array.info().name),
                    room);
    };
  }

  absl::StatusOr<ByteSpan> Filled(const absl::Status& status,
                                  ByteSpan room) const {
    NDWIRE_RETURN_IF_ERROR(InSource(status));
    return room;
  }

  const Archive& archive_;
  std::optional<DType> dtype_;
  const WriteOptions& options_;
  Planner& planner_;
  bool as_stored_;
  std::vector<bool> scalars_;
  bool cast_ = false;

  // The batch that is being written.
  std::vector<std::unique_ptr<StoredArray>> arrays_;
  std::vector<ArrayJob> jobs_;
  std::deque<std::vector<uint32_t>> stored_sizes_;
  std::optional<Tensor> text_;
  uint64_t source_bytes_ = 0;
};

}  // namespace

absl::StatusOr<SideBodies> CopyArchive(const Archive& archive,
                                       std::optional<DType> dtype,
                                       const WriteOptions& options,
                                       Planner& planner,
                                       ContainerWriter& container,
                                       bool as_stored) {
  Copier copier(archive, dtype, options, planner, as_stored);
  NDWIRE_RETURN_IF_ERROR(copier.Run(container));
  absl::StatusOr<SideBodies> bodies = copier.Bodies();
  NDWIRE_RETURN_IF_ERROR(copier.InSource(bodies.status()));
  return bodies;
}

}  // namespace ndwire
