// The arithmetic of the ops, on C++ numbers and Complex. Integers wrap.

#ifndef NDWIRE_SRC_SCALAR_ARITHMETIC_H_
#define NDWIRE_SRC_SCALAR_ARITHMETIC_H_

#include <algorithm>
#include <bit>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "src/scalar/host_device.h"

namespace ndwire {

enum class Arithmetic : uint8_t {
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kMinimum,
  kMaximum,
};

// Unlike std::complex, it computes alike on every compiler and on a GPU.
template <typename T>
struct Complex {
  T real;
  T imag;
};

// `choose ? a : b`. Compilers turn nested conditions on floats into branches,
// and then no longer vectorize the loop around them.
template <std::floating_point T>
NDWIRE_HOST_DEVICE constexpr T Select(bool choose, T a, T b) {
  using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
  const Bits mask = -static_cast<Bits>(choose);
  return std::bit_cast<T>((std::bit_cast<Bits>(a) & mask) |
                          (std::bit_cast<Bits>(b) & ~mask));
}

// Truncates toward zero. `b` is not 0.
template <std::integral T>
NDWIRE_HOST_DEVICE constexpr T Quotient(T a, T b) {
  if constexpr (sizeof(T) <= 2) {
    // Exact in floats that are wide enough, and only floats divide in vectors.
    return static_cast<T>(
        static_cast<int32_t>(static_cast<float>(a) / static_cast<float>(b)));
  } else {
    // The lowest value over -1 wraps to itself.
    const bool wraps = std::is_signed_v<T> &
                       (a == std::numeric_limits<T>::min()) &
                       (b == static_cast<T>(-1));
    const T divisor = wraps ? 1 : b;
    if constexpr (sizeof(T) == 8) return a / divisor;
    return static_cast<T>(static_cast<double>(a) /
                          static_cast<double>(divisor));
  }
}

template <Arithmetic kOp, typename T>
  requires std::is_arithmetic_v<T>
NDWIRE_HOST_DEVICE T Apply(T a, T b) {
  using enum Arithmetic;
  if constexpr (kOp >= kMinimum && std::integral<T>) {
    return kOp == kMinimum ? std::min(a, b) : std::max(a, b);
  } else if constexpr (kOp == kMinimum) {
    return Select(std::isnan(a), a, a < b ? a : b);
  } else if constexpr (kOp == kMaximum) {
    return Select(std::isnan(a), a, a > b ? a : b);
  } else if constexpr (kOp == kDivide) {
    if constexpr (std::integral<T>) return Quotient(a, b);
    return a / b;
  } else {
    using Unsigned = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;
    using Wide = std::conditional_t<std::integral<T>, Unsigned, T>;
    const auto x = static_cast<Wide>(a);
    const auto y = static_cast<Wide>(b);
    return static_cast<T>(kOp == kAdd        ? x + y
                          : kOp == kSubtract ? x - y
                                             : x * y);
  }
}

// -value, in a way that compilers do not see through.
template <std::floating_point T>
NDWIRE_HOST_DEVICE constexpr T FlipSign(T value) {
  using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
  return std::bit_cast<T>(std::bit_cast<Bits>(value) ^
                          std::bit_cast<Bits>(T{-0.0}));
}

template <Arithmetic kOp, typename T>
NDWIRE_HOST_DEVICE Complex<T> Apply(Complex<T> a, Complex<T> b) {
  if constexpr (kOp == Arithmetic::kMultiply) {
    // GCC 12 fuses a subtraction beside an addition with their products, even
    // with contraction off.
    return {a.real * b.real + FlipSign(a.imag) * b.imag,
            a.real * b.imag + a.imag * b.real};
  } else if constexpr (kOp == Arithmetic::kDivide) {
    // Smith's method: dividing by the larger part first avoids overflow.
    const bool flat = std::abs(b.real) >= std::abs(b.imag);
    const T large = flat ? b.real : b.imag;
    const T small = flat ? b.imag : b.real;
    const T ratio = small / (large == 0 ? 1 : large);
    const T divisor = large + small * ratio;
    return {
        (flat ? a.real + a.imag * ratio : a.real * ratio + a.imag) / divisor,
        (flat ? a.imag - a.real * ratio : a.imag * ratio - a.real) / divisor};
  } else {
    return {Apply<kOp>(a.real, b.real), Apply<kOp>(a.imag, b.imag)};
  }
}

// NaN passes through. The bounds are in order.
template <typename T>
NDWIRE_HOST_DEVICE constexpr T Clamp(T value, T low, T high) {
  const T raised = value < low ? low : value;
  return raised > high ? high : raised;
}

template <typename T>
struct Closeness {
  T relative;
  T absolute;
  bool equal_nan;
};

template <std::floating_point T>
NDWIRE_HOST_DEVICE bool IsClose(T a, T b, Closeness<T> limit) {
  const T size = std::abs(b);
  const bool near =
      (std::abs(a - b) <= limit.absolute + limit.relative * size) &
      (size <= std::numeric_limits<T>::max());
  const bool a_nan = std::isnan(a);
  const bool b_nan = std::isnan(b);
  return near | (a == b) | (limit.equal_nan & a_nan & b_nan);
}

template <typename T>
NDWIRE_HOST_DEVICE bool IsClose(Complex<T> a, Complex<T> b,
                                Closeness<T> limit) {
  if (a.real == b.real && a.imag == b.imag) return true;
  if (std::isnan(a.real) || std::isnan(a.imag)) {
    return limit.equal_nan && (std::isnan(b.real) || std::isnan(b.imag));
  }
  return std::isfinite(b.real) && std::isfinite(b.imag) &&
         std::hypot(a.real - b.real, a.imag - b.imag) <=
             limit.absolute + limit.relative * std::hypot(b.real, b.imag);
}

// value = (code - zero_point) * scale
struct Affine {
  double scale;
  double zero_point;
};

// The caller saturates the result to the code's type.
NDWIRE_HOST_DEVICE inline double QuantizeAffine(double value, Affine affine) {
  return std::nearbyint((std::isnan(value) ? 0 : value) / affine.scale) +
         affine.zero_point;
}

NDWIRE_HOST_DEVICE constexpr double DequantizeAffine(double code,
                                                     Affine affine) {
  return (code - affine.zero_point) * affine.scale;
}

}  // namespace ndwire

#endif  // NDWIRE_SRC_SCALAR_ARITHMETIC_H_
