#include "ndwire/ops.h"

#include <array>
#include <cmath>
#include <complex>
#include <tuple>
#include <vector>

#include "tests/cuda/gpu_test.h"
#include "tests/ops/tensors.h"

namespace ndwire::ops {
namespace {

using enum DType;
using OpsTest = GpuTest;
using Binary = decltype(&Add);

constexpr Binary kBinary[] = {Add,    Subtract, Multiply,
                              Divide, Minimum,  Maximum};

std::vector<DType> Numeric() {
  std::vector<DType> types;
  for (const DTypeInfo& info : kDTypes) {
    if (IsNumeric(info.dtype)) types.push_back(info.dtype);
  }
  return types;
}

// Values at the edges of every type, after some random bits.
Tensor WithEdges(const Tensor& noise) {
  const Doubles edges = {0.0,   -0.0,   1,      -1,     0.5,       2.5,   -7.9,
                         127.5, 255.9,  -129,   448,    464.001,   65520, 1e-8,
                         1e-41, 0x1p31, 0x1p32, 0x1p63, -INFINITY, NAN};
  const Tensor tail = noise.Slice(0, {-std::ssize(edges)}).value();
  Cast(Make(edges), noise.dtype(), {.out = &tail}).value();
  return noise;
}

TEST_F(OpsTest, ClipsIntoATensorInPlaceAndAsANewOne) {
  const Tensor x = Up(Make<float>({1, -2, 0, 4, 5, -6}, {3, 2}));
  const Tensor expected = Make<float>({1, -1, 0, 1, 1, -1}, {3, 2});
  const Tensor out =
      Tensor::Allocate(kFloat32, {3, 2}, Order::kC, kGpu, gpu_.stream).value();
  ASSERT_TRUE(IsOk(Clip(x, -1, 1, {.out = &out, .gpu = gpu_})));
  EXPECT_TRUE(Matches(out, expected));
  EXPECT_TRUE(Matches(Clip(x, -1, 1, {.gpu = gpu_}), expected));
  ASSERT_TRUE(IsOk(Clip(x, -1, 1, {.out = &x, .gpu = gpu_})));
  EXPECT_TRUE(Matches(x, expected));
}

TEST_F(OpsTest, CastsBetweenAllNumericTypes) {
  for (const DType from : Numeric()) {
    const Tensor x = WithEdges(Noise(from, {701}));
    const Tensor there = Up(x);
    for (const DType to : Numeric()) {
      // NaN keeps its bits unless it passes through a wider float.
      const bool narrow = DTypeSize(from) <= 4 && DTypeSize(to) <= 4;
      ASSERT_TRUE(Matches(Cast(there, to, {.gpu = gpu_}), Cast(x, to), narrow))
          << DTypeName(from) << " to " << DTypeName(to);
    }
  }
}

TEST_F(OpsTest, ComputesWithEveryPairOfTypes) {
  for (const DType first : Numeric()) {
    const Tensor a = WithEdges(Noise(first, {70}));
    const Tensor a_there = Up(a);
    for (const DType second : Numeric()) {
      const Tensor b = Noise(second, {70});
      const Tensor b_there = Up(b);
      for (size_t op = 0; op < std::size(kBinary); ++op) {
        ASSERT_TRUE(Matches(kBinary[op](a_there, b_there, {.gpu = gpu_}),
                            kBinary[op](a, b, {})))
            << DTypeName(first) << " " << op << " " << DTypeName(second);
      }
    }
  }
}

TEST_F(OpsTest, ComputesWithNumbersIntoEveryType) {
  const Number numbers[] = {true, 1, -1, 0.3, std::complex(1.0, -2.0)};
  for (const DType dtype : Numeric()) {
    const Tensor x = WithEdges(Noise(dtype, {40}));
    const Tensor there = Up(x);
    for (const DType result : Numeric()) {
      const Tensor out = Noise(result, {40});
      const Tensor out_there = Up(out);
      const Options options[] = {{.out = &out_there, .gpu = gpu_},
                                 {.out = &out}};
      const Number& number = numbers[random_() % std::size(numbers)];
      const Binary op = kBinary[random_() % std::size(kBinary)];
      SCOPED_TRACE(testing::Message()
                   << DTypeName(dtype) << " " << DTypeName(result));
      ASSERT_TRUE(
          Matches(op(there, number, options[0]), op(x, number, options[1])));
      ASSERT_TRUE(
          Matches(op(number, there, options[0]), op(number, x, options[1])));
      ASSERT_TRUE(Matches(Clip(there, number, 300, options[0]),
                          Clip(x, number, 300, options[1])));
    }
  }
}

TEST_F(OpsTest, TakesAnyStridesAndBroadcasts) {
  const DType types[] = {kInt8, kBfloat16, kFloat32, kInt64, kComplex64};
  for (int trial = 0; trial < 200; ++trial) {
    const Dims shape = RandomShape(random_);
    Dims smaller(shape.begin() + random_() % (shape.size() + 1), shape.end());
    for (int64_t& extent : smaller) extent = random_() % 3 == 0 ? 1 : extent;
    const DType dtype = types[trial % std::size(types)];
    const Tensor a = RandomView(dtype, shape, random_);
    const Tensor b = RandomView(dtype, smaller, random_);
    const Tensor out = Up(RandomView(dtype, shape, random_));
    SCOPED_TRACE(trial);
    ASSERT_TRUE(Matches(Subtract(Up(a), Up(b), {.gpu = gpu_}), Subtract(a, b)));
    ASSERT_TRUE(Matches(Multiply(Up(b), Up(a), {.out = &out, .gpu = gpu_}),
                        Multiply(b, a)));
  }
}

TEST_F(OpsTest, TakesMoreAxesThanOneLaunch) {
  const Tensor x = Noise(kInt16, Dims(10, 2)).Transpose();
  EXPECT_TRUE(Matches(Copy(Up(x), Order::kC, {.gpu = gpu_}), x));
}

TEST_F(OpsTest, ReadsOperandsThatTheOutputOverlaps) {
  const Tensor x = Noise(kInt32, {90, 90});
  const Tensor there = Up(x);
  const Tensor expected = Add(x, x.Transpose()).value();
  EXPECT_TRUE(Matches(
      Add(there, there.Transpose(), {.out = &there, .gpu = gpu_}), expected));
  EXPECT_TRUE(Matches(Copy(there.Slice(0, {.step = -1}).value(), Order::kC,
                           {.out = &there, .gpu = gpu_}),
                      expected.Slice(0, {.step = -1})));
}

TEST_F(OpsTest, CopiesAndSwapsEveryTypeBothWays) {
  for (const DTypeInfo& info : kDTypes) {
    if (IsText(info.dtype)) continue;
    SCOPED_TRACE(info.name);
    const Tensor x = Noise(info.dtype, {37, 2, 45});
    for (const Tensor& view : {x, x.Transpose(), *x.Slice(2, {.step = -2})}) {
      const Tensor there = Up(view);
      const Options to_gpu = {.device = kGpu, .gpu = gpu_};
      ASSERT_TRUE(Matches(Copy(view, Order::kFortran, to_gpu), view, true));
      ASSERT_TRUE(Matches(Copy(there, Order::kC, to_gpu), view, true));
      ASSERT_TRUE(Matches(Reshape(there, {-1}, Order::kC, to_gpu),
                          Reshape(view, {-1}), true));
      const Tensor back =
          *Noise(info.dtype, view.shape()).Slice(0, {.step = -1});
      ASSERT_TRUE(IsOk(Copy(there, Order::kC, {.out = &back, .gpu = gpu_})));
      ASSERT_TRUE(Matches(there, back, true));
      ASSERT_TRUE(Matches(ByteSwap(there, {.out = &there, .gpu = gpu_}),
                          ByteSwap(view), true));
    }
    ASSERT_TRUE(
        Matches(Zeros(info.dtype, {5, 3}, {.device = kGpu, .gpu = gpu_}),
                Zeros(info.dtype, {5, 3})));
  }
}

TEST_F(OpsTest, MakesTensors) {
  const Options there = {.device = kGpu, .gpu = gpu_};
  for (const DType dtype : Numeric()) {
    SCOPED_TRACE(DTypeName(dtype));
    ASSERT_TRUE(Matches(Full(dtype, {3, 1501}, 1.75, there),
                        Full(dtype, {3, 1501}, 1.75)));
    ASSERT_TRUE(Matches(Arange(dtype, -100, 5000, 2, there),
                        Arange(dtype, -100, 5000, 2)));
    ASSERT_TRUE(Matches(Arange(dtype, 1, -3, -0.37, there),
                        Arange(dtype, 1, -3, -0.37)));
    for (const int64_t count : {0, 1, 25, 4099}) {
      ASSERT_TRUE(Matches(Linspace(dtype, -0.1, 25.3, count, there),
                          Linspace(dtype, -0.1, 25.3, count)));
    }
  }
}

TEST_F(OpsTest, QuantizesByTensorAndByAxis) {
  const Quantization kinds[] = {{{0.013}, {3}},
                                {{0.01, 0.5, 3e-4}, {0, 5, 9}, 1}};
  for (const Quantization& quantization : kinds) {
    for (const DType dtype : {kQint8, kQuint8, kQint16, kQint32}) {
      const Tensor x = Weights(kFloat32, {50, 3, 21});
      const Tensor codes = Quantize(x, dtype, quantization).value();
      ASSERT_TRUE(
          Matches(Quantize(Up(x), dtype, quantization, {.gpu = gpu_}), codes));
      ASSERT_TRUE(Matches(Dequantize(Up(codes), kBfloat16, {.gpu = gpu_}),
                          Dequantize(codes, kBfloat16)));
    }
  }
}

TEST_F(OpsTest, ReducesAlongAnyAxes) {
  const std::vector<DType> types = Numeric();
  for (int trial = 0; trial < 300; ++trial) {
    // Whole numbers, whose sums are exact in any order.
    const Tensor x =
        RandomView(types[trial % types.size()], RandomShape(random_), random_);
    ReduceOptions options = {.keep_dims = random_() % 2 == 0};
    options.axes.emplace();
    for (size_t axis = 0; axis < x.rank(); ++axis) {
      if (random_() % 2 == 0) options.axes->push_back(axis);
    }
    options.gpu = gpu_;
    const auto op = std::array{Min, Max, Sum, Mean}[random_() % 4];
    ASSERT_TRUE(Matches(op(Up(x), options), op(x, options))) << trial;
  }
}

TEST_F(OpsTest, ReducesLongAxesWithinTheTolerance) {
  for (const Dims& shape : {Dims{300'000, 1}, {40'000, 3}, {2, 70'001}}) {
    const Tensor x = Weights(kFloat64, shape);
    const ReduceOptions options = {.axes = Dims{shape[0] > 2 ? 0 : 1},
                                   .gpu = gpu_};
    const double size = Sum(*Maximum(x, *Multiply(x, -1)))->at<double>({});
    EXPECT_TRUE(*AllClose(*Sum(Up(x), options), *Sum(x, options),
                          {0, 1e-12 * size}, {.gpu = gpu_}));
    EXPECT_TRUE(Matches(Min(Up(x), options), Min(x, options)));
    const Tensor whole = Noise(kInt64, shape);
    EXPECT_TRUE(Matches(Sum(Up(whole), options), Sum(whole, options)));
  }
  const Tensor odd = WithEdges(Weights(kFloat32, {90'000}));
  EXPECT_TRUE(Matches(Max(Up(odd), {.gpu = gpu_}), Max(odd)));
  const Statistics found = Stats(Up(odd), 0, gpu_).value();
  const Statistics expected = Stats(odd).value();
  EXPECT_EQ(std::tie(found.nan_count, found.inf_count, found.zero_count,
                     found.min, found.max),
            std::tie(expected.nan_count, expected.inf_count,
                     expected.zero_count, expected.min, expected.max));
  EXPECT_NEAR(found.mean / expected.mean, 1, 1e-12);
  EXPECT_NEAR(found.stddev / expected.stddev, 1, 1e-12);
}

TEST_F(OpsTest, RefusesWhatCannotRunThere) {
  const Tensor host = Make<int32_t>({1, 0});
  const Tensor there = Up(host);
  EXPECT_TRUE(IsRefused(Add(host, there), "both cpu and cuda:0"));
  EXPECT_TRUE(IsRefused(Cast(there, kInt32, {.out = &host}), "one device"));
  EXPECT_TRUE(
      IsRefused(Sum(host, {.axes = Dims{0}, .out = &there}), "one device"));
  EXPECT_TRUE(IsRefused(Divide(1, there, {.gpu = gpu_}), "division by zero"));
  EXPECT_TRUE(
      IsRefused(Zeros(kString, {1}, {.device = kGpu}), "stays on the cpu"));
  EXPECT_TRUE(IsRefused(
      Tensor::Wrap(kInt32, {1}, {}, there.data() + 2)->LocatedOn(kGpu),
      "multiple of 4"));
  EXPECT_TRUE(HasStatus(Zeros(kInt8, {int64_t{1} << 50}, {.device = kGpu}),
                        absl::StatusCode::kResourceExhausted, "cuda:0"));
  EXPECT_TRUE(HasStatus(CheckDevice(Device::Cuda(999)),
                        absl::StatusCode::kFailedPrecondition,
                        "number of GPUs"));
  EXPECT_TRUE(*Equal(there, host, {.gpu = gpu_}));
}

}  // namespace
}  // namespace ndwire::ops
