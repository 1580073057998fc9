#include <cmath>
#include <cstdint>

#include "tests/ops/tensors.h"

namespace ndwire::ops {
namespace {

using enum DType;

TEST(ReduceTest, AnyAxesOfAnyLayoutMatchALoop) {
  const DType types[] = {kInt8, kUint16, kInt64, kFloat16, kFloat32, kFloat64};
  OnEveryPath([&] {
    std::mt19937 random(1);
    for (int trial = 0; trial < 300; ++trial) {
      const Dims shape = RandomShape(random);
      const Tensor tensor = RandomView(types[trial % 6], shape, random);
      Dims axes;
      Dims kept = shape;
      for (size_t i = 0; i < shape.size(); ++i) {
        if (random() % 2 == 0) continue;
        axes.push_back(static_cast<int64_t>(i));
        kept[i] = 1;
      }
      Doubles sums(*CountElements(kept));
      Doubles least(sums.size(), 9);
      Doubles most = sums;
      const Doubles values = AsDoubles(tensor);
      for (int64_t i = 0; i < tensor.size(); ++i) {
        const Dims index = IndexAt(shape, i);
        int64_t at = 0;
        for (size_t k = 0; k < kept.size(); ++k)
          at = at * kept[k] + index[k] % kept[k];
        sums[at] += values[i];
        least[at] = std::min(least[at], values[i]);
        most[at] = std::max(most[at], values[i]);
      }
      ASSERT_TRUE(AsDoubles(Min(tensor, {axes})) == least) << "trial " << trial;
      ASSERT_TRUE(AsDoubles(Max(tensor, {axes})) == most) << "trial " << trial;
      if (tensor.dtype() == kFloat16) continue;  // Its sums round.
      const Tensor out =
          RandomView(trial % 4 ? kFloat64 : kFloat32, kept, random);
      ASSERT_TRUE(AsDoubles(Sum(tensor, {axes, true, &out})) == sums) << trial;
    }
  });
}

TEST(ReduceTest, SumsDependOnNeitherThreadsNorPath) {
  std::mt19937 random(1);
  std::normal_distribution<double> normal;
  Doubles values(701 * 303);
  for (double& value : values)
    value = std::exp(3 * normal(random)) * normal(random);
  for (const DType dtype : {kFloat32, kFloat64}) {
    const Tensor matrix = *Cast(Make(values, {701, 303}), dtype);
    Doubles first;
    OnEveryPath([&] {
      for (const int threads : {1, 2, 5}) {
        const Statistics stats = *Stats(matrix, threads);
        Doubles all = {stats.mean, stats.stddev};
        for (const Dims& axes : {Dims{0}, Dims{1}, Dims{0, 1}}) {
          const Doubles sums =
              AsDoubles(Sum(matrix, {.axes = axes, .threads = threads}));
          all.insert(all.end(), sums.begin(), sums.end());
        }
        if (first.empty()) first = all;
        EXPECT_TRUE(all == first) << threads << " threads";
      }
    });
  }
}

TEST(ReduceTest, LongSumsStayAccurate) {
  constexpr int64_t kRows = 1 << 16;
  for (const DType dtype : {kFloat32, kFloat64}) {
    const Tensor tenths = *Full(dtype, {kRows, 16}, 0.1);
    const double tenth = AsDoubles(Full(dtype, {}, 0.1))[0];
    // Adding in turn would be off by 1e-12.
    EXPECT_NEAR(AsDoubles(Mean(tenths))[0], tenth, 2e-16);
    EXPECT_NEAR(AsDoubles(Mean(tenths, {Dims{0}}))[15], tenth, 2e-16);
  }
  EXPECT_EQ(Values<uint64_t>(Sum(*Full(kUint16, {1 << 20}, 65535)))[0],
            uint64_t{65535} << 20);
  EXPECT_EQ(Values<int64_t>(Sum(*Full(kInt16, {1 << 20}, -32768)))[0],
            -(int64_t{1} << 35));
  EXPECT_EQ(Values<float>(Mean(*Full(kFloat32, {256}, 3e38)))[0], 3e38F);
  EXPECT_EQ(Values<double>(Mean(*Full(kInt64, {4}, INT64_MAX)))[0], 0x1p63);
}

TEST(ReduceTest, ExtremesSeeNanAndNegativeValues) {
  OnEveryPath([] {
    for (const DType dtype : {kFloat16, kBfloat16, kFloat32, kFloat64}) {
      const Tensor line = *Linspace(dtype, -100, -4, 2100);
      const Tensor element = *line.Select(0, 1040);
      for (const double value : {-200, -50, -2, 7}) {
        ASSERT_TRUE(IsOk(Full(dtype, {}, value, {.out = &element})));
        EXPECT_EQ(AsDoubles(Min(line)), Doubles{std::min(value, -100.0)});
        EXPECT_EQ(AsDoubles(Max(line)), Doubles{std::max(value, -4.0)});
      }
      for (const double nan : {NAN, -NAN}) {
        ASSERT_TRUE(IsOk(Full(dtype, {}, nan, {.out = &element})));
        EXPECT_TRUE(std::isnan(AsDoubles(Min(line))[0]));
        EXPECT_TRUE(std::isnan(AsDoubles(Max(line))[0]));
      }
    }
  });
}

TEST(ReduceTest, OutputMayOverlapTheInput) {
  const Tensor matrix = Make<double>({1, 2, 3, 4}, {2, 2});
  const Tensor last_row = *matrix.Select(0, 1);
  ASSERT_TRUE(IsOk(Sum(matrix, {.axes = Dims{-1}, .out = &last_row})));
  EXPECT_EQ(Values<double>(matrix), (Doubles{1, 2, 3, 7}));
}

TEST(ReduceTest, EmptyAxesAndBadAxes) {
  const Tensor empty = *Zeros(kFloat32, {2, 0});
  EXPECT_EQ(AsDoubles(Sum(empty, {Dims{1}})), (Doubles{0, 0}));
  EXPECT_TRUE(std::isnan(AsDoubles(Mean(empty))[0]));
  EXPECT_EQ(AsDoubles(Min(empty, {Dims{0}})), Doubles{});
  EXPECT_TRUE(IsRefused(Min(empty), "is empty"));
  EXPECT_TRUE(IsRefused(Sum(empty, {Dims{2}}), "at least -2 and below 2"));
  EXPECT_TRUE(IsRefused(Sum(empty, {Dims{1, -1}}), "named once"));
}

TEST(StatsTest, CountsWhatIsNotFiniteAndSummarizesTheRest) {
  Doubles values(5000, NAN);
  values.insert(values.end(), {INFINITY, -INFINITY, INFINITY});
  // Summing squares around 0 would lose their spread.
  for (int i = 0; i < 20'000; ++i) values.push_back(1e9 + i % 2 * 4);
  OnEveryPath([&] {
    const Statistics stats = *Stats(Make(values));
    EXPECT_EQ(stats.count, 25'003);
    EXPECT_EQ(stats.nan_count, 5000);
    EXPECT_EQ(stats.inf_count, 3);
    EXPECT_EQ(stats.min, 1e9);
    EXPECT_EQ(stats.max, 1e9 + 4);
    EXPECT_DOUBLE_EQ(stats.mean, 1e9 + 2);
    EXPECT_NEAR(stats.stddev, 2, 1e-9);
    EXPECT_EQ(Stats(Make<int8_t>({0, 1, 0}))->zero_count, 2);
    EXPECT_TRUE(std::isnan(Stats(Tensor())->mean));
  });
}

}  // namespace
}  // namespace ndwire::ops
