// The loader. Each worker reads and checks a batch of chunks into one stage
// while its last batch crosses the bus and is decoded on the other's stream.

#include <algorithm>
#include <atomic>
#include <cstring>
#include <utility>
#include <vector>

#include "src/core/status.h"
#include "src/core/threads.h"
#include "src/cuda/decode_batch.h"
#include "src/cuda/io.h"
#include "src/cuda/map.h"
#include "src/cuda/stage.h"
#include "src/format/block_layout.h"
#include "src/format/descriptor.h"
#include "src/io/coded_array.h"

namespace ndwire::cuda {
namespace {

constexpr size_t kBatchChunks = 128;
// A chunk that is stored in more than this beyond its values is not staged.
constexpr size_t kChunkSlack = 64;
// Pinning a stage takes as long as reading several batches.
constexpr size_t kLeastBatchesEach = 4;

// Such a batch has at most a job for each chunk and each piece, and a block for
// each chunk and each 4096 bytes.
static_assert(kStagePayload + kBatchChunks * (kChunkSlack + 17) + kReadSlack +
                  (kBatchChunks + 32) * sizeof(DecodeChunkJob) +
                  (kBatchChunks + kStagePayload / 4096) *
                      (sizeof(DecodeBlockJob) + sizeof(DequantizeBlockJob)) <=
              kStageBytes);

// A chunk, and the part of it that a read wants.
class Piece {
 public:
  Piece(const BoxRead& read, const ChunkGrid& grid, uint64_t chunk)
      : read_(read),
        chunk_(chunk),
        whole_(grid.box(chunk)),
        part_(whole_.Intersect(read.box)),
        strides_(grid.strides(whole_.shape)),
        stored_(read.array->info().dtype.value_or(read.dtype)) {}

  size_t size() const { return whole_.elements() * DTypeSize(stored_); }
  uint64_t filled() const { return part_.elements() * DTypeSize(read_.dtype); }
  // Where the chunk can be decoded to as it is, or null.
  std::byte* in_place() const {
    const bool same = part_.shape == whole_.shape && stored_ == read_.dtype &&
                      whole_.SameLayout(strides_, read_.out_strides);
    return same ? Target().data : nullptr;
  }

  // Puts the chunk's `values` on the device where the read wants them.
  absl::Status Scatter(Queue& queue, std::byte* values) const {
    values += whole_.Offset(part_.origin, strides_) * DTypeSize(stored_);
    return Cast(queue, {stored_, values, part_.shape, strides_}, Target());
  }

  // Stages the chunk as it is stored, or else decoded.
  absl::Status Stage(StagedChunk& staged, std::byte* out,
                     DecodeBatch& batch) const {
    const auto* const coded = dynamic_cast<const CodedArray*>(read_.array);
    if (coded != nullptr && DecodesAlone(*coded) &&
        coded->stored_size(chunk_) <= staged.room.size()) {
      staged.size = coded->stored_size(chunk_);
      NDWIRE_RETURN_IF_ERROR(
          Named(coded->ReadStored(chunk_, staged.room.first(staged.size))));
      if (batch.Add(coded->codec(), TypeFor(coded->codec()), staged,
                    {out, size()})) {
        return absl::OkStatus();
      }
    }
    staged.size = size();
    NDWIRE_RETURN_IF_ERROR(Read(staged.room.first(size())));
    batch.AddCopy(staged, out);
    return absl::OkStatus();
  }

  // Without a stage, for a chunk that is too large or that a kernel refused.
  absl::Status LoadByHost(Queue& queue) const {
    LoanedScratch scratch;
    NDWIRE_ASSIGN_OR_RETURN(const std::span values, scratch->Get(size()));
    NDWIRE_RETURN_IF_ERROR(Read(values));
    NDWIRE_ASSIGN_OR_RETURN(const Buffer copy, queue.Allocate(size()));
    NDWIRE_RETURN_IF_ERROR(queue.Copy(values.data(), copy.data(), size()));
    return Scatter(queue, copy.data());
  }

 private:
  static bool DecodesAlone(const CodedArray& array) {
    const Codec::Kind kind = array.codec().kind;
    // What an array holds is its dictionary of rows.
    return kind != Codec::Kind::kRaw && kind != Codec::Kind::kZstd &&
           array.held_bytes() == 0 && !array.info().delta;
  }

