#include "src/io/plan.h"

#include <fnmatch.h>

#include <algorithm>
#include <bit>
#include <clocale>
#include <memory>

#include "absl/strings/str_format.h"
#include "src/core/status.h"
#include "src/format/limits.h"
#include "src/io/lossy_job.h"
#include "src/io/plan_delta.h"
#include "src/io/repeated_rows.h"

namespace ndwire {
namespace {

// In a message, a smaller raw array is aligned only as its elements need.
constexpr uint64_t kLeastFullyAligned = 4096;

// Names are UTF-8, whatever the program's locale is.
bool Matches(const std::string& glob, const std::string& name) {
  static auto* const utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  auto* const before = uselocale(utf8);
  const bool matches = fnmatch(glob.c_str(), name.c_str(), FNM_NOESCAPE) == 0;
  uselocale(before);
  return matches;
}

// Exact only if the array is small, where it decides the codec.
uint64_t EstimateTextBytes(const Tensor& tensor) {
  if (!IsText(tensor.dtype())) return 0;
  if (tensor.size() > static_cast<int64_t>(kLeastFullyAligned)) {
    return kBandBytes;
  }
  uint64_t bytes = 0;
  Dims index(tensor.rank());
  for (int64_t i = 0; i < tensor.size(); ++i) {
    bytes += tensor.at<std::string_view>(index).size();
    for (size_t axis = 0;
         axis < index.size() && ++index[axis] == tensor.shape()[axis]; ++axis) {
      index[axis] = 0;
    }
  }
  return bytes;
}

}  // namespace

Dims StoredStrides(const Tensor& tensor) {
  if (tensor.rank() > 1 && tensor.size() > 0 &&
      IsDense(tensor.shape(), tensor.strides())) {
    return DenseStrides(tensor.shape(),
                        StorageAxes(tensor.shape(), tensor.strides()));
  }
  return DenseStrides(tensor.shape());
}

absl::Status ArrayJob::Seal() {
  const absl::StatusOr<ByteSpan> encoded = EncodeDescriptor(descriptor);
  NDWIRE_RETURN_IF_ERROR(InArray(encoded.status(), descriptor.info.name));
  body.assign(encoded->data(), encoded->data() + encoded->size());
  end_chunk = descriptor.chunks();
  if (descriptor.codec.lossy() && stored_sizes.empty() && end_chunk > 0) {
    lossy = std::make_shared<LossyJob>();
  }
  return absl::OkStatus();
}

absl::StatusOr<Planner> Planner::Create(const WriteOptions& options,
                                        bool file) {
  if (!std::has_single_bit(options.alignment) ||
      options.alignment < kLeastAlignment ||
      options.alignment > kMaxAlignment) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "the alignment is %d, but must be a power of two from %d to %d",
        options.alignment, kLeastAlignment, kMaxAlignment));
  }
  Planner planner(options, file);
  NDWIRE_ASSIGN_OR_RETURN(planner.codec_, ParseCodec(options.codec));
  for (const CodecRule& rule : options.rules) {
    NDWIRE_ASSIGN_OR_RETURN(planner.rule_codecs_.emplace_back(),
                            ParseCodec(rule.codec));
    planner.rules_used_.push_back(false);
  }
  if (options.base) {
    NDWIRE_RETURN_IF_ERROR(CheckExact(planner.codec_));
    for (const Codec& codec : planner.rule_codecs_) {
      NDWIRE_RETURN_IF_ERROR(CheckExact(codec));
    }
  }
  for (const TileRule& rule : options.tiles) {
    if (std::ranges::any_of(rule.tile, [](int64_t n) { return n < 1; })) {
      return absl::InvalidArgumentError(absl::StrFormat(
          "the tile for %s is %s, but each extent must be 1 or more",
          Quoted(rule.glob), DimsToString(rule.tile)));
    }
    planner.tiles_used_.push_back(false);
  }
  return planner;
}

Codec Planner::CodecFor(const std::string& name, bool* by_rule) {
  Codec codec = codec_;
  for (size_t i = rule_codecs_.size(); i-- > 0;) {
    if (!Matches(options_->rules[i].glob, name)) continue;
    codec = rule_codecs_[i];
    rules_used_[i] = true;
    // After other rules, "*" is how Python's dict says "the rest".
    if (by_rule != nullptr) *by_rule = i == 0 || options_->rules[i].glob != "*";
  }
  return codec;
}

const Dims* Planner::TileFor(const std::string& name, size_t rank) {
  const Dims* tile = nullptr;
  for (size_t i = tiles_used_.size(); i-- > 0;) {
    const TileRule& rule = options_->tiles[i];
    if (rule.tile.size() != rank || !Matches(rule.glob, name)) continue;
    tile = &rule.tile;
    tiles_used_[i] = true;
  }
  return tile;
}

