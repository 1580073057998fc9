#include "src/codec/delta.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <functional>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "ndwire/buffer.h"
#include "src/codec/delta_parts.h"
#include "src/scalar/little_endian.h"
#include "src/simd/cells.h"
#include "src/simd/checksum.h"
#include "tests/codec/reference_delta.h"
#include "tests/codec/samples.h"
#include "tests/support/simd_paths.h"
#include "tests/support/status_matchers.h"

namespace ndwire {
namespace {

using Pair = std::pair<uint64_t, uint64_t>;

// Nearly normal, and the same with every standard library.
float Noise(Random& random, float deviation) {
  int sum = -6 * 65535;
  for (int i = 0; i < 12; ++i) sum += static_cast<int>(random() & 0xFFFF);
  return static_cast<float>(sum) / 65536 * deviation;
}

uint64_t Bits(float value) { return std::bit_cast<uint32_t>(value); }

// A float32 weight before and after training, less `cut` low bits.
Pair Tuned(Random& random, float move, int cut = 0) {
  const float old = Noise(random, 0.04F);
  return {Bits(old) >> cut, Bits(old + Noise(random, move)) >> cut};
}

Pair Stepped(Random& random, int one_in) {
  const uint64_t old = Bits(Noise(random, 0.04F)) >> 16;
  constexpr uint64_t kSteps[] = {1, 2, 0xFFFF, 0xFFFE};
  if (random() % one_in != 0) return {old, old};
  return {old, (old + kSteps[random() % 4]) & 0xFFFF};
}

struct Change {
  std::string_view name;
  DType dtype;
  // What 256 KiB of it should get: the form byte, and the most bits a value.
  int form;
  double bits;
  std::function<Pair(size_t index, Random& random)> pair;
};

const std::vector<Change>& Changes() {
  using enum DType;
  static const std::vector<Change> changes = {
      {"unchanged", kInt64, 0x00, 0.003,
       [](size_t i, Random&) { return Pair(i, i); }},
      // The entropy is 0.101.
      {"1% by steps", kBfloat16, 0x23, 0.11,
       [](size_t, Random& r) { return Stepped(r, 100); }},
      {"20% by steps", kBfloat16, 0x22, 1.17,
       [](size_t, Random& r) { return Stepped(r, 5); }},
      {"tuned float32", kFloat32, 0x21, 22.4,
       [](size_t, Random& r) { return Tuned(r, 0.002F); }},
      {"tuned bfloat16", kBfloat16, 0x21, 6.4,
       [](size_t, Random& r) { return Tuned(r, 0.002F, 16); }},
      {"tuned bfloat16 as float32", kFloat32, 0x22, 6.4,
       [](size_t, Random& r) {
         const auto [old, value] = Tuned(r, 0.002F, 16);
         return Pair(old << 16, value << 16);
       }},
      {"a third of the rows", kFloat32, 0x22, 7.7,
       [](size_t i, Random& r) {
         return Tuned(r, i / kSampleRow % 3 == 0 ? 0.002F : 0);
       }},
      {"pruned", kFloat32, 0x02, 1.01,
       [](size_t, Random& r) {
         const uint64_t old = Tuned(r, 0).first;
         return Pair(old, r() % 2 * old);
       }},
      {"moved in proportion", kFloat32, 0x11, 12.1,
       [](size_t, Random& r) {
         const uint64_t old = 0x10000000 + r() % 0x30000000;
         return Pair(old, old + r() % 4096 - 2048);
       }},
      {"counters", kUint64, 0x11, 3.1,
       [](size_t, Random& r) {
         const uint64_t old = r();
         return Pair(old, old + 1 + r() % 8);
       }},
      {"a few bytes", kUint8, 0x13, 0.12,
       [](size_t, Random& r) {
         const uint64_t old = r() % 256;
         return Pair(old, (old + (r() % 100 == 0 ? 1 : 0)) % 256);
       }},
      {"unrelated", kFloat16, 0x01, 16.01,
       [](size_t, Random& r) {
         const uint64_t bits = r();
         return Pair(bits & 0xFFFF, bits >> 48);
       }},
  };
  return changes;
}

struct Case {
  Case(const Change& change, size_t count)
      : dtype(change.dtype), width(ValueWidth(dtype)) {
    Random random(count);
    for (size_t i = 0; i < count; ++i) {
      const auto [before, after] = change.pair(i, random);
      old.push_back(before);
      numbers.push_back(after);
    }
    base = InHostOrder(old);
    values = InHostOrder(numbers);
  }

