// Making, moving and comparing tensors.

#include <cmath>
#include <cstdint>
#include <string_view>

#include "tests/ops/tensors.h"

namespace ndwire::ops {
namespace {

using enum DType;

TEST(CreateTest, Nd4jLinspaceReshapesInEitherOrder) {
  const Tensor line = *Linspace(kFloat32, 1, 25, 25);
  const Tensor c = *Reshape(line, {5, 5});
  const Tensor fortran = *Reshape(line, {5, 5}, Order::kFortran);
  EXPECT_EQ(fortran.order(), Order::kFortran);
  for (int64_t i = 0; i < 25; ++i) {
    EXPECT_EQ(c.at<float>({i / 5, i % 5}), i + 1);
    EXPECT_EQ(fortran.at<float>({i % 5, i / 5}), i + 1);
  }
}

TEST(CreateTest, RangesHaveExactEnds) {
  EXPECT_EQ(Values<double>(Linspace(kFloat64, 0, 1, 50)).back(), 1);
  EXPECT_EQ(AsDoubles(Linspace(kFloat16, 3, 9, 1)), Doubles{3});
  EXPECT_EQ(AsDoubles(Arange(kInt8, 5, -5, -4)), (Doubles{5, 1, -3}));
  EXPECT_EQ(AsDoubles(Arange(kBfloat16, 0, 1, 0.375)),
            (Doubles{0, 0.375, 0.75}));
  EXPECT_EQ(AsDoubles(Arange(kUint8, 5, 0)), Doubles{});
  EXPECT_EQ(Values<int64_t>(Arange(kInt64, INT64_MIN, INT64_MAX, INT64_MAX)),
            (std::vector<int64_t>{INT64_MIN, -1, INT64_MAX - 1}));
}

TEST(CreateTest, RefusesWhatCannotBeMade) {
  constexpr auto kExhausted = absl::StatusCode::kResourceExhausted;
  EXPECT_TRUE(IsRefused(Arange(kInt32, 0, 5, 0), "step not 0"));
  EXPECT_TRUE(IsRefused(Arange(kUint8, 0, 258), "257 does not fit uint8"));
  EXPECT_TRUE(IsRefused(Linspace(kFloat32, 0, 1, -1), "-1 values"));
  EXPECT_TRUE(IsRefused(Full(kUint4, {1}, 16), "holds 0 to 15"));
  EXPECT_TRUE(HasStatus(Arange(kInt64, INT64_MIN, INT64_MAX), kExhausted));
  EXPECT_TRUE(HasStatus(Arange(kFloat32, 0, 1, 1e-300), kExhausted));
  EXPECT_TRUE(HasStatus(Zeros(kFloat32, {INT64_MAX, 2}), kExhausted));
}

TEST(ConvertTest, CopyAndCastKeepValuesInAnyLayout) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 200; ++trial) {
    const Dims shape = RandomShape(random);
    const Tensor from = RandomView(kInt16, shape, random);
    const std::vector<int16_t> values = Values<int16_t>(from);
    const Order order = trial % 2 ? Order::kC : Order::kFortran;
    const Tensor copy = *Copy(from, order);
    ASSERT_TRUE(copy.contiguous(order));
    ASSERT_TRUE(Values<int16_t>(copy) == values) << "trial " << trial;
    const Tensor out = RandomView(kFloat64, shape, random);
    ASSERT_TRUE(IsOk(Cast(from, kFloat64, {.out = &out})));
    ASSERT_TRUE(std::ranges::equal(Values<double>(out), values)) << trial;
  }
}

TEST(ConvertTest, WorksInPlace) {
  const Tensor square = Make<uint16_t>({1, 2, 3, 4}, {2, 2});
  ASSERT_TRUE(IsOk(Copy(square.Transpose(), Order::kC, {.out = &square})));
  ASSERT_TRUE(IsOk(ByteSwap(square, {.out = &square})));
  EXPECT_EQ(AsDoubles(square), (Doubles{0x100, 0x300, 0x200, 0x400}));

  const Tensor wide = *Zeros(kFloat64, {300});
  const Tensor narrow = *Tensor::Wrap(kInt16, {300}, {}, wide.mutable_data());
  ASSERT_TRUE(IsOk(Arange(kInt16, 0, 300, 1, {.out = &narrow})));
  ASSERT_TRUE(IsOk(Cast(narrow, kFloat64, {.out = &wide})));
  EXPECT_EQ(Values<double>(wide), Values<double>(Arange(kFloat64, 0, 300)));
}