absl::Status Planner::Describe(uint64_t text_bytes, Descriptor& descriptor) {
  ArrayInfo& info = descriptor.info;
  const size_t item_size = DTypeSize(GridType(info.dtype.value_or(DType())));
  const absl::StatusOr<int64_t> count = CountElements(info.shape, item_size);
  NDWIRE_RETURN_IF_ERROR(InArray(count.status(), info.name));
  const uint64_t bytes = *count * item_size + text_bytes;

  bool by_rule = false;
  descriptor.codec = CodecFor(info.name, &by_rule);
  if (descriptor.codec.lossy()) {
    descriptor.codec = lossy_.Choose(descriptor.codec, by_rule, info);
  }
  const bool lossy = descriptor.codec.lossy();
  const Dims* tile = TileFor(info.name, info.shape.size());
  if (!descriptor.raw() && descriptor.codec.kind != Codec::Kind::kZstd &&
      !lossy && bytes <= kLargestAlwaysRaw) {
    descriptor.codec = {Codec::Kind::kRaw};
    tile = nullptr;
  }
  if (descriptor.raw()) {
    descriptor.byte_order = options_->byte_order;
    descriptor.alignment = file_ || bytes >= kLeastFullyAligned
                               ? options_->alignment
                               : SmallAlignment(item_size);
  }
  if (tile != nullptr) {
    info.chunk_shape = *tile;
    for (size_t i = 0; i < tile->size(); ++i) {
      info.chunk_shape[i] = std::min((*tile)[i], info.shape[i]);
    }
  } else if (descriptor.raw() || (!lossy && info.chunk_shape.empty())) {
    info.chunk_shape = ChunkGrid::Bands(info.shape, info.strides, item_size);
  }
  if (lossy) {
    FitLayout(descriptor.codec, info);
    descriptor.extra_chunks = 1;
  }
  NDWIRE_RETURN_IF_ERROR(InArray(CompleteDescriptor(descriptor), info.name));
  return InArray(
      CheckLimit("the number of chunks", descriptor.grid.size(), kMaxChunks),
      info.name);
}

absl::Status Planner::PlanTensor(std::string_view name, const Tensor& tensor,
                                 ArrayJob& job) {
  ArrayInfo& info = job.descriptor.info;
  info.name = name;
  info.dtype = tensor.dtype();
  info.params = tensor.params();
  info.shape = tensor.shape();
  info.strides = StoredStrides(tensor);
  NDWIRE_RETURN_IF_ERROR(Describe(EstimateTextBytes(tensor), job.descriptor));
  if (IsText(tensor.dtype())) {
    absl::StatusOr<ChunkValues> values = TextValues(tensor, job.descriptor);
    NDWIRE_RETURN_IF_ERROR(InArray(values.status(), name));
    job.values = *std::move(values);
    NDWIRE_RETURN_IF_ERROR(PlanDelta(options_->base, job));
  } else {
    job.values = TensorValues(tensor, 0, options_->gpu.stream);
    NDWIRE_RETURN_IF_ERROR(PlanDelta(options_->base, job));
    NDWIRE_ASSIGN_OR_RETURN(
        std::optional<ChunkValues> rows,
        FindRepeatedRows(
            job.values,
            job.descriptor.grid.banded() && !tensor.device().gpu() &&
                Box{{}, info.shape}.SameLayout(info.strides, tensor.strides()),
            job.descriptor));
    if (rows) {
      job.values = *std::move(rows);
    } else {
      job.on_gpu = ChunksOnGpu(tensor, 0, options_->gpu.stream);
    }
  }
  return job.Seal();
}

absl::Status Planner::PlanTie(std::string_view name, size_t rank,
                              std::string_view target, ArrayJob& job) {
  ArrayInfo& info = job.descriptor.info;
  info.name = name;
  info.tied_to = target;
  bool by_rule = false;
  const Codec asked = CodecFor(info.name, &by_rule);
  NDWIRE_RETURN_IF_ERROR(
      InArray(lossy_.CheckTie(asked, by_rule, info.name, *info.tied_to), name));
  TileFor(info.name, rank);
  NDWIRE_RETURN_IF_ERROR(InArray(CompleteDescriptor(job.descriptor), name));
  return job.Seal();
}

bool Planner::KeepsQuantized(const ArrayInfo& info, const Codec& stored,
                             bool cast) {
  const Codec asked = CodecFor(info.name);
  const bool tiled = TileFor(info.name, info.shape.size()) != nullptr;
  if (!cast && !tiled && (asked == stored || asked == Codec())) return true;
  if (asked.lossy()) lossy_.NoteQuantizedAgain(info);
  return false;
}

void Planner::PassOver(const ArrayInfo& info) {
  CodecFor(info.name);
  TileFor(info.name, info.shape.size());
}

absl::Status Planner::CheckRulesUsed() const {
  for (size_t i = 0; i < rules_used_.size(); ++i) {
    if (rules_used_[i]) continue;
    return absl::InvalidArgumentError(
        absl::StrFormat("the codec rule for %s matches no array",
                        Quoted(options_->rules[i].glob)));
  }
  for (size_t i = 0; i < tiles_used_.size(); ++i) {
    if (tiles_used_[i]) continue;
    const TileRule& rule = options_->tiles[i];
    return absl::InvalidArgumentError(
        absl::StrFormat("the tile rule for %s matches no array of rank %d",
                        Quoted(rule.glob), rule.tile.size()));
  }
  if (options_->on_note) {
    for (const std::string& note : lossy_.Notes()) options_->on_note(note);
  }
  return absl::OkStatus();
}

}  // namespace ndwire
