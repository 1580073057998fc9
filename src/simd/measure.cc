#include "src/simd/measure.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <optional>
#include <type_traits>

#include "src/scalar/narrow_float.h"
#include "src/simd/elements.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "src/simd/measure.cc"
#include "hwy/foreach_target.h"  // Must precede highway.h.
#include "hwy/highway.h"
#include "src/simd/distance-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ndwire::simd::HWY_NAMESPACE {
namespace {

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

HWY_FLATTEN Distance MeasureFloats(const std::byte* a, const std::byte* b,
                                   size_t count, ReadAhead& outer_ahead) {
  Gaps gaps;
  const auto add = [&](const void* x, const void* y) HWY_ATTR {
    gaps.Add([&](size_t i) HWY_ATTR {
      return hn::Sub(hn::LoadU(Gaps::Tag(), static_cast<const float*>(x) + i),
                     hn::LoadU(Gaps::Tag(), static_cast<const float*>(y) + i));
    });
  };
  ReadAhead ahead = outer_ahead;
  const size_t size = count * sizeof(float);
  size_t at = 0;
  for (; at + kSums * sizeof(float) <= size; at += kSums * sizeof(float)) {
    add(a + at, b + at);
    ahead.Step(64);
    ahead.Step(64);
  }
  outer_ahead = ahead;
  if (at < size) {
    float rest[2][kSums] = {};
    std::memcpy(rest[0], a + at, size - at);
    std::memcpy(rest[1], b + at, size - at);
    add(rest[0], rest[1]);
  }
  const std::optional<Distance> total = gaps.Total();
  return total ? *total : MeasureInDoubles<float>(a, b, count);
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
