#include "src/codec/alignment.h"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <type_traits>

#include "src/scalar/little_endian.h"
#include "src/scalar/width.h"

namespace ndwire {
namespace {

// This share of values may become misses.
constexpr size_t kRare = 1024;

template <typename T>
Alignment AlignIntegersAs(const Values& sample) {
  using Signed = std::make_signed_t<T>;
  const size_t count = sample.count();
  const auto at = [&](size_t i) {
    return LoadLittle<T>(&sample.bytes[i * sizeof(T)]);
  };
  Signed low = std::numeric_limits<Signed>::max();
  Signed high = std::numeric_limits<Signed>::min();
  T highest = 0;
  for (size_t i = 0; i < count; ++i) {
    low = std::min(low, static_cast<Signed>(at(i)));
    high = std::max(high, static_cast<Signed>(at(i)));
    highest = std::max(highest, at(i));
  }
  Alignment alignment = {.width = sizeof(T)};
  const T range = static_cast<T>(high) - static_cast<T>(low);
  // With a margin for lower values that the sample did not meet.
  const T margin = range / 8;
  if (range < highest / 2) alignment.bias = static_cast<T>(low - margin);

  std::array<uint32_t, 8 * sizeof(T) + 1> lengths{};
  for (size_t i = 0; i < count; i += 3) {
    ++lengths[std::bit_width(alignment.Apply(at(i)))];
  }
  int used = 8 * sizeof(T);
  for (size_t longer = lengths[used];
       used > 0 && longer * kRare <= count / 3;) {
    longer += lengths[--used];
  }
  if (used > 8) alignment.rotation = -used & 7;
  return alignment;
}

template <typename T>
FloatAlignment AlignFloatsAs(const Values& sample, const DTypeInfo& type,
                             int mantissa_bits) {
  const size_t count = sample.count();
  const auto top = [&](size_t i) -> uint16_t {
    const T value = LoadLittle<T>(&sample.bytes[i * sizeof(T)]);
    return sizeof(T) == 1 ? value << 8 : value >> (8 * sizeof(T) - 16) % 64;
  };
  const auto magnitude = [&](size_t i) -> int16_t { return top(i) & 0x7FFF; };
  uint32_t negative = 0;
  int16_t highest = 0;
  for (size_t i = 0; i < count; ++i) {
    negative += top(i) >> 15;
    const int16_t here = magnitude(i);
    highest = here > highest ? here : highest;
  }

  // The sign is coded if it gains more than the mantissa bit that it displaces.
  // A constant sign costs nothing where it is.
  const size_t rarer = std::min<size_t>(negative, count - negative);
  const size_t even_enough = type.exponent_bits < 8 ? 45 : 36;
  const bool codes_sign =
      rarer * kRare > count && rarer * 100 < even_enough * count;
  const int leading = type.exponent_bits + (codes_sign ? 1 : 0);
  const int dropped = (codes_sign ? leading : leading + mantissa_bits) - 8;
  // Otherwise it moves to the bottom, among the bits stored as they are.
  const int rotation = codes_sign ? 0 : 1;
  const FloatAlignment plain = {{sample.width, rotation}, std::min(leading, 8)};
  if (dropped <= 0) return plain;

  // The top `dropped` bits of the exponent go there too. They cost nothing if
  // they are constant, which they are for a window of exponents. One from 0
  // holds the zeros too; any other leaves room above.
  const int binade = 1 << (15 - type.exponent_bits);
  const int window = 1 << (15 - dropped);
  const int lowest =
      highest < window ? 0 : (highest / binade + 8) * binade - window;
  uint32_t below = 0;
  for (size_t i = 0; lowest > 0 && i < count; ++i)
    below += magnitude(i) < lowest ? 1 : 0;
  if (below * kRare > count) return plain;
  return {{.width = sample.width,
           .rotation = rotation + dropped,
           .bias = static_cast<uint64_t>(lowest / binade) << type.mantissa_bits,
           .sign_drop = codes_sign ? dropped : 0},
          leading - dropped};
}

}  // namespace

FloatAlignment AlignFloats(const Values& sample, const DTypeInfo& type,
                           int mantissa_bits) {
  return WithUnsigned(sample.width, [&]<typename T>(T) {
    return AlignFloatsAs<T>(sample, type, mantissa_bits);
  });
}

Alignment AlignIntegers(const Values& sample) {
  if (sample.width == 1) return {};
  return WithUnsigned(
      sample.width, [&]<typename T>(T) { return AlignIntegersAs<T>(sample); });
}

}  // namespace ndwire
