#include "src/simd/grid.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <type_traits>
#include <utility>

#include "src/scalar/little_endian.h"
#include "src/scalar/predict.h"
#include "src/scalar/width.h"
#include "src/simd/elements.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "src/simd/grid.cc"
#include "hwy/foreach_target.h"  // Must precede highway.h.
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace ndwire::simd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Calls `pairs(at, even, odd, count)` for each run of alternating rows, and
// `last(at, even)` for an even row without an odd one. All are offsets.
template <typename Pairs, typename Last>
HWY_INLINE void ForEachRun(const GridPass& pass, Pairs pairs, Last last) {
  if (pass.length % 2 == 0) return pairs(0, 0, 0, pass.outer * pass.odds());
  for (size_t slab = 0; slab < pass.outer; ++slab) {
    const size_t even = slab * pass.evens() * pass.inner;
    const size_t odd = slab * pass.odds() * pass.inner;
    const size_t paired = pass.odds() * pass.inner;
    pairs(even + odd, even, odd, pass.odds());
    last(even + odd + 2 * paired, even + paired);
  }
}

template <typename Real>
void Split(const GridPass& pass, const Real* values, Real* evens, Real* odds) {
  const size_t inner = pass.inner;
  const size_t bytes = inner * sizeof(Real);
  ForEachRun(
      pass,
      [&](size_t at, size_t even, size_t odd, size_t count) HWY_ATTR {
        if (inner == 1) {
          NDWIRE_VECTORIZE
          for (size_t i = 0; i < count; ++i) {
            evens[even + i] = values[at + 2 * i];
            odds[odd + i] = values[at + 2 * i + 1];
          }
          return;
        }
        for (size_t i = 0; i < count * inner; i += inner) {
          std::memcpy(evens + even + i, values + at + 2 * i, bytes);
          std::memcpy(odds + odd + i, values + at + 2 * i + inner, bytes);
        }
      },
      [&](size_t at, size_t even)
          HWY_ATTR { std::memcpy(evens + even, values + at, bytes); });
}

template <typename Real>
void Merge(const GridPass& pass, const Real* evens, const Real* odds,
           Real* values) {
  const size_t inner = pass.inner;
  const size_t bytes = inner * sizeof(Real);
  ForEachRun(
      pass,
      [&](size_t at, size_t even, size_t odd, size_t count) HWY_ATTR {
        if (inner == 1) {
          NDWIRE_VECTORIZE
          for (size_t i = 0; i < count; ++i) {
            values[at + 2 * i] = evens[even + i];
            values[at + 2 * i + 1] = odds[odd + i];
          }
          return;
        }
        for (size_t i = 0; i < count * inner; i += inner) {
          std::memcpy(values + at + 2 * i, evens + even + i, bytes);
          std::memcpy(values + at + 2 * i + inner, odds + odd + i, bytes);
        }
      },
      [&](size_t at, size_t even)
          HWY_ATTR { std::memcpy(values + at, evens + even, bytes); });
}

// Rows `begin` to `end` of every slab, which share the stencil of the first.
template <typename Real>
void PredictRows(const GridPass& pass, size_t begin, size_t end,
                 const Real* evens, Real* odds) {
  if (begin >= end) return;
  const auto inner = static_cast<ptrdiff_t>(pass.inner);
  const size_t even_slab = pass.evens() * inner;
  const size_t odd_slab = pass.odds() * inner;
  size_t slabs = pass.outer;
  size_t count = (end - begin) * inner;
  // One long loop is faster than many short ones. The rows that it gets wrong
  // are written again later.
  if (even_slab == odd_slab && end - begin > 2) {
    count += (std::exchange(slabs, 1) - 1) * odd_slab;
  }
  WithStencil<Real>(pass, begin, [&](auto predict) HWY_ATTR {
    for (size_t slab = 0; slab < slabs; ++slab) {
      const Real* const from = evens + slab * even_slab + begin * inner;
      Real* const to = odds + slab * odd_slab + begin * inner;
      NDWIRE_VECTORIZE
      for (size_t i = 0; i < count; ++i) to[i] = predict(from + i, inner);
    }
  });
}

template <typename Real>
void Predict(const GridPass& pass, const Real* evens, Real* odds) {
  const size_t begin = pass.cubic ? 1 : 0;
  const size_t end = std::max(pass.evens() - 1, 2 * begin) - begin;
  PredictRows(pass, begin, end, evens, odds);
  PredictRows(pass, 0, begin, evens, odds);
  for (size_t i = end; i < pass.odds(); ++i) {
    PredictRows(pass, i, i + 1, evens, odds);
  }
}

template <typename Real>
void Quantize(const Real* values, size_t count, Real step,
              GridLimits<Real> limits, Real* predicted, std::byte* codes) {
  const Real inverse = 1 / step;
  NDWIRE_VECTORIZE
  for (size_t i = 0; i < count; ++i) {
    const Real steps = (values[i] - predicted[i]) * inverse;
    const bool in_range =
        (values[i] >= limits.low) & (values[i] <= limits.high);
    const auto code = NearestCode(in_range ? steps : 0);
    predicted[i] = GridValue(code, predicted[i], step);
    StoreAt(ZigZag(code), codes, i);
  }
}

