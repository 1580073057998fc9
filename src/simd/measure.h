// What lossy codecs need to know of values, and of their errors. Results do not
// depend on the vector path. No pointer needs to be aligned.

#ifndef NDWIRE_SRC_SIMD_MEASURE_H_
#define NDWIRE_SRC_SIMD_MEASURE_H_

#include <algorithm>
#include <cstddef>
#include <limits>

#include "ndwire/dtype.h"
#include "src/simd/read_ahead.h"

namespace ndwire::simd {

// The least and greatest of some finite values.
struct ValueRange {
  double low = std::numeric_limits<double>::infinity();
  double high = -std::numeric_limits<double>::infinity();

  bool empty() const { return low > high; }
  void Add(const ValueRange& other) {
    low = std::min(low, other.low);
    high = std::max(high, other.high);
  }
};

// Of float16, bfloat16, float32 or float64. A zero comes back positive.
ValueRange FiniteRange(DType dtype, const std::byte* values, size_t count);

struct Distance {
  double max = 0;
  double squares = 0;
};

// Between `count` values of each, float32 or float64. Equal infinities, and any
// two NaN, are 0 apart; NaN is infinitely far from a number. Float32 is summed
// as such where it can be, so `count` should be a few thousand at most. `ahead`
// is stepped over the values once.
Distance MeasureDistance(DType dtype, const std::byte* a, const std::byte* b,
                         size_t count, ReadAhead& ahead);

}  // namespace ndwire::simd

#endif  // NDWIRE_SRC_SIMD_MEASURE_H_
