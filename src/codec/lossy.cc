#include "src/codec/lossy.h"

#include <algorithm>
#include <limits>

#include "src/codec/blocks.h"
#include "src/codec/grid.h"
#include "src/core/status.h"

namespace ndwire {
namespace {

// A little less than asked, so that the bound also holds for a caller who works
// it out in float32. The halves keep the widest range from overflowing.
double RelativeBound(double share, const ValueRange& range) {
  if (range.empty()) return 0;
  return std::min((range.high / 2 - range.low / 2) * share * (2 - 0x1p-21),
                  std::numeric_limits<double>::max());
}

}  // namespace

RangeScope RangeScopeOf(const Codec& codec) {
  using Scope = BlockFormatInfo::Scope;
  if (codec.kind == Codec::Kind::kRel) return RangeScope::kArray;
  if (codec.kind != Codec::Kind::kBlocks) return RangeScope::kNone;
  const BlockFormatInfo& info = Info(codec.format);
  if (info.scope == Scope::kChannel) return RangeScope::kChannel;
  return info.scope == Scope::kTensor || info.chunk_head() != 0
             ? RangeScope::kArray
             : RangeScope::kNone;
}

absl::StatusOr<ValueRange> RangeFor(const Codec& codec, DType dtype,
                                    std::span<const std::byte> values) {
  if (codec.kind == Codec::Kind::kRel) return BulkRange(dtype, values);
  return simd::FiniteRange(dtype, values.data(),
                           values.size() / DTypeSize(dtype));
}

size_t LossyBound(const Codec& codec, const ChunkType& type, size_t size) {
  if (codec.kind != Codec::Kind::kBlocks) return GridBound(size);
  return Info(codec.format).chunk_bytes(size / DTypeSize(type.dtype), type.row);
}

absl::StatusOr<LossyChunk> EncodeLossy(const Codec& codec,
                                       const ChunkType& type,
                                       std::span<const ValueRange> ranges,
                                       std::span<const std::byte> values,
                                       std::span<std::byte> out) {
  ValueRange own;
  if (ranges.empty() && RangeScopeOf(codec) == RangeScope::kArray) {
    NDWIRE_ASSIGN_OR_RETURN(own, RangeFor(codec, type.dtype, values));
    ranges = {&own, 1};
  }
  if (codec.kind == Codec::Kind::kBlocks) {
    return EncodeBlocks(codec.format, type, ranges, values, out);
  }
  GridTarget target;
  if (codec.kind == Codec::Kind::kBits) {
    target.bits = codec.target;
  } else {
    target.bound = codec.kind == Codec::Kind::kAbs
                       ? codec.target
                       : RelativeBound(codec.target, ranges[0]);
  }
  LossyChunk chunk;
  NDWIRE_ASSIGN_OR_RETURN(chunk.size,
                          EncodeGrid(target, type, values, out, chunk.errors));
  return chunk;
}

}  // namespace ndwire
