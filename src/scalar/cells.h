// A float coded against the float that it was before.
//
// Training moves weights by amounts that hardly depend on their size, so the
// difference of two bit patterns says little until the exponent is known. The
// number line is therefore cut into cells of one width, or of one float where
// floats lie further apart. A symbol says how many cells the value has moved,
// and raw bits say which float of the new cell it is.

#ifndef NDWIRE_SRC_SCALAR_CELLS_H_
#define NDWIRE_SRC_SCALAR_CELLS_H_

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "src/scalar/host_device.h"
#include "src/scalar/little_endian.h"
#include "src/scalar/predict.h"

namespace ndwire {

// This symbol plus the sign stands for a move too far to count. The raw bits
// are then the whole magnitude.
inline constexpr uint32_t kFarMove = 254;

struct Cells {
  // Where a magnitude lies: its cell, and the number of its raw low bits.
  struct Place {
    uint32_t cell;
    uint32_t raw_bits;
  };

  // The raw bits of the cell next to zero, which spans many exponents.
  NDWIRE_HOST_DEVICE constexpr uint32_t zero_bits() const {
    if (exponent - 1 <= mantissa_bits) return exponent - 1;
    return std::bit_width(((exponent - mantissa_bits) << mantissa_bits) - 1);
  }
  NDWIRE_HOST_DEVICE constexpr uint32_t Magnitude(uint32_t value) const {
    return value >> dead_bits & ((1U << magnitude_bits) - 1);
  }
  NDWIRE_HOST_DEVICE constexpr uint32_t Sign(uint32_t value) const {
    return value >> (dead_bits + magnitude_bits);
  }

  NDWIRE_HOST_DEVICE constexpr Place Locate(uint32_t magnitude) const {
    const uint32_t own = std::clamp(magnitude >> mantissa_bits, 1U, exponent);
    const uint32_t shift = std::min(exponent - own, 31U);
    const uint32_t cell = (magnitude - ((own - 1) << mantissa_bits)) >> shift;
    return {cell, cell == 0 ? zero_bits() : shift};
  }
  // The cells of negative values count down from -1.
  NDWIRE_HOST_DEVICE constexpr uint32_t SignedCell(uint32_t value) const {
    return Locate(Magnitude(value)).cell ^ -Sign(value);
  }

  struct Code {
    uint8_t symbol;
    uint32_t raw;
    uint32_t raw_bits;
  };
  NDWIRE_HOST_DEVICE constexpr Code Encode(uint32_t old, uint32_t value) const {
    const uint32_t move = ZigZag(SignedCell(value) - SignedCell(old));
    const uint32_t magnitude = Magnitude(value);
    if (move >= kFarMove) {
      return {static_cast<uint8_t>(kFarMove + Sign(value)), magnitude,
              magnitude_bits};
    }
    const uint32_t bits = Locate(magnitude).raw_bits;
    return {static_cast<uint8_t>(move), magnitude & ((1U << bits) - 1), bits};
  }

  // The value is `high | raw << dead_bits`, for `raw_bits` bits of `raw`.
  struct Known {
    uint32_t high;
    uint32_t raw_bits;
  };
  NDWIRE_HOST_DEVICE constexpr Known Decode(uint32_t old,
                                            uint32_t symbol) const {
    const uint32_t sign_bit = dead_bits + magnitude_bits;
    if (symbol >= kFarMove) return {(symbol & 1) << sign_bit, magnitude_bits};
    const uint32_t moved = SignedCell(old) + UnZigZag(symbol);
    const uint32_t sign = moved >> 31;
    const uint32_t cell = moved ^ -sign;
    if (cell == 0) return {sign << sign_bit, zero_bits()};
    const uint32_t top = std::bit_width(std::min(cell, 1U << mantissa_bits));
    const uint32_t bits = std::min(mantissa_bits + 1 - top, exponent - 1);
    const uint32_t magnitude =
        (cell << bits) + ((exponent - 1 - bits) << mantissa_bits);
    return {sign << sign_bit | magnitude << dead_bits, bits};
  }

  // The bytes of a value: 2 or 4.
  int width;
  // The low bits that are 0 in every new value. The next two leave them out.
  uint32_t dead_bits;
  uint32_t mantissa_bits;
  uint32_t magnitude_bits;
  // A cell is as wide as the step between floats of this exponent, 1 or more.
  uint32_t exponent;
};

// Raw bits go onto 16 stacks, those of value `i` onto stack `i % 16`, so that a
// vector needs no serial bit reader. The stacks spill into one run of words.
inline constexpr size_t kStacks = 16;

struct BitStacks {
  // Up to 31 bits, of which none is set beyond `bits`.
  NDWIRE_HOST_DEVICE void Push(size_t stack, uint32_t raw, uint32_t bits,
                               uint8_t* spilled) {
    uint64_t all = top[stack] | uint64_t{raw} << height[stack];
    height[stack] += bits;
    if (height[stack] >= 32) {
      StoreLittle(static_cast<uint32_t>(all), spilled + 4 * words++);
      all >>= 32;
      height[stack] -= 32;
    }
    top[stack] = static_cast<uint32_t>(all);
  }

  // False if the words have run out.
  NDWIRE_HOST_DEVICE bool Pop(size_t stack, uint32_t bits,
                              const uint8_t* spilled, uint32_t& raw) {
    uint64_t all = top[stack];
    if (height[stack] < bits) {
      if (words == 0) return false;
      all = all << 32 | LoadLittle<uint32_t>(spilled + 4 * --words);
      height[stack] += 32;
    }
    height[stack] -= bits;
    raw = static_cast<uint32_t>(all >> height[stack]);
    top[stack] = static_cast<uint32_t>(all) & ((1U << height[stack]) - 1);
    return true;
  }

  constexpr uint64_t total_bits() const {
    uint64_t bits = uint64_t{32} * words;
    for (const uint32_t one : height) bits += one;
    return bits;
  }

  // The bits that have not spilled, and their number, which is below 32.
  std::array<uint32_t, kStacks> top = {};
  std::array<uint32_t, kStacks> height = {};
  // How many words have.
  size_t words = 0;
};

}  // namespace ndwire

#endif  // NDWIRE_SRC_SCALAR_CELLS_H_