  ChunkType TypeFor(const Codec& codec) const {
    if (codec.kind != Codec::Kind::kBlocks) return {stored_};
    return {stored_,
            static_cast<size_t>(RowLength(
                codec.format, read_.array->info().shape, whole_.shape))};
  }

  Strided Target() const {
    const auto width = static_cast<int64_t>(DTypeSize(read_.dtype));
    return {
        read_.dtype,
        read_.out + read_.box.Offset(part_.origin, read_.out_strides) * width,
        part_.shape, read_.out_strides};
  }

  absl::Status Named(const absl::Status& status) const {
    return InArray(status, read_.array->info().name);
  }
  absl::Status Read(std::span<std::byte> values) const {
    return Named(read_.array->ReadChunk(chunk_, values, Stores::kCached));
  }

  const BoxRead& read_;
  uint64_t chunk_;
  Box whole_;
  Box part_;
  Dims strides_;
  DType stored_;
};

// The chunks of all reads, in batches that fit a stage.
class Batches {
 public:
  explicit Batches(std::span<const BoxRead> reads) : reads_(reads) {
    size_t bytes = 0;
    for (size_t i = 0; i < reads.size(); ++i) {
      const ArrayInfo& info = reads[i].array->info();
      const ChunkGrid& grid = grids_.emplace_back(GridOf(info));
      const size_t width = DTypeSize(info.dtype.value_or(reads[i].dtype));
      for (uint64_t k = 0, count = grid.CountTouched(reads[i].box); k < count;
           ++k) {
        const uint64_t chunk = grid.Touched(reads[i].box, k);
        const size_t size = grid.elements(chunk) * width;
        if (starts_.empty() || bytes + size > kStagePayload ||
            chunks_.size() - starts_.back() == kBatchChunks) {
          starts_.push_back(chunks_.size());
          bytes = 0;
        }
        bytes += size;
        chunks_.emplace_back(i, chunk);
      }
    }
    starts_.push_back(chunks_.size());
  }

  size_t size() const { return starts_.size() - 1; }
  std::vector<Piece> operator[](size_t batch) const {
    std::vector<Piece> pieces;
    for (size_t i = starts_[batch]; i < starts_[batch + 1]; ++i) {
      const auto [read, chunk] = chunks_[i];
      pieces.emplace_back(reads_[read], grids_[read], chunk);
    }
    return pieces;
  }

 private:
  std::span<const BoxRead> reads_;
  std::vector<ChunkGrid> grids_;
  std::vector<std::pair<size_t, uint64_t>> chunks_;
  std::vector<size_t> starts_;
};

// A stage, the device memory that goes with it, and the batch under way.
class Slot {
 public:
  // Staged bytes, then chunks that are not decoded in place, then codes.
  static constexpr size_t kValueBytes = kStagePayload + kBatchChunks * 16;
  static constexpr size_t kDeviceBytes = kStageBytes + 3 * kValueBytes;

  Slot(StageLoan stage, std::byte* memory)
      : stage_(std::move(stage)), memory_(memory) {}

  absl::Status Submit(std::vector<Piece> pieces) {
    pieces_ = std::move(pieces);
    std::fill_n(refused(), pieces_.size(), 0);
    return OnStream([&](Queue& queue) {
      return pieces_[0].size() > kStagePayload ? pieces_[0].LoadByHost(queue)
                                               : Launch(queue);
    });
  }

  // Waits for the batch, if there is one, and returns the bytes that it filled.
  absl::StatusOr<uint64_t> Finish() {
    uint64_t filled = 0;
    NDWIRE_RETURN_IF_ERROR(OnStream([&](Queue& queue) {
      NDWIRE_RETURN_IF_ERROR(queue.Synchronize());
      for (size_t i = 0; i < pieces_.size(); ++i) {
        filled += pieces_[i].filled();
        if (refused()[i] == 0) continue;
        NDWIRE_RETURN_IF_ERROR(pieces_[i].LoadByHost(queue));
        NDWIRE_RETURN_IF_ERROR(queue.Synchronize());
      }
      return absl::OkStatus();
    }));
    pieces_.clear();
    return filled;
  }

 private:
  // The last bytes of the stage, which are not copied.
  uint8_t* refused() const {
    return reinterpret_cast<uint8_t*>(stage_->pinned + kStageBytes -
                                      kBatchChunks);
  }

