// The steps of the uniform grid, as src/scalar/grid.h defines them. Codes are
// GridCodes after ZigZag, in host order. `Real` is float or double.

#ifndef NDWIRE_SRC_SIMD_GRID_H_
#define NDWIRE_SRC_SIMD_GRID_H_

#include <cstddef>
#include <cstdint>

#include "src/scalar/grid.h"

namespace ndwire::simd {

// What a value must meet to be left to its code, and not kept exactly.
template <typename Real>
struct GridLimits {
  Real low;
  Real high;
  // Of the error.
  Real bound;
};

struct Deviation {
  double max = 0;
  double squares = 0;
  // How many values missed the limits. They add nothing to the sums.
  size_t kept = 0;
};

template <typename Real>
struct GridKernels {
  // Those of the vector path in use.
  static GridKernels Best();

  void (*split)(const GridPass& pass, const Real* values, Real* evens,
                Real* odds);
  void (*merge)(const GridPass& pass, const Real* evens, const Real* odds,
                Real* values);
  void (*predict)(const GridPass& pass, const Real* evens, Real* odds);

  // Both replace each prediction by its code's value. A value out of range
  // takes code 0, and so does not disturb those predicted from it.
  void (*quantize)(const Real* values, size_t count, Real step,
                   GridLimits<Real> limits, Real* predicted, std::byte* codes);
  // These codes may have been narrowed to `width` bytes.
  void (*dequantize)(const std::byte* codes, size_t width, size_t count,
                     Real step, Real* predicted);

  // The fewest bytes that hold each code: 1, 2, 4 or 8.
  size_t (*code_width)(const std::byte* codes, size_t count);

  // Writes to `kept` the position of each value that misses the limits, counted
  // from `first`. `unit` is about the size of an error.
  Deviation (*measure)(const Real* values, const Real* decoded, size_t count,
                       GridLimits<Real> limits, Real unit, uint32_t first,
                       uint32_t* kept);
};

}  // namespace ndwire::simd

#endif  // NDWIRE_SRC_SIMD_GRID_H_
