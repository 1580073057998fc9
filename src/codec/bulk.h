// Telling the bulk of some values from far outliers and fill values, which a
// wide gap sets apart. A long tail has no such gap, and so is part of the bulk.
// `Real` is float or double.

#ifndef NDWIRE_SRC_CODEC_BULK_H_
#define NDWIRE_SRC_CODEC_BULK_H_

#include <span>

#include "src/simd/measure.h"

namespace ndwire {

// A value is far from others at this many times their range.
inline constexpr double kFar = 32;

// `range` and all that is not far from it. The result is finite.
simd::ValueRange Surroundings(const simd::ValueRange& range);

// Widens `range` until all finite values outside it are far.
template <typename Real>
simd::ValueRange GrowToGap(std::span<const Real> values,
                           simd::ValueRange range);

// The range of the bulk. It leaves out at most 1 in 64 values at each end, not
// counting copies of the least, the greatest and the median. Empty if there is
// hardly anything else.
template <typename Real>
simd::ValueRange FindBulk(std::span<const Real> values, Real median);

}  // namespace ndwire

#endif  // NDWIRE_SRC_CODEC_BULK_H_
