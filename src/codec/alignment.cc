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
Alignment AlignAs(const Values& sample) {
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

}  // namespace

Alignment AlignFloats(const Values& sample, const DTypeInfo& type,
                      int mantissa_bits) {
  // Moves the sign to the bottom, among the bits that are stored as they are.
  const Alignment plain = {.width = sample.width, .rotation = 1};
  const int dropped = type.exponent_bits + mantissa_bits - 8;
  if (dropped <= 0) return plain;

  // The top `dropped` bits of the exponent go there too. They cost nothing if
  // they are constant, which they are for a window of exponents.
  return WithUnsigned(sample.width, [&]<typename T>(T) -> Alignment {
    const size_t count = sample.count();
    // The top 15 bits of a magnitude.
    const auto top = [&](size_t i) -> int16_t {
      const uint64_t value = LoadLittle<T>(&sample.bytes[i * sizeof(T)]);
      return value << (64 - 8 * sizeof(T)) >> 48 & 0x7FFF;
    };
    const int binade = 1 << (15 - type.exponent_bits);
    const int window = 1 << (15 - dropped);
    int16_t highest = 0;
    for (size_t i = 0; i < count; ++i) highest = std::max(highest, top(i));
    // A window from 0 holds the zeros too. Any other leaves room above.
    if (highest < window) return {sample.width, 1 + dropped};
    const int lowest = (highest / binade + 8) * binade - window;
    uint32_t below = 0;
    for (size_t i = 0; i < count; ++i) below += top(i) < lowest ? 1 : 0;
    if (below * kRare > count) return plain;
    return {sample.width, 1 + dropped,
            static_cast<uint64_t>(lowest / binade) << type.mantissa_bits};
  });
}

Alignment AlignIntegers(const Values& sample) {
  if (sample.width == 1) return {};
  return WithUnsigned(sample.width,
                      [&]<typename T>(T) { return AlignAs<T>(sample); });
}

}  // namespace ndwire
