#include "src/simd/trellis.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "src/scalar/little_endian.h"
#include "src/scalar/trellis.h"
#include "src/simd/cast.h"
#include "src/simd/copy.h"
#include "src/simd/elements.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "src/simd/trellis.cc"
#include "hwy/foreach_target.h"  // Must precede highway.h.
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace ndwire::simd::HWY_NAMESPACE {
namespace {

constexpr size_t kLanes = kTrellisLanes;
constexpr int kStates = kTrellisStates;
// Positions are fixed-point steps. The points repeat their pattern every four
// steps, which is where the low 16 bits wrap around.
constexpr int kFraction = 14;

// Viterbi's algorithm on all lanes at once, in integers so that every path
// finds the same codes.
struct Search {
  // The two low bits of the point that leads to `state` by `input`.
  static HWY_INLINE constexpr uint16_t Subset(uint16_t state, uint16_t input) {
    return input << 1 | state >> (kTrellisStateBits - 1);
  }
  static HWY_INLINE constexpr uint16_t Before(uint16_t state, uint16_t input) {
    const uint16_t parity = state >> (kTrellisStateBits - 1);
    const uint16_t shifted =
        state ^ (parity * kTrellisFeedback) ^ (input * kTrellisInput);
    return shifted << 1 | parity;
  }

  HWY_INLINE void Forward(size_t row) {
    NDWIRE_VECTORIZE
    for (size_t lane = 0; lane < kLanes; ++lane) {
      int16_t old[kStates];
      HWY_UNROLL(16)
      for (int s = 0; s < kStates; ++s) old[s] = costs[s][lane];
      int16_t squares[4];
      HWY_UNROLL(4)
      for (int subset = 0; subset < 4; ++subset) {
        const auto off = static_cast<int16_t>(positions[row * kLanes + lane] -
                                              (subset << kFraction));
        // Only differences of costs count, and those stay small.
        squares[subset] = static_cast<int16_t>(
            (static_cast<int16_t>(off * off >> 16) >> 3) - old[0]);
      }
      uint16_t inputs = 0;
      HWY_UNROLL(16)
      for (int s = 0; s < kStates; ++s) {
        const auto zero =
            static_cast<int16_t>(old[Before(s, 0)] + squares[Subset(s, 0)]);
        const auto one =
            static_cast<int16_t>(old[Before(s, 1)] + squares[Subset(s, 1)]);
        costs[s][lane] = one < zero ? one : zero;
        inputs |= static_cast<int16_t>(one - zero) >> 15 & 1 << s;
      }
      choices[row * kLanes + lane] = inputs;
    }
  }

  // Replaces each row's choices by the subset on the best path.
  HWY_INLINE void Backward(size_t rows) {
    alignas(64) uint16_t states[kLanes] = {};
    for (uint16_t s = 1; s < kStates; ++s) {
      for (size_t lane = 0; lane < kLanes; ++lane) {
        states[lane] = costs[s][lane] < costs[0][lane] ? s : states[lane];
        costs[0][lane] = std::min(costs[0][lane], costs[s][lane]);
      }
    }
    for (size_t row = rows; row-- > 0;) {
      NDWIRE_VECTORIZE
      for (size_t lane = 0; lane < kLanes; ++lane) {
        const uint16_t state = states[lane];
        uint16_t inputs = choices[row * kLanes + lane];
        // A shift by `state`, which few processors have for 16 bits.
        HWY_UNROLL(4)
        for (int bit = 1; bit < kStates; bit *= 2) {
          const auto shifted = static_cast<uint16_t>(inputs >> bit);
          inputs = static_cast<uint16_t>(state & bit) != 0 ? shifted : inputs;
        }
        choices[row * kLanes + lane] = Subset(state, inputs & 1);
        states[lane] = Before(state, inputs & 1);
      }
    }
  }

  alignas(64) int32_t positions[kTrellisStrip];
  // For each state a bit: the input by which it is reached at the least cost.
  alignas(64) uint16_t choices[kTrellisStrip];
  alignas(64) int16_t costs[kStates][kLanes];
};

template <typename Real>
void SearchAs(const Real* values, size_t count, Real centre, Real step,
              std::byte* codes, const Real* next) {
  Search search;
  const Real inverse = 1 / step;
  for (size_t i = 0; i < count; ++i) {
    const Real steps = (values[i] - centre) * inverse;
    const Real within = __builtin_fabs(steps) < kTrellisReach ? steps : 0;
    search.positions[i] =
        static_cast<int32_t>(within * (1 << kFraction)) - (1 << kFraction) / 2;
  }
  const size_t rows = (count + kLanes - 1) / kLanes;
  std::fill(search.positions + count, search.positions + rows * kLanes, 0);

  // More than any path can cost until all states have been reached.
  constexpr int16_t kUnreached = 12000;
  for (int s = 0; s < kStates; ++s) {
    std::fill_n(search.costs[s], kLanes, s == 0 ? 0 : kUnreached);
  }
  for (size_t row = 0; row < rows; ++row) {
    for (size_t i = 0; i < kLanes; i += 64 / sizeof(Real)) {
      __builtin_prefetch(next + row * kLanes + i, 0, 2);
    }
    search.Forward(row);
  }
  search.Backward(rows);

  NDWIRE_VECTORIZE
  for (size_t i = 0; i < count; ++i) {
    const int32_t subset = search.choices[i];
    const int32_t point =
        (((search.positions[i] >> kFraction) + 2 - subset) & ~3) + subset;
    StoreAt(LittleEndian(TrellisCode(point)), codes, i);
  }
}

template <typename Real>
void FollowAs(const std::byte* codes, size_t count, Real centre, Real step,
              DType dtype, std::byte* values, Stores stores) {
  // So small that the processor computes one while it writes another.
  constexpr size_t kBlock = 4 * kLanes;
  alignas(64) Real block[kBlock];
  alignas(64) std::byte narrow[kBlock * sizeof(uint16_t)];
  alignas(64) int32_t states[kLanes];
  const Caster cast(DTypeOf<Real>(), dtype);
  const size_t width = DTypeSize(dtype);
  for (size_t begin = 0; begin < count; begin += kBlock) {
    if (begin % kTrellisStrip == 0) std::fill_n(states, kLanes, 0);
    const size_t size = std::min(kBlock, count - begin);
    for (size_t row = 0; row < size; row += kLanes) {
      NDWIRE_VECTORIZE
      for (size_t lane = 0; lane < kLanes; ++lane) {
        const int32_t point = TrellisPoint(
            LittleEndian(LoadAt<uint16_t>(codes, begin + row + lane)),
            states[lane]);
        states[lane] = NextTrellisState(states[lane], point);
        block[row + lane] = TrellisValue(point, centre, step);
      }
    }
    const auto* ready = reinterpret_cast<const std::byte*>(block);
    if (stores == Stores::kCached) {
      cast(ready, values + begin * width, size);
      continue;
    }
    if (width != sizeof(Real)) {
      cast(ready, narrow, size);
      ready = narrow;
    }
    StreamBytes(ready, values + begin * width, size * width);
  }
}

}  // namespace

void FindTrellisKernels(TrellisKernels<float>& floats,
                        TrellisKernels<double>& doubles) {
  floats = {SearchAs<float>, FollowAs<float>};
  doubles = {SearchAs<double>, FollowAs<double>};
}

}  // namespace ndwire::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ndwire::simd {

HWY_EXPORT(FindTrellisKernels);

template <typename Real>
TrellisKernels<Real> TrellisKernels<Real>::Best() {
  std::pair<TrellisKernels<float>, TrellisKernels<double>> both;
  HWY_DYNAMIC_DISPATCH(FindTrellisKernels)(both.first, both.second);
  return std::get<TrellisKernels>(both);
}

template struct TrellisKernels<float>;
template struct TrellisKernels<double>;

}  // namespace ndwire::simd
#endif
