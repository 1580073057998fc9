#include "src/codec/lossless.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <initializer_list>
#include <optional>

#include "ndwire/buffer.h"
#include "tests/codec/reference_decoder.h"
#include "tests/codec/samples.h"
#include "tests/support/simd_paths.h"
#include "tests/support/status_matchers.h"

namespace ndwire {
namespace {

// Every buffer has its exact size, so that AddressSanitizer sees any overrun.
ByteVector Encode(DType dtype, bool fast, const ByteVector& values,
                  uint8_t stale = 0) {
  ByteVector out(LosslessBound(values.size()), std::byte{stale});
  const auto size =
      EncodeLossless({dtype, kSampleRow}, EffortFor(dtype, fast), values, out);
  EXPECT_TRUE(IsOk(size));
  return {out.data(), out.data() + size.value_or(0)};
}

absl::StatusOr<ByteVector> Decode(DType dtype, const ByteVector& coded,
                                  size_t size) {
  ByteVector values(size);
  absl::Status status = DecodeLossless(dtype, coded, values, Stores::kCached);
  if (!status.ok()) return status;
  return values;
}

ByteVector Of(std::initializer_list<uint8_t> bytes) {
  return LittleEndianBytes(Numbers(bytes.begin(), bytes.end()), 1);
}

TEST(LosslessTest, ChoosesTheMethodThatSuitsTheData) {
  for (const Kind& kind : Kinds()) {
    SCOPED_TRACE(kind.name);
    const int width = ValueWidth(kind.dtype);
    const Numbers numbers = kind.Make((1 << 20) / width);
    const ByteVector values = LittleEndianBytes(numbers, width);
    const ByteVector coded = Encode(kind.dtype, false, values);
    EXPECT_EQ(static_cast<int>(coded[0]), static_cast<int>(kind.method));
    EXPECT_LE(8.0 * coded.size() / numbers.size(), kind.bits);
    EXPECT_TRUE(ReferenceDecode(coded, width, numbers.size()) == numbers);
    EXPECT_TRUE(
        Decode(kind.dtype, coded, values.size()).value_or(ByteVector()) ==
        values);
    const double fast = Encode(kind.dtype, true, values).size();
    EXPECT_LE(fast, coded.size() + (width == 1 ? 0.025 : 0.01) * values.size());
  }
}

TEST(LosslessTest, EveryPathWritesTheSameBytesAndReadsThemBack) {
  for (const Kind& kind : Kinds()) {
    for (const size_t count : {1, 31, 64, 333, 4097, 16384, 16385, 40001}) {
      SCOPED_TRACE(testing::Message() << kind.name << " x " << count);
      const int width = ValueWidth(kind.dtype);
      const ByteVector values = LittleEndianBytes(kind.Make(count), width);
      for (const bool fast : {false, true}) {
        const ByteVector coded = Encode(kind.dtype, fast, values);
        EXPECT_LE(coded.size(), values.size() + 1);
        OnEveryPath([&] {
          EXPECT_TRUE(Encode(kind.dtype, fast, values, 0xFF) == coded);
          EXPECT_TRUE(
              Decode(kind.dtype, coded, values.size()).value_or(ByteVector()) ==
              values);
        });
      }
    }
  }
}

TEST(LosslessTest, StreamsToAnyAlignmentAndNoFurther) {
  for (const Kind& kind : Kinds()) {
    const ByteVector values =
        LittleEndianBytes(kind.Make(17001), ValueWidth(kind.dtype));
    const ByteVector coded = Encode(kind.dtype, false, values);
    const Buffer room = *Buffer::Allocate(values.size() + 256);
    for (const size_t offset : {64, 80, 67}) {
      SCOPED_TRACE(testing::Message() << kind.name << " at " << offset);
      ByteVector expected(room.size(), std::byte{0x5A});
      std::ranges::copy(values, &expected[offset]);
      OnEveryPath([&] {
        std::ranges::fill(room, std::byte{0x5A});
        ASSERT_TRUE(IsOk(DecodeLossless(
            kind.dtype, coded, room.span().subspan(offset, values.size()),
            Stores::kStreaming)));
        EXPECT_TRUE(std::ranges::equal(room, expected));
      });
    }
  }
}

TEST(LosslessTest, ReplansWhenTheSampleMisleads) {
  // Whole lines of another scale, too few for a small sample to be sure to
  // meet.
  for (size_t first = 0; first < 64; first += 8) {
    Numbers numbers = Kinds()[0].Make(65536);
    for (size_t i = 0; i < numbers.size(); ++i) {
      if (i / 32 % 64 == first) numbers[i] -= 40 << 7;
    }
    const ByteVector coded =
        Encode(DType::kBfloat16, false, LittleEndianBytes(numbers, 2));
    EXPECT_LE(8.0 * coded.size() / numbers.size(), 10.8) << first;
  }
}

// Checksums keep damage from the decoder, but a forged file has good ones.
TEST(LosslessTest, AgreesWithTheReferenceOnDamagedChunks) {
  Random random(1);
  for (const Kind& kind : Kinds()) {
    const int width = ValueWidth(kind.dtype);
    const size_t count = 1500;
    const ByteVector sound =
        Encode(kind.dtype, false, LittleEndianBytes(kind.Make(count), width));
    for (int trial = 0; trial < 150; ++trial) {
      ByteVector coded(
          sound.data(),
          sound.data() +
              (trial % 8 == 0 ? random() % sound.size() + 1 : sound.size()));
      // Mostly in the header.
      const size_t reach =
          std::min<size_t>(coded.size(), trial % 4 == 0 ? SIZE_MAX : 48);
      coded[random() % reach] ^= static_cast<std::byte>(1 << random() % 8);
      const std::optional<Numbers> expected =
          ReferenceDecode(coded, width, count);
      SCOPED_TRACE(testing::Message() << kind.name << ", trial " << trial);
      OnEveryPath([&] {
        const auto values = Decode(kind.dtype, coded, count * width);
        ASSERT_EQ(values.ok(), expected.has_value()) << values.status();
        EXPECT_TRUE(!expected ||
                    *values == LittleEndianBytes(*expected, width));
      });
    }
  }
}

TEST(LosslessTest, DecodesTheExampleOfTheSpecification) {
  const ByteVector chunk =
      Of({2, 0, 0, 0, 0x21, 1,    2,    1,    0, 0x20, 0x12, 0x02,
          0, 0, 0, 0, 0,    0x05, 0x06, 0x08, 3, 0,    0xFF});
  EXPECT_TRUE(Decode(DType::kUint8, chunk, 5).value_or(ByteVector()) ==
              Of({7, 2, 9, 255, 6}));
}

TEST(LosslessTest, TellsANewerMethodFromDamage) {
  EXPECT_TRUE(HasStatus(Decode(DType::kUint8, Of({8, 1}), 1),
                        absl::StatusCode::kUnimplemented, "newer ndwire"));
  EXPECT_TRUE(
      HasStatus(Decode(DType::kUint8, {}, 1), absl::StatusCode::kDataLoss));
  EXPECT_TRUE(IsOk(Decode(DType::kUint8, Of({7, 7, 7, 0, 9}), 1)));
  EXPECT_TRUE(HasStatus(Decode(DType::kUint8, Of({7, 7, 7, 7, 0, 9}), 1),
                        absl::StatusCode::kDataLoss, "deep"));
}

}  // namespace
}  // namespace ndwire
