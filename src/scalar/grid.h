// The arithmetic of the uniform grid (docs/grid.md). It defines the result:
// vector and GPU code must give the same bits. `Real` is double for float64,
// and float for the narrower types.

#ifndef NDWIRE_SRC_SCALAR_GRID_H_
#define NDWIRE_SRC_SCALAR_GRID_H_

#include <bit>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "src/scalar/host_device.h"

namespace ndwire {

// The first byte of a chunk.
enum class GridMethod : uint8_t { kExact, kUniform, kTrellis };

// A code of the uniform grid, in two's complement.
template <typename Real>
using GridCode = std::conditional_t<sizeof(Real) == 4, uint32_t, uint64_t>;

template <typename Real, typename Code>
NDWIRE_HOST_DEVICE constexpr Real GridValue(Code code, Real predicted,
                                            Real step) {
  using Signed = std::make_signed_t<Code>;
  return predicted + static_cast<Real>(static_cast<Signed>(code)) * step;
}

// The integer nearest to `steps`, or 0 if that is NaN or too large to be exact.
template <typename Real>
NDWIRE_HOST_DEVICE constexpr GridCode<Real> NearestCode(Real steps) {
  using Code = GridCode<Real>;
  constexpr Real kLimit = Code{1} << (std::numeric_limits<Real>::digits - 2);
  // The last bit of this sum weighs 1, so the processor rounds.
  constexpr Real kOffset = 3 * kLimit;
  const Code code =
      std::bit_cast<Code>(steps + kOffset) - std::bit_cast<Code>(kOffset);
  return (steps < 0 ? -steps : steps) < kLimit ? code : 0;
}

// Halves one axis of an array of shape (outer, length, inner). The values at
// its odd positions are predicted from those at the even ones.
struct GridPass {
  NDWIRE_HOST_DEVICE constexpr size_t evens() const { return (length + 1) / 2; }
  NDWIRE_HOST_DEVICE constexpr size_t odds() const { return length / 2; }

  size_t outer = 1;
  size_t length = 2;
  size_t inner = 1;
  bool cubic = false;
};

template <typename Real>
NDWIRE_HOST_DEVICE constexpr Real Midpoint(Real a, Real b) {
  return (a + b) * Real{0.5};
}

// Halfway between b and c, of four values at equal distances.
template <typename Real>
NDWIRE_HOST_DEVICE constexpr Real CubicMidpoint(Real a, Real b, Real c,
                                                Real d) {
  return Midpoint(b, c) + (Midpoint(b, c) - Midpoint(a, d)) * Real{0.125};
}

// The same without d.
template <typename Real>
NDWIRE_HOST_DEVICE constexpr Real QuadraticMidpoint(Real a, Real b, Real c) {
  return Midpoint(b, c) + (b - Midpoint(a, c)) * Real{0.25};
}

// Returns `use(predict)`. `predict(even, stride)` is the prediction for odd
// value `i`, given even value `i` and the distance between even values.
template <typename Real, typename Use>
[[gnu::always_inline]] NDWIRE_HOST_DEVICE constexpr auto WithStencil(
    const GridPass& pass, size_t i, Use use) {
  using At = const Real*;
  const bool has_before = pass.cubic && i > 0;
  const bool has_after = pass.cubic && i + 2 < pass.evens();
  if (i + 1 == pass.evens()) {
    if (!has_before) return use([](At e, ptrdiff_t) { return e[0]; });
    return use([](At e, ptrdiff_t s) { return e[0] + Midpoint(e[0], -e[-s]); });
  }
  if (has_before && has_after) {
    return use([](At e, ptrdiff_t s) {
      return CubicMidpoint(e[-s], e[0], e[s], e[2 * s]);
    });
  }
  if (has_before) {
    return use(
        [](At e, ptrdiff_t s) { return QuadraticMidpoint(e[-s], e[0], e[s]); });
  }
  if (has_after) {
    return use([](At e, ptrdiff_t s) {
      return QuadraticMidpoint(e[2 * s], e[s], e[0]);
    });
  }
  return use([](At e, ptrdiff_t s) { return Midpoint(e[0], e[s]); });
}

}  // namespace ndwire

#endif  // NDWIRE_SRC_SCALAR_GRID_H_
