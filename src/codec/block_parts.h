// The codes and scales of a chunk of a readable fixed-rate format, as `Codes`
// in ndwire/quantized.h has them.

#ifndef NDWIRE_SRC_CODEC_BLOCK_PARTS_H_
#define NDWIRE_SRC_CODEC_BLOCK_PARTS_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "ndwire/dtype.h"
#include "src/scalar/block_format.h"

namespace ndwire {

struct PartsInfo {
  DType code_type = DType::kInt8;
  // The values that share a scale, or 0 for all of a row.
  int64_t per_scale = 0;
  bool has_offsets = false;
  std::vector<float> levels;
};
PartsInfo PartsOf(BlockFormat format);

enum class BlockPart { kCodes, kScales, kOffsets, kTensorScale };

// Fills `out` with one part, row after row: a byte for each code, a float for
// the others. `coded` has the right size for its rows of `row` values.
void ExtractPart(BlockFormat format, BlockPart part, size_t row,
                 std::span<const std::byte> coded, std::span<std::byte> out);

}  // namespace ndwire

#endif  // NDWIRE_SRC_CODEC_BLOCK_PARTS_H_
