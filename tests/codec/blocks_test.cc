#include "src/codec/blocks.h"

#include <gtest/gtest.h>

#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <random>
#include <vector>

#include "ndwire/buffer.h"
#include "ndwire/quantized.h"
#include "src/codec/cursor.h"
#include "src/scalar/dequantize.h"
#include "src/simd/cast.h"
#include "tests/support/simd_paths.h"
#include "tests/support/status_matchers.h"

namespace ndwire {
namespace {

using Bytes = std::vector<std::byte>;
using Code = absl::StatusCode;

Bytes Cast(DType from, std::span<const std::byte> values, DType to) {
  const size_t count = values.size() / DTypeSize(from);
  Bytes out(count * DTypeSize(to));
  simd::Cast(from, values.data(), to, out.data(), count, Stores::kCached);
  return out;
}

std::vector<double> AsDoubles(DType dtype, std::span<const std::byte> values) {
  const Bytes bytes = Cast(dtype, values, DType::kFloat64);
  std::vector<double> doubles(bytes.size() / sizeof(double));
  std::memcpy(doubles.data(), bytes.data(), bytes.size());
  return doubles;
}

// Coarse, so that many values tie, and with a run of zeros.
Bytes Values(DType dtype, size_t count) {
  std::mt19937 random(count);
  std::vector<double> values(count);
  for (size_t i = 0; i < count; ++i) {
    const double value = (static_cast<int>(random() % 201) - 100) / 64.0;
    values[i] =
        i / 128 == 1 ? 0 : std::ldexp(value, -static_cast<int>(i / 96 % 9));
  }
  return Cast(DType::kFloat64, std::as_bytes(std::span(values)), dtype);
}

TEST(BlocksTest, KernelsDecodeAnyBytesAsTheScalarDefinition) {
  std::mt19937 random(1);
  for (const BlockFormatInfo& info : kBlockFormats) {
    for (const size_t row : {256, 2304, 1, 33, 2065}) {
      if (!info.readable() || (!info.writable() && row % 256 != 0)) continue;
      SCOPED_TRACE(testing::Message() << info.name << ", rows of " << row);
      const size_t count = 3 * row;
      Bytes coded(info.chunk_bytes(count, row));
      for (std::byte& byte : coded) byte = static_cast<std::byte>(random());
      std::vector<float> expected(count);
      blocks::VisitFormat(info.format, [&]<typename F>(F) {
        for (size_t i = 0; i < count; ++i) {
          expected[i] =
              blocks::DequantizeAt<F>(AsOctets(std::span(coded)).data(),
                                      info.row_bytes(row), i / row, i % row);
        }
      });
      const Buffer room = *Buffer::Allocate(4 * count + 1);
      OnEveryPath([&] {
        for (const int variant : {0, 1, 2, 3}) {
          const auto out = room.span().subspan(variant % 2, 4 * count);
          ASSERT_TRUE(IsOk(DecodeBlocks(
              info.format, {DType::kFloat32, row}, coded, out,
              variant < 2 ? Stores::kCached : Stores::kStreaming)));
          for (size_t i = 0; i < count; ++i) {
            float found = 0;
            std::memcpy(&found, &out[4 * i], 4);
            ASSERT_TRUE(std::isnan(expected[i])
                            ? std::isnan(found)
                            : std::bit_cast<uint32_t>(found) ==
                                  std::bit_cast<uint32_t>(expected[i]))
                << "value " << i << " is " << found << ", not " << expected[i];
          }
        }
      });
      coded.pop_back();
      EXPECT_TRUE(
          HasStatus(DecodeBlocks(info.format, {DType::kFloat32, row}, coded,
                                 room.span().first(4 * count), Stores::kCached),
                    Code::kDataLoss));
    }
  }
}

void CheckEncoding(const Codec& codec, DType dtype, size_t rows, size_t row) {
  const Bytes values = Values(dtype, rows * row);
  const ChunkType type = {dtype, row};
  Bytes first;
  ErrorSums errors;
  OnEveryPath([&] {
    Bytes coded(LossyBound(codec, type, values.size()));
    const absl::StatusOr<LossyChunk> chunk =
        EncodeLossy(codec, type, {}, values, coded);
    ASSERT_TRUE(IsOk(chunk));
    ASSERT_EQ(chunk->size, coded.size());
    if (first.empty()) {
      first = coded;
      errors = chunk->errors;
    }
    EXPECT_TRUE(coded == first);
    EXPECT_EQ(chunk->errors.max, errors.max);
    EXPECT_EQ(chunk->errors.squares, errors.squares);
  });

  Bytes decoded(values.size());
  ASSERT_TRUE(IsOk(DecodeChunk(codec, type, first, decoded, Stores::kCached)));
  const std::vector<double> before = AsDoubles(dtype, values);
  const std::vector<double> after = AsDoubles(dtype, decoded);
  ErrorSums expected;
  for (size_t i = 0; i < before.size(); ++i) {
    const double error = std::abs(before[i] - after[i]);
    expected.max = std::max(expected.max, error);
    expected.squares += error * error;
  }
  EXPECT_LT(expected.max, 0.3);
  EXPECT_NEAR(errors.max, expected.max, 1e-6 * expected.max);
  EXPECT_NEAR(errors.squares, expected.squares, 1e-5 * expected.squares);
}

TEST(BlocksTest, EveryPathWritesTheSameBytesAndTheTrueErrors) {
  for (const BlockFormatInfo& info : kBlockFormats) {
    if (!info.writable()) continue;
    for (const DType dtype : {DType::kFloat16, DType::kBfloat16,
                              DType::kFloat32, DType::kFloat64}) {
      for (const size_t row : {1, 17, 33, 257, 576, 4099}) {
        SCOPED_TRACE(testing::Message()
                     << info.name << " of " << DTypeName(dtype) << ", rows of "
                     << row);
        const bool one_row = info.scope == BlockFormatInfo::Scope::kTensor;
        CheckEncoding(Codec::Blocks(info.format), dtype,
                      one_row ? 1 : 1 + 5000 / row, row);
      }
    }
  }
}

TEST(MinMax8Test, GivesTheBytesOfLibnd4j) {
  static_assert(MinMax8Size(10) == 18 && MinMax8Size(1) == 9);
  const std::array<float, 10> values = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10};
  std::array<uint8_t, MinMax8Size(10)> buffer = {};
  ASSERT_TRUE(
      IsOk(EncodeMinMax8(values, std::as_writable_bytes(std::span(buffer)))));
  // The floats 1 and 10, then the codes.
  EXPECT_EQ(buffer,
            (std::array<uint8_t, 18>{0, 0, 0x80, 0x3F, 0, 0, 0x20, 0x41, 13, 25,
                                     38, 51, 64, 76, 89, 102, 114, 127}));
  std::array<float, 10> back = {};
  ASSERT_TRUE(IsOk(DecodeMinMax8(std::as_bytes(std::span(buffer)), back)));
  for (size_t i = 0; i < back.size(); ++i)
    EXPECT_NEAR(back[i], values[i], 0.04);
}

TEST(MinMax8Test, HasNoneOfItsFaults) {
  Bytes buffer(MinMax8Size(2));
  for (const std::array<double, 2> values :
       {std::array{0.0, 0.0}, {-5.0, -5.0}, {-127.0, 0.0}}) {
    std::array<double, 2> back = {1, 1};
    ASSERT_TRUE(IsOk(EncodeMinMax8(values, buffer)));
    ASSERT_TRUE(IsOk(DecodeMinMax8(buffer, back)));
    EXPECT_EQ(back, values);
  }
  using Limits = std::numeric_limits<double>;
  for (const double bad : {Limits::quiet_NaN(), -Limits::infinity(), 1e39}) {
    EXPECT_TRUE(HasStatus(EncodeMinMax8(std::array{1.0, bad}, buffer),
                          Code::kInvalidArgument, "at index 1"));
  }
  std::array<float, 3> three = {};
  EXPECT_TRUE(HasStatus(EncodeMinMax8(three, buffer), Code::kInvalidArgument,
                        "need 11"));
  EXPECT_TRUE(
      HasStatus(DecodeMinMax8(buffer, three), Code::kDataLoss, "need 11"));
  buffer.resize(MinMax8Size(0));
  EXPECT_TRUE(IsOk(EncodeMinMax8(std::span<const float>(), buffer)));
  EXPECT_TRUE(IsOk(DecodeMinMax8(buffer, std::span<float>())));
}

}  // namespace
}  // namespace ndwire
