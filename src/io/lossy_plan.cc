#include "src/io/lossy_plan.h"

#include <algorithm>
#include <cmath>
#include <string_view>

#include "absl/strings/str_format.h"
#include "src/core/status.h"
#include "src/format/block_layout.h"
#include "src/format/chunk_grid.h"

namespace ndwire {
namespace {

// Norms and biases are shorter. They are a small part of a model, and their
// errors reach every value that passes through them.
constexpr int64_t kLeastQuantizedVector = int64_t{1} << 16;

// A chunk's first sheet has no neighbour to be predicted from, so a thinner
// band wastes too much. A tile is no thicker than kTileSheets, since whoever
// cuts tiles from a stream of sheets must hold that many.
constexpr int64_t kFewestSheets = 16;
constexpr int64_t kTileSheets = 32;

bool IsSmallVector(const Dims& shape) {
  return std::ranges::count_if(shape, [](int64_t n) { return n > 1; }) <= 1 &&
         Box{{}, shape}.elements() < kLeastQuantizedVector;
}

// The extent, at most `most`, that cuts an axis into the fewest, even parts.
int64_t EvenExtent(int64_t extent, int64_t most) {
  const int64_t parts = (extent - 1) / most + 1;
  return (extent - 1) / parts + 1;
}

// Bands, or if they would be thin, tiles over the three fastest axes.
Dims ChunksForFields(const ArrayInfo& info, size_t item_size) {
  Dims chunk = ChunkGrid::Bands(info.shape, info.strides, item_size);
  Dims axes;
  for (const int64_t axis : StorageAxes(info.shape, info.strides)) {
    if (info.shape[axis] > 1) axes.push_back(axis);
  }
  if (axes.size() < 3) return chunk;
  const int64_t depth = axes[axes.size() - 3];
  if (chunk[depth] >= std::min(info.shape[depth], kFewestSheets)) return chunk;

  int64_t shorter = axes[axes.size() - 2];
  int64_t longer = axes.back();
  if (info.shape[shorter] > info.shape[longer]) std::swap(shorter, longer);
  chunk[depth] = EvenExtent(info.shape[depth], kTileSheets);
  // As many values of float64 as of float32, since planning takes as long.
  const int64_t area =
      static_cast<int64_t>(kBandBytes / std::min(item_size, sizeof(float))) /
      chunk[depth];
  chunk[shorter] =
      EvenExtent(info.shape[shorter], static_cast<int64_t>(std::sqrt(area)));
  chunk[longer] = EvenExtent(info.shape[longer], area / chunk[shorter]);
  return chunk;
}

}  // namespace

Codec LossyChoices::Choose(const Codec& asked, bool by_rule,
                           const ArrayInfo& info) {
  if (Box{{}, info.shape}.elements() == 0) return {};
  if (!CanBeLossy(info.dtype.value_or(DType()))) {
    other_types_.Add(info.name);
    return {};
  }
  // No rule takes in a scalar: a learning rate is not a weight.
  if (!alone_ && !info.name.empty() &&
      (by_rule ? info.shape.empty() : IsSmallVector(info.shape))) {
    vectors_.Add(info.name);
    return {};
  }
  quantized_[info.name] = asked;
  return asked;
}

absl::Status LossyChoices::CheckTie(const Codec& asked, bool by_rule,
                                    const std::string& name,
                                    const std::string& target) {
  const auto found = quantized_.find(target);
  if (found == quantized_.end() || found->second == asked)
    return absl::OkStatus();
  if (by_rule) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "a rule gives it %s, but it is tied to %s, which has %s; give both the "
        "same codec",
        CodecSpec(asked), Quoted(target), CodecSpec(found->second)));
  }
  ties_.Add(name);
  return absl::OkStatus();
}

std::vector<std::string> LossyChoices::Notes() const {
  std::vector<std::string> notes;
  const auto note = [&](const Tally& tally, std::string_view what,
                        std::string_view noun, std::string_view why) {
    if (tally.count == 0) return;
    const bool many = tally.count > 1;
    notes.push_back(absl::StrFormat("%s: %d %s%s (%s%s); %s", what, tally.count,
                                    noun, many ? "s" : "", Quoted(tally.first),
                                    many ? ", ..." : "", why));
  };
  note(other_types_, "kept exact", "array",
       "lossy codecs are for floats of 16 bits and more, not for integers or "
       "other types");
  note(vectors_, "kept exact", "small vector",
       "a rule that names a vector quantizes it");
  note(ties_, "quantized too", "tied array",
       "tied arrays share the codec of the first");
  note(again_, "quantized again", "array",
       "the recorded errors leave out those that the input had already");
  return notes;
}

void FitLayout(const Codec& codec, ArrayInfo& info) {
  const size_t item_size = DTypeSize(info.dtype.value_or(DType()));
  const bool blocks = codec.kind == Codec::Kind::kBlocks;
  // Engines expect blocks and channels along the last axes.
  if (blocks && Info(codec.format).scope != BlockFormatInfo::Scope::kTensor) {
    info.strides = DenseStrides(info.shape);
  }
  if (info.chunk_shape.empty()) {
    info.chunk_shape =
        blocks || codec.kind == Codec::Kind::kBits
            ? ChunkGrid::Bands(info.shape, info.strides, item_size)
            : ChunksForFields(info, item_size);
  }
  if (blocks) {
    info.chunk_shape =
        AlignToBlocks(codec.format, info.shape, info.chunk_shape);
  }
}

}  // namespace ndwire
