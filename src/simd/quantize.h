// From float32 to the codes of a writable fixed-rate format, as
// src/scalar/quantize.h defines it. No pointer needs to be aligned.

#ifndef NDWIRE_SRC_SIMD_QUANTIZE_H_
#define NDWIRE_SRC_SIMD_QUANTIZE_H_

#include <cstddef>
#include <cstdint>
#include <optional>

#include "src/scalar/block_format.h"
#include "src/simd/measure.h"
#include "src/simd/read_ahead.h"

namespace ndwire::simd {

// So few values stay in the first cache through all the steps.
inline constexpr size_t kMostQuantized = 2048;

// `count` values, at most that many, which are whole blocks. `scale` is that of
// their row, or of their tensor if the format has one. False if one of them is
// not finite. `ahead` is stepped over the values once.
bool Quantize(BlockFormat format, const std::byte* values, size_t count,
              float scale, uint8_t* out, ReadAhead& ahead);

// The same and the distance from the values that the codes decode to as
// `dtype`, in one pass. Nothing if there is no such kernel, or the values are
// unusual.
std::optional<Distance> QuantizeAndMeasure(BlockFormat format, DType dtype,
                                           const std::byte* values,
                                           size_t count, uint8_t* out,
                                           ReadAhead ahead);

}  // namespace ndwire::simd

#endif  // NDWIRE_SRC_SIMD_QUANTIZE_H_
