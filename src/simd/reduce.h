// Reducing a matrix to a vector. Every target adds floats in the same order.

#ifndef NDWIRE_SRC_SIMD_REDUCE_H_
#define NDWIRE_SRC_SIMD_REDUCE_H_

#include <cstddef>
#include <cstdint>

#include "ndwire/dtype.h"
#include "src/simd/arithmetic.h"

namespace ndwire::simd {

inline constexpr int64_t kMostColumns = 1 << 15;

// Not empty, and at most kMostColumns wide. Rows are contiguous, need not be
// aligned, and lie `pitch` bytes apart.
struct Matrix {
  const std::byte* data;
  ptrdiff_t pitch;
  size_t rows;
  size_t columns;
};

struct Reducer {
  using Kernel = void (*)(const Matrix& matrix, std::byte* partials);

  // What the kernels read, and what they write.
  DType input;
  DType partial;
  Kernel each_row;
  // Null for the extremes of 16-bit floats: read those as float32.
  Kernel each_column;
  // Joins partial results.
  BinaryKernel join;
};

// `op` is kAdd, or for a real `dtype` kMinimum or kMaximum.
Reducer FindReducer(Arithmetic op, DType dtype);

// The Moments of each row of float64 values.
void RowMoments(const Matrix& matrix, std::byte* partials);

}  // namespace ndwire::simd

#endif  // NDWIRE_SRC_SIMD_REDUCE_H_
