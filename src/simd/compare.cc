#include "src/simd/compare.h"

#include <cstdint>
#include <type_traits>

#include "src/simd/elements.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "src/simd/compare.cc"
#include "hwy/foreach_target.h"  // Must precede highway.h.
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace ndwire::simd::HWY_NAMESPACE {
namespace {

// These loops never stop early, and collect failures in an integer as wide as
// the values, so that they vectorize.

template <typename Bits>
bool BitsEqual(DType dtype, const std::byte* a, const std::byte* b,
               size_t count, bool equal_nan) {
  constexpr Bits kMagnitude = static_cast<Bits>(-1) >> 1;
  const int mantissa = Info(dtype).mantissa_bits;
  const auto infinity = static_cast<Bits>(kMagnitude >> mantissa << mantissa);
  // Most comparisons find the same bits, and no NaN.
  Bits differences = 0;
  Bits largest = 0;
  for (size_t i = 0; i < count; ++i) {
    const auto x = LoadAt<Bits>(a, i);
    differences |= x ^ LoadAt<Bits>(b, i);
    largest = Apply<Arithmetic::kMaximum, Bits>(largest, x & kMagnitude);
  }
  if (largest > infinity && !equal_nan) return false;
  if (differences == 0) return true;
  Bits failures = 0;
  for (size_t i = 0; i < count; ++i) {
    const auto x = LoadAt<Bits>(a, i);
    const auto y = LoadAt<Bits>(b, i);
    const bool zeros = ((x | y) & kMagnitude) == 0;
    const bool nans =
        ((x & kMagnitude) > infinity) & ((y & kMagnitude) > infinity);
    failures |= zeros | nans ? 0 : x ^ y;
  }
  return failures == 0;
}

template <typename T, typename Part = T>
bool Close(const std::byte* a, const std::byte* b, size_t count,
           const Closeness<double>& wide) {
  const Closeness<Part> limit{static_cast<Part>(wide.relative),
                              static_cast<Part>(wide.absolute), wide.equal_nan};
  std::conditional_t<sizeof(Part) == 4, uint32_t, uint64_t> failures = 0;
  for (size_t i = 0; i < count; ++i) {
    failures |= IsClose(LoadAt<T>(a, i), LoadAt<T>(b, i), limit) ? 0 : 1;
  }
  return failures == 0;
}

template <typename T>
bool NoZeros(const std::byte* values, size_t count) {
  T least = 1;
  for (size_t i = 0; i < count; ++i) {
    least = Apply<Arithmetic::kMinimum>(least, LoadAt<T>(values, i));
  }
  return least != 0;
}

}  // namespace

bool AnyFloatsEqual(DType dtype, const std::byte* a, const std::byte* b,
                    size_t count, bool equal_nan) {
  const size_t width = DTypeSize(dtype);
  const auto kernel = width == 2   ? BitsEqual<uint16_t>
                      : width == 4 ? BitsEqual<uint32_t>
                                   : BitsEqual<uint64_t>;
  return kernel(dtype, a, b, count, equal_nan);
}

bool AnyClose(DType dtype, const std::byte* a, const std::byte* b, size_t count,
              const Closeness<double>& limit) {
  const auto kernel = dtype == DType::kFloat32   ? Close<float>
                      : dtype == DType::kFloat64 ? Close<double>
                      : dtype == DType::kComplex64
                          ? Close<Complex<float>, float>
                          : Close<Complex<double>, double>;
  return kernel(a, b, count, limit);
}

bool AnyNoneZero(size_t width, const std::byte* values, size_t count) {
  const auto kernel = width == 1   ? NoZeros<uint8_t>
                      : width == 2 ? NoZeros<uint16_t>
                      : width == 4 ? NoZeros<uint32_t>
                                   : NoZeros<uint64_t>;
  return kernel(values, count);
}

}  // namespace ndwire::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ndwire::simd {

HWY_EXPORT(AnyFloatsEqual);
HWY_EXPORT(AnyClose);
HWY_EXPORT(AnyNoneZero);

bool FloatsEqual(DType dtype, const std::byte* a, const std::byte* b,
                 size_t count, bool equal_nan) {
  return HWY_DYNAMIC_DISPATCH(AnyFloatsEqual)(dtype, a, b, count, equal_nan);
}

bool AllClose(DType dtype, const std::byte* a, const std::byte* b, size_t count,
              const Closeness<double>& limit) {
  return HWY_DYNAMIC_DISPATCH(AnyClose)(dtype, a, b, count, limit);
}

bool NoneZero(size_t width, const std::byte* values, size_t count) {
  return HWY_DYNAMIC_DISPATCH(AnyNoneZero)(width, values, count);
}

}  // namespace ndwire::simd
#endif
