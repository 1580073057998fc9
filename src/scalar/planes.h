// The arithmetic of the plane coder (docs/codecs.md). It defines the result:
// vector and GPU code must give the same bits.

#ifndef NDWIRE_SRC_SCALAR_PLANES_H_
#define NDWIRE_SRC_SCALAR_PLANES_H_

#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>

#include "src/scalar/host_device.h"

namespace ndwire {

// Blocks are coded apart. One fits the first-level cache, or a GPU's shared
// memory.
inline constexpr size_t kBlockValues = 16384;

// The bytes of the widest value.
inline constexpr int kMaxWidth = 8;

// Lines a value's bits up with its bytes, so that the few bits worth coding
// share one. Each byte of the result goes to its own plane.
struct Alignment {
  // Bytes in a value: 1, 2, 4 or 8.
  int width = 1;
  int rotation = 0;
  uint64_t bias = 0;
  // The top bit changes places with the one this far below it.
  int sign_drop = 0;

  template <std::unsigned_integral T>
  NDWIRE_HOST_DEVICE constexpr T Apply(T value) const {
    return std::rotl(SwapSign(static_cast<T>(value - bias)), rotation);
  }
  template <std::unsigned_integral T>
  NDWIRE_HOST_DEVICE constexpr T Undo(T aligned) const {
    return static_cast<T>(SwapSign(std::rotr(aligned, rotation)) + bias);
  }
  template <std::unsigned_integral T>
  NDWIRE_HOST_DEVICE constexpr T SwapSign(T value) const {
    const T differ = (value ^ value << sign_drop) & T{1} << (8 * sizeof(T) - 1);
    return static_cast<T>(value ^ differ ^ differ >> sign_drop);
  }
};

// `bits` adjacent bits of a byte from bit `shift` up, wrapping around its top.
struct Field {
  int bits = 0;
  int shift = 0;

  NDWIRE_HOST_DEVICE constexpr bool wraps() const { return shift + bits > 8; }
  NDWIRE_HOST_DEVICE constexpr uint8_t Place(uint8_t digit) const {
    return std::rotl(digit, shift);
  }
  NDWIRE_HOST_DEVICE constexpr uint8_t mask() const {
    return Place(static_cast<uint8_t>((1 << bits) - 1));
  }
  NDWIRE_HOST_DEVICE constexpr uint8_t Take(uint8_t byte) const {
    return std::rotr(static_cast<uint8_t>(byte & mask()), shift);
  }
};

// Digits of 1 to 7 bits are packed back to back, lowest bit first.
NDWIRE_HOST_DEVICE constexpr size_t PackedSize(size_t count, int bits) {
  return (count * bits + 7) / 8;
}

NDWIRE_HOST_DEVICE constexpr uint8_t ReadDigit(const uint8_t* packed,
                                               size_t index, int bits) {
  const size_t first = index * bits;
  const unsigned pair = packed[first / 8] | packed[(first + bits - 1) / 8] << 8;
  return static_cast<uint8_t>(pair >> first % 8 & ((1U << bits) - 1));
}

// Digits must be written in order. This may zero the byte after the last.
NDWIRE_HOST_DEVICE constexpr void WriteDigit(uint8_t digit, uint8_t* packed,
                                             size_t index, int bits) {
  const size_t first = index * bits;
  const unsigned pair = (index == 0 ? 0 : packed[first / 8]) | digit
                                                                   << first % 8;
  packed[first / 8] = static_cast<uint8_t>(pair);
  packed[first / 8 + 1] = static_cast<uint8_t>(pair >> 8);
}

// One level of a prefix code. It holds a digit for each value that reaches it.
struct Level {
  int bits = 0;
  // Nodes below this number are symbols; the others go on to the next level.
  int leaves = 0;
};

// The node that `digit` leads to from `parent`, a node of the level `above`.
NDWIRE_HOST_DEVICE constexpr uint8_t ChildNode(uint8_t parent, Level above,
                                               Level level, uint8_t digit) {
  return static_cast<uint8_t>((parent - above.leaves) << level.bits | digit);
}

// A leaf's symbol, or else the next of those that deeper levels have found.
NDWIRE_HOST_DEVICE constexpr uint8_t SymbolOf(uint8_t node,
                                              const uint8_t* symbols,
                                              int leaves,
                                              const uint8_t*& deeper) {
  const bool went_on = node >= leaves;
  const uint8_t symbol = *(went_on ? deeper : symbols + node);
  deeper += went_on ? 1 : 0;
  return symbol;
}

}  // namespace ndwire

#endif  // NDWIRE_SRC_SCALAR_PLANES_H_
