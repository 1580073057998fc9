// What only the stand-in can tell: traffic, waits, leaks and failing calls.

#include "stand_in.h"

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "src/cuda/stage.h"
#include "tests/cuda/gpu_test.h"

namespace ndwire {
namespace {

using stand_in::Count;
using StandInTest = GpuTest;

uint64_t BusBytesOf(const std::function<void()>& work) {
  const uint64_t before = Count().bus_bytes;
  work();
  return Count().bus_bytes - before;
}

TEST_F(StandInTest, OnlyCodedBytesCrossTheBus) {
  const Tensor there = Up(Weights(DType::kBfloat16, {1200, 500}));
  for (const std::string codec :
       {"fast", "auto", "q4_0", "nvfp4", "int8", "minmax8", "bits:4.5"}) {
    Buffer message;
    const uint64_t out = BusBytesOf([&] {
      message = Encode(there, {.codec = codec, .gpu = gpu_}).value();
    });
    const uint64_t in = BusBytesOf([&] {
      ASSERT_TRUE(IsOk(Decode(message.span(), {.device = kGpu, .gpu = gpu_})));
    });
    EXPECT_LT(message.size(), 0.7 * there.size_bytes()) << codec;
    EXPECT_LT(in, 1.05 * message.size()) << codec;
    if (!codec.starts_with("bits")) {
      EXPECT_LT(out, 1.15 * message.size()) << codec;
    }
  }
}

TEST_F(StandInTest, OpsWaitForNothingAndUseTheCallersScratch) {
  const Tensor x = Up(Weights(DType::kFloat32, {300, 300}));
  const Tensor sums = Up(Noise(DType::kFloat32, {300}));
  const Tensor scratch = Up(Noise(DType::kUint8, {1 << 20}));
  const GpuOptions gpu = {gpu_.stream, {scratch.mutable_data() + 1, 1 << 19}};
  const stand_in::Counts before = Count();
  ASSERT_TRUE(IsOk(ops::Add(x, sums, {.out = &x, .gpu = gpu})));
  ASSERT_TRUE(IsOk(ops::Mean(x, {.axes = Dims{0}, .out = &sums, .gpu = gpu})));
  ASSERT_TRUE(
      IsOk(ops::Linspace(sums.dtype(), 0, 1, 300, {.out = &sums, .gpu = gpu})));
  EXPECT_EQ(Count().waits, before.waits);
  EXPECT_EQ(Count().allocations, before.allocations);
}

TEST_F(StandInTest, OrdersOneStreamAfterAnother) {
  void* const other = cuda::CreateStream().value();
  const Tensor x =
      ops::Full(DType::kInt32, {9}, 5, {.device = kGpu, .gpu = {other}})
          .value();
  ASSERT_TRUE(IsOk(OrderStreams(kGpu, other, gpu_.stream)));
  EXPECT_EQ(Down(x).at<int32_t>({8}), 5);
}

TEST_F(StandInTest, UsesTheDeviceAskedForAndLeavesTheCurrentOne) {
  const Device second = Device::Cuda(1);
  const Tensor x = Weights(DType::kFloat32, {20'000});
  const Tensor there =
      *Decode(Encode(x)->span(), {.device = second})->As<Tensor>();
  const Tensor twice = ops::Add(there, there).value();
  EXPECT_EQ(twice.device(), second);
  EXPECT_TRUE(*ops::Equal(*Decode(Encode(twice)->span())->As<Tensor>(),
                          *ops::Add(x, x)));
  EXPECT_TRUE(HasStatus(ops::Copy(there, Order::kC, {.device = kGpu}),
                        absl::StatusCode::kInvalidArgument,
                        "cuda:1 to cuda:0"));
  EXPECT_TRUE(Matches(Up(x), x));
}

TEST_F(StandInTest, WorkOnOneDeviceNeedsNoContextOnAnother) {
  const Buffer message =
      Encode(*ops::Full(DType::kInt8, {17 << 20}, 1)).value();
  const uint64_t before = Count().uses[0];
  {
    const Tree tree =
        Decode(message.span(), {.threads = 2, .device = Device::Cuda(1)})
            .value();
    EXPECT_TRUE(IsOk(Encode(tree, {.threads = 2})));
  }
  EXPECT_EQ(Count().uses[0], before);
}

TEST_F(StandInTest, PinnedMemoryIsBoundedAndReused) {
  const Buffer message =
      Encode(*ops::Full(DType::kInt8, {40 << 20}, 1)).value();
  const ReadOptions options = {.threads = 64, .device = kGpu, .gpu = gpu_};
  ASSERT_TRUE(IsOk(Decode(message.span(), options)));
  EXPECT_LE(Count().pinned_bytes, (cuda::kMaxStages + 2) * cuda::kStageBytes);
  std::vector<cuda::StageLoan> held;
  while (auto stage = cuda::BorrowStage(kGpu, /*wait=*/false).value()) {
    held.push_back(std::move(stage));
  }
  EXPECT_EQ(held.size(), cuda::kMaxStages);
  held.pop_back();
  const uint64_t pinned = Count().pinned_bytes;
  const absl::StatusOr<Tree> tree = Decode(message.span(), options);
  EXPECT_EQ(ops::Stats(*tree->As<Tensor>(), 0, gpu_)->zero_count, 0);
  EXPECT_EQ(Count().pinned_bytes, pinned);
}

TEST_F(StandInTest, EveryFailedCallIsReportedAndLeaksNothing) {
  const Tensor x = Weights(DType::kBfloat16, {64, 256});
  const Buffer message = Encode(x).value();
  const auto work = [&]() -> absl::Status {
    absl::StatusOr<Tree> tree =
        Decode(message.span(),
               {.dtype = DType::kFloat32, .device = kGpu, .gpu = gpu_});
    if (!tree.ok()) return tree.status();
    const Tensor& there = *tree->As<Tensor>();
    absl::Status status = ops::Mean(there.Transpose(), {.gpu = gpu_}).status();
    status.Update(ops::Stats(there, 0, gpu_).status());
    for (const char* const codec : {"fast", "int8", "raw"}) {
      status.Update(Encode(there, {.codec = codec, .gpu = gpu_}).status());
    }
    return status;
  };
  const uint64_t live = Count().live_allocations;
  uint64_t call = 1;
  for (;; ++call) {
    stand_in::FailCall(call);
    const absl::Status status = work();
    if (stand_in::WillFail()) break;
    ASSERT_THAT(std::string(status.message()),
                testing::HasSubstr("a failed call"))
        << call;
    ASSERT_EQ(Count().live_allocations, live) << call;
  }
  stand_in::FailCall(0);
  EXPECT_GT(call, 30);
}

}  // namespace
}  // namespace ndwire
