// From the codes of a readable fixed-rate format to float32, as
// src/scalar/dequantize.h defines it. No pointer needs to be aligned.

#ifndef NDWIRE_SRC_SIMD_DEQUANTIZE_H_
#define NDWIRE_SRC_SIMD_DEQUANTIZE_H_

#include <cstddef>
#include <cstdint>

#include "src/scalar/block_format.h"
#include "src/simd/stores.h"

namespace ndwire::simd {

// `count` values, which are whole blocks. `scale` is that of their row, or of
// their tensor if the format has one. Streaming needs `out` aligned to 64, and
// FinishStreaming afterwards.
void Dequantize(BlockFormat format, const uint8_t* codes, size_t count,
                float scale, std::byte* out, Stores stores);

}  // namespace ndwire::simd

#endif  // NDWIRE_SRC_SIMD_DEQUANTIZE_H_
