// Reading ggml's block types. Each is a struct of static functions over the
// bytes of one block, whose value number 16 * group + lane is
//
//   Level(Code(block, group, lane)) * Scale(block, group) + Offset(block,
//   group)
//
// in float32, without the last term unless kHasOffset. Within a group only the
// address depends on the lane, so that a loop over lanes vectorizes. `half`
// reads a little-endian float16, for which a caller may have an instruction.

#ifndef NDWIRE_SRC_SCALAR_GGML_BLOCKS_H_
#define NDWIRE_SRC_SCALAR_GGML_BLOCKS_H_

#include <bit>
#include <cstdint>

#include "src/scalar/block_format.h"
#include "src/scalar/host_device.h"
#include "src/scalar/little_endian.h"
#include "src/scalar/narrow_float.h"

namespace ndwire::blocks {

inline constexpr int kGroup = 16;

struct LoadHalf {
  NDWIRE_HOST_DEVICE float operator()(const uint8_t* at) const {
    return DecodeFloat16(LoadLittle<uint16_t>(at));
  }
};

// The same, from the two at `at` that a caller has converted already.
struct KnownHalves {
  NDWIRE_HOST_DEVICE float operator()(const uint8_t* wanted) const {
    return wanted == at ? first : second;
  }

  const uint8_t* at;
  float first;
  float second;
};

// `width` bits of `byte`, as field number `field` from the low end.
NDWIRE_HOST_DEVICE constexpr uint8_t Bits(uint8_t byte, int field, int width) {
  return byte >> (field * width) & ((1 << width) - 1);
}

// What most formats have in common.
template <BlockFormat kWhich>
struct Block {
  static constexpr BlockFormat kFormat = kWhich;
  static constexpr int kValues = Info(kWhich).values;
  static constexpr int kBytes = Info(kWhich).bytes;
  static constexpr int kHead = Info(kWhich).head;
  // The values that share a scale.
  static constexpr int kPerScale = kValues;
  // Where its float16 scale is, if it has one. That of its offsets follows.
  static constexpr int kHalfAt = 0;
  static constexpr bool kHasOffset = false;
  // Whether a code is an index, below 16, and not itself the level.
  static constexpr bool kHasTable = false;

  NDWIRE_HOST_DEVICE static constexpr int8_t Level(int8_t code) { return code; }
  NDWIRE_HOST_DEVICE static float Scale(const uint8_t* block, int /*group*/,
                                        auto half) {
    return half(block);
  }
};

struct Q80 : Block<BlockFormat::kQ80> {
  NDWIRE_HOST_DEVICE static int8_t Code(const uint8_t* block, int group,
                                        int lane) {
    return static_cast<int8_t>(block[2 + kGroup * group + lane]);
  }
};

// Q4_0, Q4_1, Q5_0 and Q5_1.
template <BlockFormat kWhich, int kBits, bool kWithOffset>
struct Nibbles : Block<kWhich> {
  static constexpr bool kHasOffset = kWithOffset;

  NDWIRE_HOST_DEVICE static int8_t Code(const uint8_t* block, int group,
                                        int lane) {
    const uint8_t* const low = block + Block<kWhich>::kBytes - kGroup;
    uint8_t code = Bits(low[lane], group, 4);
    if constexpr (kBits == 5) {
      code |= (LoadLittle<uint32_t>(low - 4) >> kGroup * group >> lane & 1)
              << 4;
    }
    return static_cast<int8_t>(kHasOffset ? code : code - (1 << (kBits - 1)));
  }
  NDWIRE_HOST_DEVICE static float Offset(const uint8_t* block, int /*group*/,
                                         auto half) {
    return half(block + 2);
  }
};
using Q40 = Nibbles<BlockFormat::kQ40, 4, false>;
using Q41 = Nibbles<BlockFormat::kQ41, 4, true>;
using Q50 = Nibbles<BlockFormat::kQ50, 5, false>;
using Q51 = Nibbles<BlockFormat::kQ51, 5, true>;

// Codes of `width` bits, where each run of 32 bytes holds one field after
// another.
NDWIRE_HOST_DEVICE inline uint8_t Planes(const uint8_t* bytes, int width,
                                         int group, int lane) {
  const int fields = 8 / width;
  return Bits(bytes[group / 2 / fields * 32 + group % 2 * kGroup + lane],
              group / 2 % fields, width);
}

struct Q2K : Block<BlockFormat::kQ2K> {
  static constexpr int kHalfAt = 80;
  static constexpr int kPerScale = 16;
  static constexpr bool kHasOffset = true;

  NDWIRE_HOST_DEVICE static int8_t Code(const uint8_t* block, int group,
                                        int lane) {
    return static_cast<int8_t>(Planes(block + 16, 2, group, lane));
  }
  NDWIRE_HOST_DEVICE static float Scale(const uint8_t* block, int group,
                                        auto half) {
    return half(block + kHalfAt) * Bits(block[group], 0, 4);
  }
  NDWIRE_HOST_DEVICE static float Offset(const uint8_t* block, int group,
                                         auto half) {
    return -half(block + kHalfAt + 2) * Bits(block[group], 1, 4);
  }
};

struct Q3K : Block<BlockFormat::kQ3K> {
  static constexpr int kHalfAt = 108;
  static constexpr int kPerScale = 16;

