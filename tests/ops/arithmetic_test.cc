#include <cmath>
#include <cstdint>
#include <limits>

#include "tests/ops/tensors.h"

namespace ndwire::ops {
namespace {

using enum DType;

TEST(ArithmeticTest, AitisaMultipliesAndCasts) {
  const Tensor tenths =
      *Multiply(*Arange(kFloat32, 0, 6)->Reshape({3, 2}), 0.1);
  const Tensor product = *Multiply(tenths, *Full(kFloat32, {3, 2}, 7));
  EXPECT_EQ(Values<int32_t>(Cast(product, kInt32)),
            (std::vector{0, 0, 1, 2, 2, 3}));
  EXPECT_EQ(product.dtype(), kFloat32);

  const Tensor doubled = *Multiply(*Arange(kInt32, 0, 6)->Reshape({3, 2}),
                                   *Full(kInt32, {3, 2}, 2));
  EXPECT_EQ(Values<double>(Cast(doubled, kFloat64)),
            (Doubles{0, 2, 4, 6, 8, 10}));
}

TEST(ArithmeticTest, NiuTransClipsIntoGivenInPlaceAndNew) {
  const std::vector<float> expected = {1, -1, 0, 1, 1, -1};
  const Tensor input = Make<float>({1, -2, 0, 4, 5, -6}, {3, 2});
  const Tensor given = *Zeros(kFloat32, {3, 2});
  EXPECT_EQ(Values<float>(Clip(input, -1, 1)), expected);
  ASSERT_TRUE(IsOk(Clip(input, -1, 1, {.out = &given})));
  EXPECT_EQ(Values<float>(given), expected);
  ASSERT_TRUE(IsOk(Clip(input, -1, 1, {.out = &input})));
  EXPECT_EQ(Values<float>(input), expected);
}

TEST(ArithmeticTest, AnyLayoutsAndTypesMatchALoop) {
  const struct {
    decltype(&Add) op;
    double (*expected)(double, double);
  } ops[] = {{Add, [](double a, double b) { return a + b; }},
             {Subtract, [](double a, double b) { return a - b; }},
             {Multiply, [](double a, double b) { return a * b; }},
             {Minimum, [](double a, double b) { return std::min(a, b); }},
             {Maximum, [](double a, double b) { return std::max(a, b); }}};
  const DType types[] = {kInt8,     kInt32,   kFloat16,
                         kBfloat16, kFloat32, kFloat64};
  OnEveryPath([&] {
    std::mt19937 random(1);
    for (int trial = 0; trial < 300; ++trial) {
      const Dims shape = RandomShape(random);
      Dims part(shape.begin() + random() % (shape.size() + 1) / 2, shape.end());
      for (int64_t& extent : part) extent = random() % 4 == 0 ? 1 : extent;
      Tensor a = RandomView(types[random() % 6], shape, random);
      Tensor b =
          RandomView(trial % 3 ? a.dtype() : types[random() % 6], part, random);
      if (random() % 2 == 0) std::swap(a, b);
      const Tensor out = RandomView(types[2 + random() % 4], shape, random);
      const auto [op, function] = ops[random() % 5];
      Doubles expected = AsDoubles(a.Broadcast(shape));
      std::ranges::transform(expected, AsDoubles(b.Broadcast(shape)),
                             expected.begin(), function);
      ASSERT_TRUE(AsDoubles(op(a, b, {})) == expected) << "trial " << trial;
      ASSERT_TRUE(IsOk(op(a, b, {.out = &out})));
      ASSERT_TRUE(AsDoubles(out) == expected) << "trial " << trial;
    }
  });
}

TEST(ArithmeticTest, OverlappingOperandsKeepTheirOldValues) {
  const Tensor line = *Arange(kInt32, 0, 5);
  const Tensor tail = *line.Slice(0, {.start = 1});
  ASSERT_TRUE(IsOk(Add(*line.Slice(0, {.stop = -1}), tail, {.out = &tail})));
  EXPECT_EQ(Values<int32_t>(line), (std::vector{0, 1, 3, 5, 7}));
  ASSERT_TRUE(IsOk(Subtract(line, *line.Select(0, 1), {.out = &line})));
  EXPECT_EQ(Values<int32_t>(line), (std::vector{-1, 0, 2, 4, 6}));
  const Tensor square = Make<float>({1, 2, 3, 4}, {2, 2});
  ASSERT_TRUE(IsOk(Add(square, square.Transpose(), {.out = &square})));
  EXPECT_EQ(Values<float>(square), (std::vector<float>{2, 5, 5, 8}));
}

TEST(ArithmeticTest, LargeOutputsAreStreamedRightOnSeveralThreads) {
  constexpr int64_t kSide = 2051;
  const Tensor a = *Arange(kInt32, 0, kSide * kSide)->Reshape({kSide, kSide});
  const Tensor out = *Zeros(kInt32, {kSide, kSide + 1})->Slice(1, {.start = 1});
  const auto count_wrong = [&](int64_t row_weight, int64_t column_weight) {
    int64_t wrong = 0;
    const auto* values = reinterpret_cast<const int32_t*>(out.data());
    for (int64_t i = 0; i < kSide; ++i, values += kSide + 1) {
      wrong += values[-1] != 0;
      for (int64_t j = 0; j < kSide; ++j) {
        wrong += values[j] != i * row_weight + j * column_weight;
      }
    }
    return wrong;
  };
  const Options options{.out = &out, .threads = 3};
  ASSERT_TRUE(IsOk(Multiply(a, 2, options)));
  EXPECT_EQ(count_wrong(2 * kSide, 2), 0);
  ASSERT_TRUE(IsOk(Add(a, a.Transpose(), options)));
  EXPECT_EQ(count_wrong(kSide + 1, kSide + 1), 0);
  ASSERT_TRUE(IsOk(Copy(a.Transpose(), Order::kC, options)));
  EXPECT_EQ(count_wrong(1, kSide), 0);
}

template <typename T>
void ExpectDivision() {
  constexpr T kMin = std::numeric_limits<T>::min();
  constexpr T kMax = std::numeric_limits<T>::max();
  const auto wide = [](const std::vector<T>& values) {
    return *Copy(*Make(values).Broadcast({20, std::ssize(values)}));
  };
  EXPECT_EQ(Values<T>(Divide(wide({7, -7, kMin, kMax - 1, kMax}),
                             wide({2, 2, -1, kMax, 3}))),
            Values<T>(wide({3, -3, kMin, 0, kMax / 3})));
}

TEST(ArithmeticTest, IntegerDivisionTruncatesAndWraps) {
  OnEveryPath([] {
    ExpectDivision<int8_t>();
    ExpectDivision<int16_t>();
    ExpectDivision<int32_t>();
    ExpectDivision<int64_t>();
  });
}

TEST(ArithmeticTest, IntegerDivisionByZeroLeavesTheOutput) {
  const Tensor a = Make<int32_t>({4, 6, 8});
  EXPECT_TRUE(IsRefused(Divide(a, Make<int32_t>({2, 2, 0}), {.out = &a}),
                        "division by zero"));
  EXPECT_TRUE(IsRefused(Divide(a, 0), "division by zero"));
  EXPECT_EQ(Values<int32_t>(a), (std::vector{4, 6, 8}));
  EXPECT_EQ(Values<double>(Divide(a, 0.0))[0], INFINITY);
}

TEST(ArithmeticTest, NanPassesThrough) {
  OnEveryPath([] {
    for (const DType dtype :
         {kFloat8E4m3fn, kFloat16, kBfloat16, kFloat32, kFloat64}) {
      const Tensor nans = *Full(dtype, {67}, NAN);
      for (const auto& result :
           {Clip(nans, 0, 1), Minimum(nans, 1), Minimum(1, nans),
            Maximum(nans, 1), Maximum(1, nans)}) {
        EXPECT_EQ(Stats(*result)->nan_count, 67) << DTypeName(dtype);
      }
    }
  });
}

TEST(ArithmeticTest, ClipBoundsMayBeMissingOrOutsideTheType) {
  const Tensor bytes = Make<uint8_t>({0, 9, 255});
  EXPECT_EQ(AsDoubles(Clip(bytes, -5, 300)), (Doubles{0, 9, 255}));
  EXPECT_EQ(AsDoubles(Clip(bytes, 3, std::nullopt)), (Doubles{3, 9, 255}));
  EXPECT_EQ(Values<double>(Clip(bytes, 0.5, 9.5)), (Doubles{0.5, 9, 9.5}));
  EXPECT_TRUE(IsRefused(Clip(bytes, 300, 400), "300 does not fit uint8"));
  EXPECT_TRUE(IsRefused(Clip(bytes, 2, 1), "cannot clip to [2, 1]"));
  EXPECT_TRUE(IsRefused(Clip(bytes, NAN, 1), "cannot clip"));
}

TEST(ArithmeticTest, PromotionKeepsEveryValue) {
  EXPECT_EQ(Promote(kFloat16, kBfloat16), kFloat32);
  EXPECT_EQ(Promote(kUint8, kBfloat16), kBfloat16);
  EXPECT_EQ(Promote(kFloat8E4m3fn, kFloat8E5m2), kFloat16);
  EXPECT_EQ(Promote(kFloat8E8m0fnu, kInt4), kBfloat16);
  EXPECT_EQ(Promote(kInt2, kUint2), kInt4);
  EXPECT_EQ(Promote(kInt64, kUint64), kFloat64);
}

TEST(ArithmeticTest, BadInputSaysWhatWasFoundAndWhatIsAllowed) {
  const Tensor a = *Zeros(kFloat32, {2, 3});
  const Tensor integers = *Zeros(kInt8, {2, 3});
  const Tensor turned = a.Transpose();
  const Tensor read_only = *a.Broadcast({2, 3});
  const Tensor repeats =
      *Tensor::Wrap(kFloat32, {2, 3}, {1, 1}, a.mutable_data());
  EXPECT_TRUE(
      IsRefused(Add(a, turned), "shapes [2, 3] and [3, 2] do not broadcast"));
  EXPECT_TRUE(IsRefused(Add(a, a, {.out = &turned}), "has shape [3, 2]"));
  EXPECT_TRUE(IsRefused(Add(a, a, {.out = &integers}), "output is int8"));
  EXPECT_TRUE(IsRefused(Add(a, a, {.out = &read_only}), "read-only"));
  EXPECT_TRUE(IsRefused(Add(a, a, {.out = &repeats}), "may overlap"));
  EXPECT_TRUE(IsRefused(Add(integers, 128), "holds -128 to 127"));
  EXPECT_TRUE(IsRefused(Add(*Zeros(kString, {1}), 1), "compute with string"));
  EXPECT_TRUE(IsRefused(Minimum(*Zeros(kComplex64, {1}), 1), "real numbers"));
  const Tensor tall = *Zeros(kInt8, {})->Broadcast({int64_t{1} << 40, 1});
  EXPECT_TRUE(HasStatus(Add(tall, tall.Transpose()),
                        absl::StatusCode::kResourceExhausted));
}

}  // namespace
}  // namespace ndwire::ops
