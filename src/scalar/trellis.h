// The arithmetic of the trellis-coded grid (docs/grid.md). A value lies at an
// odd multiple of half a step from the centre. Its code gives the distance, and
// a state that follows the codes before it gives the sign. The encoder searches
// for the sequence of codes that comes closest.

#ifndef NDWIRE_SRC_SCALAR_TRELLIS_H_
#define NDWIRE_SRC_SCALAR_TRELLIS_H_

#include <cstddef>
#include <cstdint>

#include "src/scalar/host_device.h"

namespace ndwire {

// Each strip of values is read as rows of kTrellisLanes. Each of its columns is
// a sequence of its own, which starts in state 0.
inline constexpr size_t kTrellisLanes = 64;
inline constexpr size_t kTrellisStrip = 8192;

// Ungerboeck's code of 8 states.
inline constexpr int kTrellisStateBits = 3;
inline constexpr int kTrellisStates = 1 << kTrellisStateBits;
inline constexpr int kTrellisFeedback = 5;
inline constexpr int kTrellisInput = 2;

// Of the two points at the distance `code`, the one with the state's parity.
NDWIRE_HOST_DEVICE constexpr int32_t TrellisPoint(int32_t code, int32_t state) {
  return code ^ -((code ^ state) & 1);
}

NDWIRE_HOST_DEVICE constexpr uint16_t TrellisCode(int32_t point) {
  return static_cast<uint16_t>(point ^ point >> 31);
}

// Only the two low bits of `point` count.
NDWIRE_HOST_DEVICE constexpr int32_t NextTrellisState(int32_t state,
                                                      int32_t point) {
  return state >> 1 ^ (-(point & 1) & kTrellisFeedback) ^
         (-(point >> 1 & 1) & kTrellisInput);
}

template <typename Real>
NDWIRE_HOST_DEVICE constexpr Real TrellisValue(int32_t point, Real centre,
                                               Real step) {
  return centre + (static_cast<Real>(point) + Real{0.5}) * step;
}

}  // namespace ndwire

#endif  // NDWIRE_SRC_SCALAR_TRELLIS_H_