  NDWIRE_HOST_DEVICE static int8_t Code(const uint8_t* block, int group,
                                        int lane) {
    return static_cast<int8_t>(Planes(block + 32, 2, group, lane) +
                               4 * Planes(block, 1, group, lane) - 4);
  }
  NDWIRE_HOST_DEVICE static float Scale(const uint8_t* block, int group,
                                        auto half) {
    return half(block + kHalfAt) *
           (Bits(block[96 + group % 8], group / 8, 4) +
            16 * Bits(block[104 + group % 4], group / 4, 2) - 32);
  }
};

// Q4_K and Q5_K.
template <BlockFormat kWhich, int kBits>
struct SixBitScales : Block<kWhich> {
  static constexpr int kPerScale = 32;
  static constexpr bool kHasOffset = true;

  NDWIRE_HOST_DEVICE static int8_t Code(const uint8_t* block, int group,
                                        int lane) {
    uint8_t code = Planes(block + Block<kWhich>::kBytes - 128, 4, group, lane);
    if constexpr (kBits == 5) code |= Planes(block + 16, 1, group, lane) << 4;
    return static_cast<int8_t>(code);
  }
  NDWIRE_HOST_DEVICE static float Scale(const uint8_t* block, int group,
                                        auto half) {
    return half(block) * Factor(block, group / 2, 0);
  }
  NDWIRE_HOST_DEVICE static float Offset(const uint8_t* block, int group,
                                         auto half) {
    return -half(block + 2) * Factor(block, group / 2, 1);
  }

 private:
  // `which` is 0 for a scale, and 1 for an offset.
  NDWIRE_HOST_DEVICE static int Factor(const uint8_t* block, int part,
                                       int which) {
    const uint8_t shared = block[4 + 4 * which + part % 4];
    if (part < 4) return shared % 64;
    return Bits(block[8 + part], which, 4) + 16 * (shared / 64);
  }
};
using Q4K = SixBitScales<BlockFormat::kQ4K, 4>;
using Q5K = SixBitScales<BlockFormat::kQ5K, 5>;

struct Q6K : Block<BlockFormat::kQ6K> {
  static constexpr int kHalfAt = 208;
  static constexpr int kPerScale = 16;

  NDWIRE_HOST_DEVICE static int8_t Code(const uint8_t* block, int group,
                                        int lane) {
    const uint8_t low = block[group / 8 * 64 + group % 4 * kGroup + lane];
    return static_cast<int8_t>(Bits(low, group / 4 % 2, 4) +
                               16 * Planes(block + 128, 2, group, lane) - 32);
  }
  NDWIRE_HOST_DEVICE static float Scale(const uint8_t* block, int group,
                                        auto half) {
    return half(block + kHalfAt) * static_cast<int8_t>(block[192 + group]);
  }
};

template <BlockFormat kWhich>
struct NonLinear : Block<kWhich> {
  static constexpr int kPerScale = 32;
  static constexpr bool kHasTable = true;

  NDWIRE_HOST_DEVICE static constexpr int8_t Level(int8_t code) {
    constexpr int8_t kLevels[] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                  1,    13,   25,  38,  53,  69,  89,  113};
    return kLevels[code];
  }
  NDWIRE_HOST_DEVICE static int8_t Code(const uint8_t* block, int group,
                                        int lane) {
    constexpr int kFirst = Block<kWhich>::kBytes - Block<kWhich>::kValues / 2;
    return static_cast<int8_t>(
        Bits(block[kFirst + group / 2 * kGroup + lane], group % 2, 4));
  }
};
using Iq4Nl = NonLinear<BlockFormat::kIq4Nl>;

struct Iq4Xs : NonLinear<BlockFormat::kIq4Xs> {
  NDWIRE_HOST_DEVICE static float Scale(const uint8_t* block, int group,
                                        auto half) {
    const int part = group / 2;
    return half(block) * (Bits(block[4 + part / 2], part % 2, 4) +
                          16 * Bits(block[2 + part / 4], part % 4, 2) - 32);
  }
};

// The levels are twice the values of float4_e2m1fn, and the scale half of what
// its byte means as a float8_e8m0fnu.
struct Mxfp4 : Block<BlockFormat::kMxfp4> {
  static constexpr bool kHasTable = true;

  NDWIRE_HOST_DEVICE static constexpr int8_t Level(int8_t code) {
    constexpr int8_t kLevels[] = {0, 1,  2,  3,  4,  6,  8,  12,
                                  0, -1, -2, -3, -4, -6, -8, -12};
    return kLevels[code];
  }
  NDWIRE_HOST_DEVICE static int8_t Code(const uint8_t* block, int group,
                                        int lane) {
    return static_cast<int8_t>(Bits(block[1 + lane], group, 4));
  }
  NDWIRE_HOST_DEVICE static float Scale(const uint8_t* block, int /*group*/,
                                        auto /*half*/) {
    const uint32_t exponent = block[0];
    return std::bit_cast<float>(exponent < 2 ? 0x200000U << exponent
                                             : (exponent - 1) << 23);
  }
};

}  // namespace ndwire::blocks

#endif  // NDWIRE_SRC_SCALAR_GGML_BLOCKS_H_