  absl::Status OnStream(absl::FunctionRef<absl::Status(Queue&)> work) const {
    return Queue::Run(stage_->device, {stage_->stream}, work);
  }

  absl::Status Launch(Queue& queue) {
    std::byte* values = memory_ + kStageBytes;
    DecodeBatch batch(values + kValueBytes);
    std::vector<std::pair<const Piece*, std::byte*>> apart;
    size_t used = 0;
    for (size_t i = 0; i < pieces_.size(); ++i) {
      const Piece& piece = pieces_[i];
      std::byte* out = piece.in_place();
      if (out == nullptr) {
        out = std::exchange(values, values + AlignUp(piece.size(), 16));
        apart.emplace_back(&piece, out);
      }
      StagedChunk staged = {{stage_->pinned + used, piece.size() + kChunkSlack},
                            0,
                            memory_ + used,
                            refused() + i};
      NDWIRE_RETURN_IF_ERROR(piece.Stage(staged, out, batch));
      used += AlignUp(staged.size, 16);
    }
    batch.WriteTables(stage_->pinned + used);
    NDWIRE_RETURN_IF_ERROR(
        queue.Copy(stage_->pinned, memory_, used + batch.table_bytes()));
    NDWIRE_RETURN_IF_ERROR(batch.Launch(queue, memory_ + used));
    for (const auto& [piece, decoded] : apart) {
      NDWIRE_RETURN_IF_ERROR(piece->Scatter(queue, decoded));
    }
    return absl::OkStatus();
  }

  StageLoan stage_;
  std::byte* memory_;
  std::vector<Piece> pieces_;
};

// Takes batches from `next` until none is left. `memory` is for `most` slots.
absl::Status Work(const Batches& batches, std::atomic<size_t>& next,
                  Device device, std::byte* memory, size_t most,
                  absl::FunctionRef<absl::Status(uint64_t)> report) {
  std::vector<Slot> slots;
  const auto finish = [&](Slot& slot) -> absl::Status {
    NDWIRE_ASSIGN_OR_RETURN(const uint64_t filled, slot.Finish());
    return report(filled);
  };
  for (size_t turn = 0, batch = 0; (batch = next++) < batches.size(); ++turn) {
    StageLoan stage;
    if (turn < most) {
      NDWIRE_ASSIGN_OR_RETURN(stage, BorrowStage(device, /*wait=*/turn == 0));
    }
    if (stage != nullptr) {
      slots.emplace_back(std::move(stage), memory + turn * Slot::kDeviceBytes);
    } else {
      NDWIRE_RETURN_IF_ERROR(finish(slots[turn % slots.size()]));
    }
    NDWIRE_RETURN_IF_ERROR(slots[turn % slots.size()].Submit(batches[batch]));
  }
  for (Slot& slot : slots) NDWIRE_RETURN_IF_ERROR(finish(slot));
  return absl::OkStatus();
}

}  // namespace

absl::Status Load(Queue& queue, std::span<const BoxRead> reads, int threads,
                  ProgressMeter& meter) {
  const Batches batches(reads);
  if (batches.size() == 0) return absl::OkStatus();
  const size_t slots = std::min<size_t>(batches.size(), 2);
  const size_t workers = std::clamp<size_t>(
      batches.size() / kLeastBatchesEach, 1,
      std::min<size_t>(ThreadCount(threads), kMaxStages / 2));
  const size_t each = slots * Slot::kDeviceBytes;
  NDWIRE_ASSIGN_OR_RETURN(std::byte* const memory,
                          queue.Temporary(workers * each));
  // The stages' streams start once the memory is free for them, and every stage
  // is idle when it is given back.
  NDWIRE_RETURN_IF_ERROR(queue.Synchronize());
  std::atomic<size_t> next = 0;
  return ParallelFor(workers, workers, [&](size_t task, int worker) {
    return Queue::Run(queue.device(), {}, [&](Queue& /*unused*/) {
      absl::Status status =
          Work(batches, next, queue.device(), memory + task * each, slots,
               [&](uint64_t filled) { return meter.Add(filled, worker); });
      if (!status.ok()) next = batches.size();
      return status;
    });
  });
}

}  // namespace ndwire::cuda
