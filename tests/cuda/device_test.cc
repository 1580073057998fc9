// Asking for a GPU where none can be used, with and without CUDA built in.

#include "ndwire/device.h"

#include <gtest/gtest.h>

#include "ndwire/ndwire.h"
#include "ndwire/ops.h"
#include "tests/support/status_matchers.h"

namespace ndwire {
namespace {

TEST(DeviceTest, ParsesNames) {
  for (const char* const name : {"cpu", "cuda:0", "cuda:31"}) {
    EXPECT_EQ(DeviceName(ParseDevice(name).value()), name);
  }
  EXPECT_EQ(ParseDevice("cuda").value(), Device::Cuda(0));
  for (const char* const name :
       {"", "gpu", "cuda:", "cuda:-1", "cuda:1x", "cuda:99999", "cpu:0"}) {
    EXPECT_TRUE(HasStatus(ParseDevice(name), absl::StatusCode::kInvalidArgument,
                          "cpu, cuda and cuda:NUMBER"))
        << name;
  }
}

TEST(DeviceTest, EveryCallSaysWhyADeviceCannotBeUsed) {
  const Device missing = Device::Cuda(999);
  const Tensor x = ops::Zeros(DType::kFloat32, {3}).value();
  const Buffer message = Encode(x).value();
  for (const absl::Status& status :
       {CheckDevice(missing), Synchronize(missing),
        x.LocatedOn(missing).status(),
        ops::Copy(x, Order::kC, {.device = missing}).status(),
        ops::Zeros(x.dtype(), {3}, {.device = missing}).status(),
        Decode(message.span(), {.device = missing}).status()}) {
    EXPECT_TRUE(HasStatus(status, absl::StatusCode::kFailedPrecondition,
                          "cannot use cuda:999: "));
  }
}

}  // namespace
}  // namespace ndwire
