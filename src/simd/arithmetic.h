// Loops over src/scalar/arithmetic.h. Arrays are contiguous and need not be
// aligned. An output is one of the inputs or overlaps none.

#ifndef NDWIRE_SRC_SIMD_ARITHMETIC_H_
#define NDWIRE_SRC_SIMD_ARITHMETIC_H_

#include <cstddef>

#include "ndwire/dtype.h"
#include "src/scalar/arithmetic.h"
#include "src/simd/elements.h"

namespace ndwire::simd {

using BinaryKernel = void (*)(const std::byte* a, const std::byte* b,
                              std::byte* out, size_t count);

// The type whose kernels compute for a numeric `dtype`.
constexpr DType KernelType(DType dtype) {
  return DTypeSize(dtype) > 1 ? dtype : NativeType(dtype);
}

// For a KernelType. Complex types have no minimum or maximum.
BinaryKernel FindArithmetic(Arithmetic op, DType dtype);

// For a real KernelType. `b` is the two bounds, as NativeType(dtype).
BinaryKernel FindClip(DType dtype);

// From float64 and Affine to float64.
BinaryKernel FindQuantize();
BinaryKernel FindDequantize();

// Writes start + (first + i) * step as a NativeType. `line` is start and step:
// two uint64_t for an integer type, else two doubles.
using RampKernel = void (*)(const std::byte* line, size_t first, std::byte* out,
                            size_t count);
RampKernel FindRamp(DType dtype);

}  // namespace ndwire::simd

#endif  // NDWIRE_SRC_SIMD_ARITHMETIC_H_
