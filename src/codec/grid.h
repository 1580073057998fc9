// The codecs `bits`, `abs` and `rel`: floats become integer codes on a uniform
// grid, which the lossless coder then stores. docs/grid.md has the bytes.

#ifndef NDWIRE_SRC_CODEC_GRID_H_
#define NDWIRE_SRC_CODEC_GRID_H_

#include <cstddef>
#include <span>

#include "absl/status/statusor.h"
#include "src/codec/codec.h"
#include "src/codec/error_sums.h"
#include "src/simd/measure.h"

namespace ndwire {

struct GridTarget {
  // The size to reach, for each value: 2 to 12. If 0, `bound` counts instead.
  double bits = 0;
  // No value may move further. 0 keeps all exactly.
  double bound = 0;
};

// The range of a chunk without the outliers that would be kept exactly. It may
// be empty if the chunk has only a few distinct values.
absl::StatusOr<simd::ValueRange> BulkRange(DType dtype,
                                           std::span<const std::byte> values);

size_t GridBound(size_t size);

// As EncodeChunk and DecodeChunk, for float16, bfloat16, float32 and float64.
// Sets `errors`.
absl::StatusOr<size_t> EncodeGrid(const GridTarget& target,
                                  const ChunkType& type,
                                  std::span<const std::byte> values,
                                  std::span<std::byte> out, ErrorSums& errors);
absl::Status DecodeGrid(DType dtype, std::span<const std::byte> coded,
                        std::span<std::byte> values, Stores stores);

}  // namespace ndwire

#endif  // NDWIRE_SRC_CODEC_GRID_H_
