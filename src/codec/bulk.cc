#include "src/codec/bulk.h"

#include <algorithm>
#include <cstddef>
#include <limits>
#include <vector>

namespace ndwire {

using simd::ValueRange;

ValueRange Surroundings(const ValueRange& range) {
  constexpr double kMost = std::numeric_limits<double>::max();
  const double far = kFar * (range.high - range.low);
  return {std::max(range.low - far, -kMost), std::min(range.high + far, kMost)};
}

template <typename Real>
ValueRange GrowToGap(std::span<const Real> values, ValueRange range) {
  // Two more rounds are needed only if the range grows kFar times.
  for (ValueRange last; range.low != last.low || range.high != last.high;) {
    last = range;
    const ValueRange near = Surroundings(last);
    for (const double value : values) {
      if (value >= near.low && value <= near.high) range.Add({value, value});
    }
  }
  return range;
}

template <typename Real>
ValueRange FindBulk(std::span<const Real> values, Real median) {
  const ValueRange all = simd::FiniteRange(
      DTypeOf<Real>(), std::as_bytes(values).data(), values.size());
  std::vector<Real> rest;
  for (const Real value : values) {
    if (value > all.low && value < all.high && value != median) {
      rest.push_back(value);
    }
  }
  if (rest.empty()) return {};
  const auto ranked = [&](size_t rank) {
    std::ranges::nth_element(rest, rest.begin() + rank);
    return rest[rank];
  };
  const size_t spared = std::min(values.size() / 64, rest.size() / 4);
  const ValueRange core = {ranked(spared), ranked(rest.size() - 1 - spared)};
  return core.low < core.high ? GrowToGap(values, core) : ValueRange();
}

template ValueRange GrowToGap(std::span<const float>, ValueRange);
template ValueRange GrowToGap(std::span<const double>, ValueRange);
template ValueRange FindBulk(std::span<const float>, float);
template ValueRange FindBulk(std::span<const double>, double);

}  // namespace ndwire
