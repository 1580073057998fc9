// tests/python/test_ops_cast.py compares the values with ml_dtypes'.

#include "src/simd/cast.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <random>
#include <span>
#include <vector>

#include "tests/support/simd_paths.h"

namespace ndwire::simd {
namespace {

using enum DType;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Repeats the value, so that vectors and the tail after them both see it.
template <typename To, typename From>
To CastOne(From value, DType to = DTypeOf<To>(), DType from = DTypeOf<From>()) {
  const std::vector<From> values(67, value);
  std::vector<To> results(values.size());
  Cast(from, reinterpret_cast<const std::byte*>(values.data()), to,
       reinterpret_cast<std::byte*>(results.data()), values.size(),
       Stores::kCached);
  EXPECT_TRUE(std::ranges::equal(std::as_bytes(std::span(results).first(1)),
                                 std::as_bytes(std::span(results).last(1))));
  return results[0];
}

template <typename To, typename From>
void ExpectSaturation() {
  using Limits = std::numeric_limits<To>;
  const From end = std::ldexp(From{1}, Limits::digits);
  const From below = std::nextafter(end, From{0});
  EXPECT_EQ(CastOne<To>(From{NAN}), 0);
  EXPECT_EQ(CastOne<To>(From{-0.9F}), 0);
  EXPECT_EQ(CastOne<To>(From{2.9F}), 2);
  EXPECT_EQ(CastOne<To>(below), static_cast<To>(below));
  EXPECT_EQ(CastOne<To>(end), Limits::max());
  EXPECT_EQ(CastOne<To>(From{INFINITY}), Limits::max());
  EXPECT_EQ(CastOne<To>(-2 * end), Limits::min());
  EXPECT_EQ(CastOne<To>(From{-INFINITY}), Limits::min());
}

template <typename... To>
void ExpectSaturations() {
  (..., (ExpectSaturation<To, float>(), ExpectSaturation<To, double>()));
}

TEST(CastTest, FloatToIntegerTruncatesAndSaturates) {
  OnEveryPath([] {
    ExpectSaturations<int8_t, uint16_t, int32_t, uint32_t, int64_t, uint64_t>();
    EXPECT_EQ(CastOne<uint8_t>(100.0, kInt4), 7);
    EXPECT_EQ(CastOne<uint8_t>(-kInfinity, kInt4), 8);
    EXPECT_EQ(CastOne<uint8_t>(100.0, kUint2), 3);
  });
}

TEST(CastTest, IntegersWrap) {
  OnEveryPath([] {
    EXPECT_EQ(CastOne<int8_t>(200), -56);
    EXPECT_EQ(CastOne<uint64_t>(int8_t{-1}), UINT64_MAX);
    EXPECT_EQ(CastOne<uint8_t>(-1, kInt4), 15);
    EXPECT_EQ(CastOne<int32_t>(uint8_t{15}, kInt32, kInt4), -1);
    EXPECT_EQ(CastOne<uint8_t>(256, kBool), 1);
    EXPECT_EQ(CastOne<float>(uint8_t{2}, kFloat32, kBool), 1);
  });
}

// Checks the neighbours of every point halfway between two codes.
template <typename Code>
void ExpectNearestEven(DType dtype, int bias, int largest) {
  SCOPED_TRACE(DTypeName(dtype));
  const int mantissa = Info(dtype).mantissa_bits;
  const auto value = [&](int code) {
    const int exponent = code >> mantissa;
    const int fraction = code & ((1 << mantissa) - 1);
    return std::ldexp(fraction + (exponent > 0 ? 1 << mantissa : 0),
                      std::max(exponent, 1) - bias - mantissa);
  };
  std::vector<double> values;
  std::vector<Code> expected;
  for (int code = 0; code < largest; ++code) {
    const double middle = (value(code) + value(code + 1)) / 2;
    values.insert(values.end(), {value(code), std::nextafter(middle, 0), middle,
                                 std::nextafter(middle, kInfinity)});
    for (const int near : {code, code, code + code % 2, code + 1}) {
      expected.push_back(static_cast<Code>(near));
    }
  }
  std::vector<Code> codes(values.size());
  std::vector<double> decoded(values.size());
  auto* const code_bytes = reinterpret_cast<std::byte*>(codes.data());
  Cast(kFloat64, reinterpret_cast<std::byte*>(values.data()), dtype, code_bytes,
       values.size(), Stores::kCached);
  Cast(dtype, code_bytes, kFloat64,
       reinterpret_cast<std::byte*>(decoded.data()), values.size(),
       Stores::kCached);
  for (size_t i = 0; i < values.size(); ++i) {
    ASSERT_EQ(codes[i], expected[i]) << values[i];
    ASSERT_EQ(decoded[i], value(expected[i]));
  }
}

TEST(CastTest, NarrowFloatsRoundOnceToNearestEven) {
  OnEveryPath([] {
    ExpectNearestEven<uint16_t>(kFloat16, 15, 0x7BFF);
    ExpectNearestEven<uint16_t>(kBfloat16, 127, 0x7F7F);
    ExpectNearestEven<uint8_t>(kFloat8E3m4, 3, 0x6F);
    ExpectNearestEven<uint8_t>(kFloat8E4m3, 7, 0x77);
    ExpectNearestEven<uint8_t>(kFloat8E4m3fn, 7, 0x7E);
    ExpectNearestEven<uint8_t>(kFloat8E4m3fnuz, 8, 0x7F);
    ExpectNearestEven<uint8_t>(kFloat8E4m3b11fnuz, 11, 0x7F);
    ExpectNearestEven<uint8_t>(kFloat8E5m2, 15, 0x7B);
    ExpectNearestEven<uint8_t>(kFloat8E5m2fnuz, 16, 0x7F);
    ExpectNearestEven<uint8_t>(kFloat6E2m3fn, 1, 0x1F);
    ExpectNearestEven<uint8_t>(kFloat6E3m2fn, 3, 0x1F);
    ExpectNearestEven<uint8_t>(kFloat4E2m1fn, 1, 0x7);
    // One more than a tie, which the nearest double would lose.
    const int64_t tie = int64_t{0x101} << 52;
    EXPECT_EQ(CastOne<uint16_t>(tie, kBfloat16), 0x5D80);
    EXPECT_EQ(CastOne<uint16_t>(tie + 1, kBfloat16), 0x5D81);
    EXPECT_EQ(CastOne<uint16_t>(-tie - 1, kBfloat16), 0xDD81);
  });
}

TEST(CastTest, EveryPairGivesTheSameBitsOnEveryPathAndWithEitherStore) {
  constexpr size_t kCount = 2203;
  std::mt19937 random(1);
  std::vector<std::byte> input(1 + kCount * 16);
  for (std::byte& byte : input) {
    // Many bytes of all zeros or ones make subnormals, infinities and NaN.
    constexpr uint8_t kEdges[] = {0, 0, 0x7F, 0x80, 0xFF};
    byte =
        static_cast<std::byte>(random() % 2 ? kEdges[random() % 5] : random());
  }
  for (const DTypeInfo& from : kDTypes) {
    for (const DTypeInfo& to : kDTypes) {
      if (!IsNumeric(from.dtype) || !IsNumeric(to.dtype)) continue;
      std::vector<std::byte> first;
      OnEveryPath([&] {
        for (const Stores stores : {Stores::kCached, Stores::kStreaming}) {
          std::vector<std::byte> output(1 + kCount * to.size);
          Cast(from.dtype, &input[1], to.dtype, &output[1], kCount, stores);
          if (first.empty()) first = output;
          ASSERT_TRUE(output == first) << from.name << " to " << to.name;
        }
      });
    }
  }
}

}  // namespace
}  // namespace ndwire::simd