  ByteVector InHostOrder(const Numbers& given) const {
    ByteVector bytes = LittleEndianBytes(given, width);
    for (size_t i = 0;
         std::endian::native == std::endian::big && i < bytes.size();
         i += width) {
      std::ranges::reverse(std::span(bytes).subspan(i, width));
    }
    return bytes;
  }

  // Every buffer has its exact size, so that AddressSanitizer sees any overrun.
  ByteVector Encode(uint8_t stale = 0) const {
    ByteVector out(DeltaBound(values.size()), std::byte{stale});
    const auto size =
        EncodeDelta({dtype, kSampleRow}, false, base, values, out);
    EXPECT_TRUE(IsOk(size));
    return {out.data(), out.data() + size.value_or(0)};
  }

  std::optional<ByteVector> Decode(const ByteVector& coded) const {
    ByteVector out(values.size());
    const bool ok = DecodeDelta(dtype, coded, base, out, Stores::kCached).ok();
    EXPECT_EQ(DecodeDelta(dtype, coded, base, {}, Stores::kCached).ok(), ok);
    return ok ? std::optional(out) : std::nullopt;
  }

  std::optional<Numbers> Reference(const ByteVector& coded) const {
    return ReferenceDecodeDelta(
        coded, width, width == 8 ? 0 : Info(dtype).mantissa_bits, old);
  }

