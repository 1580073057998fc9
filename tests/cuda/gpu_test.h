// The tests of this folder run twice: on the stand-in, and on a GPU if there is
// one. The CPU's own results are what they expect.

#ifndef NDWIRE_TESTS_CUDA_GPU_TEST_H_
#define NDWIRE_TESTS_CUDA_GPU_TEST_H_

#include <gtest/gtest.h>

#include <random>

#include "ndwire/ndwire.h"
#include "ndwire/ops.h"
#include "src/cuda/runtime.h"
#include "tests/support/status_matchers.h"

namespace ndwire {

inline constexpr Device kGpu = Device::Cuda();

class GpuTest : public testing::Test {
 protected:
  void SetUp() override {
    if (const absl::Status usable = CheckDevice(kGpu); !usable.ok()) {
      GTEST_SKIP() << usable.message();
    }
    // Not the default stream, which would hide a call that forgets to pass it.
    static void* const stream = cuda::CreateStream().value();
    gpu_.stream = stream;
  }

  // With the strides of `tensor`, which views all or part of a new buffer.
  Tensor Up(const Tensor& tensor) const;
  Tensor Down(const Tensor& tensor) const {
    return ops::Copy(tensor, Order::kC, {.device = Device(), .gpu = gpu_})
        .value();
  }

  // Whether `found` is on the GPU with the type, shape and bits of `expected`,
  // or both are the same error. Unless `exact_nan`, any two NaN are alike.
  testing::AssertionResult Matches(const absl::StatusOr<Tensor>& found,
                                   const absl::StatusOr<Tensor>& expected,
                                   bool exact_nan = false) const;

  // Every bit is random.
  Tensor Noise(DType dtype, const Dims& shape);
  // Normally distributed, with a few far outliers.
  Tensor Weights(DType dtype, const Dims& shape);

  GpuOptions gpu_;
  std::mt19937 random_;
};

}  // namespace ndwire

#endif  // NDWIRE_TESTS_CUDA_GPU_TEST_H_
