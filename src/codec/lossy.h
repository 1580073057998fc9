// Coding one chunk with a lossy codec. DecodeChunk reads the result.

#ifndef NDWIRE_SRC_CODEC_LOSSY_H_
#define NDWIRE_SRC_CODEC_LOSSY_H_

#include <cstddef>
#include <optional>
#include <span>

#include "absl/status/statusor.h"
#include "src/codec/codec.h"
#include "src/codec/error_sums.h"
#include "src/simd/measure.h"

namespace ndwire {

using simd::ValueRange;

// Whose range of values a codec's step or scale comes from.
enum class RangeScope { kNone, kChannel, kArray };
RangeScope RangeScopeOf(const Codec& codec);

// What some values of a chunk add to that range. Under `rel` far outliers add
// nothing, or one of them would loosen the bound of all others.
absl::StatusOr<ValueRange> RangeFor(const Codec& codec, DType dtype,
                                    std::span<const std::byte> values);

struct LossyChunk {
  size_t size = 0;
  ErrorSums errors;
  // The position of a value that a fixed format cannot hold. If there is one,
  // the rest means nothing.
  std::optional<size_t> refused;
};

// The room that EncodeLossy needs for `size` bytes of values.
size_t LossyBound(const Codec& codec, const ChunkType& type, size_t size);

// As EncodeChunk. `ranges` has the array's range, or one for each of the
// chunk's rows, as RangeScopeOf says. If it is empty the chunk's own count.
absl::StatusOr<LossyChunk> EncodeLossy(const Codec& codec,
                                       const ChunkType& type,
                                       std::span<const ValueRange> ranges,
                                       std::span<const std::byte> values,
                                       std::span<std::byte> out);

}  // namespace ndwire

#endif  // NDWIRE_SRC_CODEC_LOSSY_H_