  DType dtype;
  int width;
  Numbers old;
  Numbers numbers;
  ByteVector base;
  ByteVector values;
};

TEST(DeltaTest, ChoosesTheFormThatSuitsTheChange) {
  for (const Change& change : Changes()) {
    SCOPED_TRACE(change.name);
    const Case given(change, (256 << 10) / ValueWidth(change.dtype));
    const ByteVector coded = given.Encode();
    EXPECT_EQ(static_cast<int>(coded[8]), change.form);
    EXPECT_LE(8.0 * coded.size() / given.old.size(), change.bits);
    EXPECT_TRUE(given.Reference(coded) == given.numbers);
    EXPECT_TRUE(given.Decode(coded) == given.values);
  }
}

TEST(DeltaTest, EveryPathWritesTheSameBytesAndReadsThemAnywhere) {
  for (const Change& change : Changes()) {
    for (const size_t count : {1, 15, 64, 333, 4097, 20001}) {
      SCOPED_TRACE(testing::Message() << change.name << " x " << count);
      const Case given(change, count);
      const size_t size = given.values.size();
      const ByteVector coded = given.Encode();
      EXPECT_LE(coded.size(), size + 10);
      EXPECT_TRUE(given.Reference(coded) == given.numbers);
      const Buffer room = *Buffer::Allocate(size + 256);
      OnEveryPath([&] {
        EXPECT_TRUE(given.Encode(0xFF) == coded);
        ByteVector in_place = given.base;
        ASSERT_TRUE(IsOk(DecodeDelta(given.dtype, coded, in_place, in_place,
                                     Stores::kStreaming)));
        EXPECT_TRUE(in_place == given.values);
        for (const size_t offset : {64, 67}) {
          std::ranges::fill(room, std::byte{0x5A});
          ByteVector expected(room.begin(), room.end());
          std::ranges::copy(given.values, &expected[offset]);
          ASSERT_TRUE(IsOk(DecodeDelta(given.dtype, coded, given.base,
                                       room.span().subspan(offset, size),
                                       Stores::kStreaming)));
          EXPECT_TRUE(std::ranges::equal(room, expected));
        }
      });
    }
  }
}

TEST(DeltaTest, NamesEveryBitOfTheBase) {
  Case given(Changes()[1], 100);
  const ByteVector coded = given.Encode();
  EXPECT_TRUE(*IsBaseOf(coded, given.dtype, given.base));
  for (size_t bit = 0; bit < 8 * given.base.size(); ++bit) {
    ByteVector other = given.base;
    other[bit / 8] ^= std::byte{1} << bit % 8;
    EXPECT_FALSE(*IsBaseOf(coded, given.dtype, other)) << bit;
  }
}

TEST(DeltaTest, HashesTheBaseInPiecesWhateverTheForm) {
  for (const Change& change : Changes()) {
    const Case given(change, 100000 / ValueWidth(change.dtype));
    const ByteVector base = LittleEndianBytes(given.old, given.width);
    const std::span bytes(base);
    EXPECT_EQ(LoadLittle<uint64_t>(given.Encode().data()),
              simd::Checksum(bytes.subspan(65536),
                             simd::Checksum(bytes.first(65536), 0)))
        << change.name;
  }
}

// Zeros, subnormals, infinities and NaNs are bit patterns like any other.
TEST(DeltaTest, CellsOfEveryWidthHoldEveryFloat) {
  constexpr size_t kCount = 1003;
  Random random(1);
  for (const DType dtype :
       {DType::kFloat16, DType::kBfloat16, DType::kFloat32}) {
    const Cells plain = delta::CellsOf(dtype).value_or(Cells());
    for (uint32_t exponent = 1; exponent <= delta::HighestExponent(plain);
         ++exponent) {
      Cells cells = delta::WithDeadBits(
          plain, exponent % 3 == 0 ? random() % (plain.mantissa_bits + 1) : 0);
      cells.exponent = exponent;
      SCOPED_TRACE(testing::Message() << DTypeName(dtype) << " " << exponent);
      Numbers old(kCount);
      Numbers numbers(kCount);
      for (size_t i = 0; i < kCount; ++i) {
        const uint64_t bits = random();
        old[i] = i % 8 == 0 ? bits >> (33 + bits % 31) : bits;
        const uint64_t moved = old[i] ^ random() >> (32 + i % 32) ^
                               (i % 5 == 0 ? 1U << plain.magnitude_bits : 0);
        numbers[i] = moved >> cells.dead_bits << cells.dead_bits;
      }
      const ByteVector base = LittleEndianBytes(old, cells.width);
      const ByteVector values = LittleEndianBytes(numbers, cells.width);
      std::vector<uint8_t> first;
      OnEveryPath([&] {
        std::vector<uint8_t> coded(kCount + values.size() + 64);
        const BitStacks stacks =
            simd::EncodeCells(cells, base.data(), values.data(), kCount,
                              coded.data(), &coded[kCount]);
        ByteVector out(values.size());
        EXPECT_TRUE(simd::DecodeCells(cells, base.data(), coded.data(), kCount,
                                      stacks, &coded[kCount], out.data(),
                                      Stores::kCached));
        EXPECT_TRUE(out == values);
        coded.resize(kCount + 4 * stacks.words);
        if (first.empty()) first = coded;
        EXPECT_TRUE(coded == first);
      });
    }
  }
}

TEST(DeltaTest, RefusesEveryCutAndAgreesWithTheReferenceOnDamage) {
  Random random(2);
  for (const Change& change : Changes()) {
    SCOPED_TRACE(change.name);
    const Case given(change, 700);
    const ByteVector coded = given.Encode();
    for (size_t size = 0; size < std::min<size_t>(coded.size(), 200); ++size) {
      const ByteVector cut(coded.data(), coded.data() + size);
      EXPECT_NE(given.Decode(cut), given.values) << size;
    }
    for (int trial = 0; trial < 60; ++trial) {
      ByteVector damaged = coded;
      const size_t reach = std::min<size_t>(coded.size(), 32 << trial % 2 * 9);
      damaged[random() % reach] ^= std::byte{1} << random() % 8;
      const std::optional<ByteVector> found = given.Decode(damaged);
      OnEveryPath(
          [&] { EXPECT_TRUE(given.Decode(damaged) == found) << trial; });
      EXPECT_TRUE(found || !given.Reference(damaged)) << trial;
    }
  }
}

TEST(DeltaTest, DecodesTheExampleOfTheDocs) {
  const Case given(
      {.dtype = DType::kBfloat16,
       .pair =
           [](size_t i, Random&) {
             return Pair(0x3F80, i == 2 ? 0x3F81 : i == 6 ? 0x3F7E : 0x3F80);
           }},
      8);
  const ByteVector coded = LittleEndianBytes(
      {0, 0, 0, 0, 0, 0, 0, 0, 0x23, 2, 0, 0, 0, 9, 0, 0, 0, 0,
       2, 0, 0, 0, 3, 0, 0, 0, 0,    1, 0, 0, 0, 0, 0, 2, 3},
      1);
  EXPECT_TRUE(given.Decode(coded) == given.values);
  EXPECT_TRUE(given.Reference(coded) == given.numbers);
}

}  // namespace
}  // namespace ndwire
