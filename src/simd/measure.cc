#include "src/simd/measure.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "src/scalar/narrow_float.h"
#include "src/simd/elements.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "src/simd/measure.cc"
#include "hwy/foreach_target.h"  // Must precede highway.h.
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace ndwire::simd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Works on the bits, as integers that are ordered as the values are.
template <typename Bits, auto kDecode>
ValueRange RangeOf(const std::byte* values, size_t count, DType dtype) {
  using Key = std::make_signed_t<Bits>;
  constexpr Key kMost = std::numeric_limits<Key>::max();
  const int mantissa = Info(dtype).mantissa_bits;
  const auto infinity = static_cast<Key>(kMost >> mantissa << mantissa);
  constexpr hn::ScalableTag<Key> kKeys;
  auto lows = hn::Set(kKeys, kMost);
  auto highs = hn::Set(kKeys, -kMost);
  const auto add = [&](const void* from) HWY_ATTR {
    const auto bits = hn::LoadU(kKeys, static_cast<const Key*>(from));
    const auto size = hn::And(bits, hn::Set(kKeys, kMost));
    const auto key =
        hn::IfThenElse(hn::Lt(bits, hn::Zero(kKeys)), hn::Neg(size), size);
    const auto finite = hn::Lt(size, hn::Set(kKeys, infinity));
    lows = hn::Min(lows, hn::IfThenElse(finite, key, hn::Set(kKeys, kMost)));
    highs = hn::Max(highs, hn::IfThenElse(finite, key, hn::Set(kKeys, -kMost)));
  };
  constexpr size_t kWidth = hn::MaxLanes(kKeys);
  size_t i = 0;
  for (; i + kWidth <= count; i += kWidth) add(values + i * sizeof(Key));
  Key lanes[kWidth];
  if (i < count) {
    std::fill_n(lanes, kWidth, infinity);
    std::memcpy(lanes, values + i * sizeof(Key), (count - i) * sizeof(Key));
    add(lanes);
  }
  Key low = kMost;
  Key high = -kMost;
  hn::StoreU(lows, kKeys, lanes);
  for (const Key lane : lanes) low = std::min(low, lane);
  hn::StoreU(highs, kKeys, lanes);
  for (const Key lane : lanes) high = std::max(high, lane);
  if (low > high) return {};
  const double least = kDecode(static_cast<Bits>(std::abs(low)));
  const double greatest = kDecode(static_cast<Bits>(std::abs(high)));
  return {low < 0 ? -least : least, high < 0 ? -greatest : greatest};
}

// Value i goes into sum i % kSums on every path, so that all round alike.
constexpr size_t kSums = 32;

template <typename T>
HWY_INLINE T AddUp(T (&sums)[kSums]) {
  _Pragma("GCC unroll 8") for (size_t half = kSums / 2; half > 0; half /= 2) {
    for (size_t i = 0; i < half; ++i) sums[i] += sums[i + half];
  }
  return sums[0];
}

template <typename T>
Distance MeasureInDoubles(const std::byte* a, const std::byte* b,
                          size_t count) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  double sums[kSums] = {};
  int64_t largest = 0;
  for (size_t first = 0; first < count; first += kSums) {
    for (size_t i = 0; i < std::min(kSums, count - first); ++i) {
      const double x = LoadAt<T>(a, first + i);
      const double y = LoadAt<T>(b, first + i);
      double gap = std::abs(x - y);
      gap = gap == gap ? gap : kInfinity;
      gap = (x == y) | ((x != x) & (y != y)) ? 0 : gap;
      sums[i] += gap * gap;
      largest = std::max(largest, std::bit_cast<int64_t>(gap));
    }
  }
  return {std::bit_cast<double>(largest), AddUp(sums)};
}

Distance MeasureFloats(const std::byte* a, const std::byte* b, size_t count,
                       ReadAhead& outer_ahead) {
  constexpr hn::CappedTag<float, 16> kFloats;
  constexpr hn::RebindToSigned<decltype(kFloats)> kInts;
  constexpr size_t kWidth = hn::MaxLanes(kFloats);
  hn::Vec<decltype(kFloats)> vector_sums[kSums / kWidth] = {};
  auto vector_largest = hn::Zero(kInts);
  ReadAhead ahead = outer_ahead;
  size_t i = 0;
  while (i + kSums <= count) {
    auto largest = hn::Zero(kInts);
    for (auto& sum : vector_sums) {
      const auto gap = hn::Abs(
          hn::Sub(hn::LoadU(kFloats, reinterpret_cast<const float*>(a) + i),
                  hn::LoadU(kFloats, reinterpret_cast<const float*>(b) + i)));
      sum = hn::Add(sum, hn::Mul(gap, gap));
      largest = hn::Max(largest, hn::BitCast(kInts, gap));
      i += kWidth;
    }
    vector_largest = hn::Max(vector_largest, largest);
    ahead.Step(64);
    ahead.Step(64);
  }
  outer_ahead = ahead;

  float sums[kSums];
  for (size_t v = 0; v < kSums / kWidth; ++v) {
    hn::StoreU(vector_sums[v], kFloats, sums + v * kWidth);
  }
  int32_t largest = hn::GetLane(hn::MaxOfLanes(kInts, vector_largest));
  for (; i < count; ++i) {
    const float gap = std::abs(LoadAt<float>(a, i) - LoadAt<float>(b, i));
    sums[i % kSums] += gap * gap;
    largest = std::max(largest, std::bit_cast<int32_t>(gap));
  }
  // Beyond these the squares leave the range of float32. NaN fails too.
  const auto max = std::bit_cast<float>(largest);
  if (max == 0 || (max > 1e-15F && max < 1e15F)) return {max, AddUp(sums)};
  return MeasureInDoubles<float>(a, b, count);
}

constexpr float AsFloat(uint32_t bits) { return std::bit_cast<float>(bits); }
constexpr double AsDouble(uint64_t bits) { return std::bit_cast<double>(bits); }

}  // namespace

ValueRange AnyRange(DType dtype, const std::byte* values, size_t count) {
  switch (dtype) {
    case DType::kFloat16:
      return RangeOf<uint16_t, DecodeFloat16>(values, count, dtype);
    case DType::kBfloat16:
      return RangeOf<uint16_t, DecodeBfloat16>(values, count, dtype);
    case DType::kFloat32:
      return RangeOf<uint32_t, AsFloat>(values, count, dtype);
    default:
      return RangeOf<uint64_t, AsDouble>(values, count, dtype);
  }
}

Distance AnyDistance(DType dtype, const std::byte* a, const std::byte* b,
                     size_t count, ReadAhead& ahead) {
  return dtype == DType::kFloat32 ? MeasureFloats(a, b, count, ahead)
                                  : MeasureInDoubles<double>(a, b, count);
}

}  // namespace ndwire::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ndwire::simd {

HWY_EXPORT(AnyRange);
HWY_EXPORT(AnyDistance);

ValueRange FiniteRange(DType dtype, const std::byte* values, size_t count) {
  return HWY_DYNAMIC_DISPATCH(AnyRange)(dtype, values, count);
}

Distance MeasureDistance(DType dtype, const std::byte* a, const std::byte* b,
                         size_t count, ReadAhead& ahead) {
  return HWY_DYNAMIC_DISPATCH(AnyDistance)(dtype, a, b, count, ahead);
}

}  // namespace ndwire::simd
#endif