template <typename Real, typename Stored>
void DequantizeFrom(const std::byte* codes, size_t count, Real step,
                    Real* predicted) {
  // Few processors convert vectors of 64-bit integers.
  using Code = std::conditional_t<sizeof(Stored) == 8, uint64_t, uint32_t>;
  NDWIRE_VECTORIZE
  for (size_t i = 0; i < count; ++i) {
    predicted[i] =
        GridValue(UnZigZag<Code>(LoadAt<Stored>(codes, i)), predicted[i], step);
  }
}

template <typename Real>
void Dequantize(const std::byte* codes, size_t width, size_t count, Real step,
                Real* predicted) {
  WithUnsigned(width, []<typename T>(T) { return &DequantizeFrom<Real, T>; })(
      codes, count, step, predicted);
}

template <typename Real>
size_t CodeWidth(const std::byte* codes, size_t count) {
  GridCode<Real> any = 0;
  for (size_t i = 0; i < count; ++i) any |= LoadAt<GridCode<Real>>(codes, i);
  return std::bit_ceil<size_t>((std::bit_width(any) + 7) / 8);
}

template <typename Real>
Deviation Measure(const Real* values, const Real* decoded, size_t count,
                  GridLimits<Real> limits, Real unit, uint32_t first,
                  uint32_t* kept) {
  // The same number on every path, so that the sums round alike.
  constexpr size_t kSums = 16;
  const hn::CappedTag<Real, kSums> d;
  constexpr size_t kLanes = hn::MaxLanes(d);
  std::array<hn::Vec<decltype(d)>, kSums / kLanes> squares{};
  // Braces do not zero a NEON vector.
  for (auto& sum : squares) sum = hn::Zero(d);
  auto largest = hn::Zero(d);
  Deviation deviation;
  const auto add = [&](const Real* from, const Real* to, size_t at) HWY_ATTR {
    HWY_UNROLL(4)
    for (size_t i = 0; i < kSums; i += kLanes) {
      const auto value = hn::LoadU(d, from + i);
      const auto error = hn::Abs(hn::Sub(value, hn::LoadU(d, to + i)));
      const auto meets =
          hn::And(hn::And(hn::Ge(value, hn::Set(d, limits.low)),
                          hn::Le(value, hn::Set(d, limits.high))),
                  hn::Le(error, hn::Set(d, limits.bound)));
      const auto counted = hn::IfThenElseZero(meets, error);
      const auto units = hn::Mul(counted, hn::Set(d, 1 / unit));
      squares[i / kLanes] = hn::Add(squares[i / kLanes], hn::Mul(units, units));
      largest = hn::Max(largest, counted);
      if (hn::AllTrue(d, meets)) [[likely]]
        continue;
      uint8_t bits[8] = {};
      hn::StoreMaskBits(d, hn::Not(meets), bits);
      for (auto rest = LoadLittle<uint32_t>(bits); rest != 0;
           rest &= rest - 1) {
        kept[deviation.kept++] = first + at + i + std::countr_zero(rest);
      }
    }
  };
  size_t at = 0;
  for (; at + kSums <= count; at += kSums) add(values + at, decoded + at, at);
  Real lanes[2][kSums];
  std::fill_n(lanes[0], kSums, limits.low);
  std::fill_n(lanes[1], kSums, limits.low);
  std::copy(values + at, values + count, lanes[0]);
  std::copy(decoded + at, decoded + count, lanes[1]);
  add(lanes[0], lanes[1], at);

  for (size_t i = 0; i < kSums; i += kLanes) {
    hn::StoreU(squares[i / kLanes], d, lanes[0] + i);
  }
  for (const Real sum : lanes[0])
    deviation.squares += double{sum} * unit * unit;
  deviation.max = hn::GetLane(hn::MaxOfLanes(d, largest));
  return deviation;
}

template <typename Real>
constexpr GridKernels<Real> kKernels = {
    Split<Real>,      Merge<Real>,     Predict<Real>, Quantize<Real>,
    Dequantize<Real>, CodeWidth<Real>, Measure<Real>};

}  // namespace

void FindGridKernels(GridKernels<float>& floats, GridKernels<double>& doubles) {
  floats = kKernels<float>;
  doubles = kKernels<double>;
}

}  // namespace ndwire::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ndwire::simd {

HWY_EXPORT(FindGridKernels);

template <typename Real>
GridKernels<Real> GridKernels<Real>::Best() {
  std::pair<GridKernels<float>, GridKernels<double>> both;
  HWY_DYNAMIC_DISPATCH(FindGridKernels)(both.first, both.second);
  return std::get<GridKernels>(both);
}

template struct GridKernels<float>;
template struct GridKernels<double>;

}  // namespace ndwire::simd
#endif
