#ifndef NDWIRE_SRC_SCALAR_MOMENTS_H_
#define NDWIRE_SRC_SCALAR_MOMENTS_H_

#include <algorithm>
#include <cstdint>

#include "src/scalar/host_device.h"

namespace ndwire {

// A summary of some values, from which that of their union with others follows.
struct Moments {
  int64_t finite = 0;
  int64_t nans = 0;
  int64_t zeros = 0;
  // Of the finite values, if there are any.
  double min = 0;
  double max = 0;
  double mean = 0;
  double squares = 0;  // The sum of squared distances from the mean.
};

NDWIRE_HOST_DEVICE constexpr Moments Merge(const Moments& a, const Moments& b) {
  Moments both = a.finite > 0 ? a : b;
  both.finite = a.finite + b.finite;
  both.nans = a.nans + b.nans;
  both.zeros = a.zeros + b.zeros;
  if (a.finite == 0 || b.finite == 0) return both;
  const double share =
      static_cast<double>(b.finite) / static_cast<double>(both.finite);
  const double gap = b.mean - a.mean;
  both.min = std::min(a.min, b.min);
  both.max = std::max(a.max, b.max);
  both.mean += gap * share;
  both.squares += b.squares + gap * gap * share * static_cast<double>(a.finite);
  return both;
}

}  // namespace ndwire

#endif  // NDWIRE_SRC_SCALAR_MOMENTS_H_
