// Conversions between numbers, defined for every input.

#ifndef NDWIRE_SRC_SCALAR_CONVERT_H_
#define NDWIRE_SRC_SCALAR_CONVERT_H_

#include <bit>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "src/scalar/host_device.h"

namespace ndwire {

// A stored bool: any byte but 0 is true.
enum class Bool : uint8_t {};

// Truncates toward zero and saturates. NaN is 0. Works on the bits, because
// compilers vectorize chains of float comparisons poorly.
template <std::integral To, std::floating_point From>
NDWIRE_HOST_DEVICE constexpr To Saturate(From value) {
  using Bits = std::conditional_t<sizeof(From) == 4, uint32_t, uint64_t>;
  using Whole = std::conditional_t<(sizeof(To) < 4), int32_t, To>;
  constexpr Whole kMax = std::numeric_limits<To>::max();
  // kMax + 1, which is exact where kMax may not be.
  constexpr auto kEnd =
      std::bit_cast<Bits>(2 * static_cast<From>((kMax >> 1) + 1));
  constexpr auto kInfinity =
      std::bit_cast<Bits>(std::numeric_limits<From>::infinity());
  // For an unsigned type the sign stays, so negative values count as NaN.
  const auto bits = std::bit_cast<Bits>(value);
  const Bits size = std::is_signed_v<To> ? bits << 1 >> 1 : bits;
  const Bits inside = -static_cast<Bits>(size < kEnd);
  const Whole beyond = -static_cast<Whole>(size - kEnd <= kInfinity - kEnd);
  const Whole negative = -static_cast<Whole>(bits >> (8 * sizeof(Bits) - 1));
  return static_cast<To>(
      static_cast<Whole>(std::bit_cast<From>(bits & inside)) |
      ((kMax ^ negative) & beyond));
}

// Between Bool and the C++ numbers. Integers wrap.
template <typename To, typename From>
NDWIRE_HOST_DEVICE constexpr To Convert(From value) {
  if constexpr (std::is_same_v<To, Bool> || std::is_same_v<From, Bool>) {
    return static_cast<To>(value != From{});
  } else if constexpr (std::integral<To> && std::floating_point<From>) {
    return Saturate<To>(value);
  } else {
    return static_cast<To>(value);
  }
}

// The float32 toward zero, made odd if it is inexact. Rounding that to a
// narrower float gives what rounding `value` itself would, where the nearest
// float32 could land on a tie.
template <typename From>
NDWIRE_HOST_DEVICE float RoundToOdd(From value) {
  if constexpr (std::floating_point<From>) {
    const auto nearest = static_cast<float>(value);
    const auto sought = std::bit_cast<uint64_t>(value) << 1;
    const auto found = std::bit_cast<uint64_t>(double{nearest}) << 1;
    const uint64_t beyond = !std::isnan(value) && found > sought ? 1 : 0;
    const uint64_t inexact = found != sought ? 1 : 0;
    return std::bit_cast<float>(static_cast<uint32_t>(
        (std::bit_cast<uint32_t>(nearest) - beyond) | inexact));
  } else if constexpr (sizeof(From) == 8) {
    // The same step first, for integers that a double cannot hold.
    const From odd = (value | ((value & 0x7FF) + 0x7FF)) & ~From{0x7FF};
    const From high = value >> 53;
    const bool fits = high == 0 || high == static_cast<From>(-1);
    return RoundToOdd(static_cast<double>(fits ? value : odd));
  } else {
    return RoundToOdd(static_cast<double>(value));
  }
}

// The integer in the low `bits` of a byte.
template <std::integral T>
NDWIRE_HOST_DEVICE constexpr T ExtendBits(uint8_t code, int bits) {
  const auto low = static_cast<uint8_t>(code & ((1 << bits) - 1));
  const auto sign =
      static_cast<uint8_t>(std::is_signed_v<T> ? 1 << (bits - 1) : 0);
  return static_cast<T>((low ^ sign) - sign);
}

}  // namespace ndwire

#endif  // NDWIRE_SRC_SCALAR_CONVERT_H_
