// Tests on all of `count` contiguous values. No pointer needs to be aligned.

#ifndef NDWIRE_SRC_SIMD_COMPARE_H_
#define NDWIRE_SRC_SIMD_COMPARE_H_

#include <cstddef>

#include "ndwire/dtype.h"
#include "src/scalar/arithmetic.h"

namespace ndwire::simd {

// `dtype` is float16, bfloat16, float32 or float64.
bool FloatsEqual(DType dtype, const std::byte* a, const std::byte* b,
                 size_t count, bool equal_nan);

// `dtype` is float32, float64 or complex.
bool AllClose(DType dtype, const std::byte* a, const std::byte* b, size_t count,
              const Closeness<double>& limit);

// Whether no integer of `width` bytes is 0.
bool NoneZero(size_t width, const std::byte* values, size_t count);

}  // namespace ndwire::simd

#endif  // NDWIRE_SRC_SIMD_COMPARE_H_
