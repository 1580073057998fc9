// The codecs `auto` and `fast`. A chunk's first byte names its method, and some
// methods hold further chunks. docs/codecs.md has the bytes.

#ifndef NDWIRE_SRC_CODEC_LOSSLESS_H_
#define NDWIRE_SRC_CODEC_LOSSLESS_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/status/statusor.h"
#include "src/codec/codec.h"
#include "src/codec/effort.h"
#include "src/codec/plane_code.h"
#include "src/simd/stores.h"

namespace ndwire {

enum class Method : uint8_t {
  kStored,
  kConstant,
  kPlanes,
  kZstd,
  // These hold chunks.
  kSparse,     // A bitmap of the values that are not the common one, and those.
  kPredicted,  // Residuals.
  kSplit,      // Each byte plane.
  kPieces,     // Each kPieceBytes of the values.
};

inline constexpr size_t kPieceBytes = size_t{128} << 10;

// Chunks lie at most this deep within one another.
inline constexpr int kMaxNesting = 4;

// The bytes of the values that methods see: a component, or part of one.
constexpr int ValueWidth(DType dtype) {
  const int size = IsText(dtype) ? 1 : Info(Info(dtype).component).size;
  return size < kMaxWidth ? size : kMaxWidth;
}

size_t LosslessBound(size_t size);

// As EncodeChunk and DecodeChunk, but the values are little-endian.
absl::StatusOr<size_t> EncodeLossless(const ChunkType& type,
                                      const Effort& effort,
                                      std::span<const std::byte> values,
                                      std::span<std::byte> out);
absl::Status DecodeLossless(DType dtype, std::span<const std::byte> coded,
                            std::span<std::byte> values, Stores stores);

}  // namespace ndwire

#endif  // NDWIRE_SRC_CODEC_LOSSLESS_H_