TEST(ConvertTest, ReshapeCopiesOnlyIfItMust) {
  const Tensor matrix = Make<int32_t>({0, 1, 2, 3, 4, 5}, {2, 3});
  EXPECT_EQ(Reshape(matrix, {3, -1})->data(), matrix.data());
  EXPECT_EQ(Values<int32_t>(Reshape(matrix, {3, 2}, Order::kFortran)),
            (std::vector{0, 4, 3, 2, 1, 5}));
  EXPECT_FALSE(Reshape(matrix, {4}).ok());
}

TEST(ConvertTest, CopiedTextOutlivesItsSource) {
  const std::vector<std::string_view> words = {"alpha", "", "beta", "gamma"};
  const Tensor copy =
      *Copy(*Tensor::FromText(kString, {2, 2}, words), Order::kFortran);
  EXPECT_EQ(copy.order(), Order::kFortran);
  EXPECT_EQ(Values<std::string_view>(copy), words);
  EXPECT_TRUE(*Equal(copy, *Copy(copy)));
  EXPECT_FALSE(*Equal(copy, copy.Transpose()));
}

TEST(ConvertTest, TimesKeepTheirUnit) {
  const Tensor ticks = *Zeros(kDatetime64, {2});
  const Tensor days = *ticks.WithParams({.time_unit = TimeUnit::kDays});
  const Tensor hours = *ticks.WithParams({.time_unit = TimeUnit::kHours});
  EXPECT_TRUE(Copy(days)->params() == days.params());
  EXPECT_TRUE(
      IsRefused(Copy(days, Order::kC, {.out = &hours}), "another unit"));
  EXPECT_TRUE(IsRefused(Equal(days, hours), "cannot compare"));
}

TEST(ConvertTest, QuantizesPerAxis) {
  const Tensor values = Make<float>({0.25, 0.75, 1e9, -4, NAN, -1e9}, {2, 3});
  const Tensor codes = *Quantize(values, kQint8, {{0.5, 2}, {0, 10}, 0});
  EXPECT_EQ(AsDoubles(Tensor::Wrap(kInt8, {6}, {}, codes.data())),
            (Doubles{0, 2, 127, 8, 10, -128}));
  EXPECT_EQ(AsDoubles(Dequantize(codes.Transpose())),
            (Doubles{0, -4, 1, 0, 63.5, -276}));
  EXPECT_TRUE(IsRefused(Quantize(values, kQint8, {{0}, {0}}), "positive"));
  EXPECT_TRUE(IsRefused(Quantize(values, kQuint8, {{1}, {-1}}), "zero point"));
  EXPECT_TRUE(IsRefused(Dequantize(values), "cannot dequantize float32"));
}

TEST(CompareTest, FindsOneDifferenceAnywhere) {
  OnEveryPath([] {
    for (const DType dtype :
         {kInt16, kFloat16, kFloat32, kFloat64, kComplex64}) {
      const Tensor ones = *Full(dtype, {131}, 1);
      EXPECT_TRUE(*Equal(ones, ones) && *AllClose(ones, 1));
      for (int64_t i = 0; i < ones.size(); ++i) {
        const Tensor other = *Copy(ones);
        const Tensor element = *other.Select(0, i);
        ASSERT_TRUE(IsOk(Full(dtype, {}, 2, {.out = &element})));
        ASSERT_FALSE(*Equal(ones, other) || *AllClose(ones, other)) << i;
      }
    }
  });
}

TEST(CompareTest, ComparesValuesNotBits) {
  const Tensor nan = Make<float>({NAN});
  EXPECT_TRUE(*Equal(Make<float>({0}), Make<double>({-0.0})));
  EXPECT_FALSE(*Equal(nan, nan) || *AllClose(nan, nan));
  EXPECT_TRUE(*Equal(nan, Make<float>({-NAN}), {.equal_nan = true}));
  EXPECT_FALSE(*Equal(Make<int64_t>({-1}), Make<uint64_t>({UINT64_MAX})));
  EXPECT_FALSE(
      *Equal(Make<int64_t>({INT64_MAX}), Make<uint64_t>({INT64_MAX - 1})));
  EXPECT_FALSE(*Equal(*Zeros(kInt8, {1}), *Zeros(kInt8, {})));
  EXPECT_TRUE(*AllClose(Make<float>({INFINITY}), INFINITY));
  EXPECT_FALSE(*AllClose(Make<float>({1}), INFINITY));
  EXPECT_TRUE(IsRefused(AllClose(nan, nan, {.relative = -1}), "0 or more"));
}

}  // namespace
}  // namespace ndwire::ops
