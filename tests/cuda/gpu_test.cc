#include "tests/cuda/gpu_test.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <span>

#include "absl/strings/escaping.h"

namespace ndwire {

Tensor GpuTest::Up(const Tensor& tensor) const {
  const auto width = static_cast<int64_t>(DTypeSize(tensor.dtype()));
  int64_t low = 0;
  int64_t high = tensor.size() > 0 ? 1 : 0;
  for (size_t i = 0; tensor.size() > 0 && i < tensor.rank(); ++i) {
    const int64_t reach = (tensor.shape()[i] - 1) * tensor.strides()[i];
    (reach < 0 ? low : high) += reach;
  }
  const Tensor span = Tensor::Wrap(tensor.dtype(), {high - low}, {},
                                   tensor.data() + low * width)
                          .value();
  const Tensor copy =
      ops::Copy(span, Order::kC, {.device = kGpu, .gpu = gpu_}).value();
  return Tensor::Wrap(tensor.dtype(), tensor.shape(), tensor.strides(),
                      copy.mutable_data() - low * width, copy.owner())
      ->LocatedOn(kGpu)
      ->WithParams(tensor.params())
      .value();
}

testing::AssertionResult GpuTest::Matches(
    const absl::StatusOr<Tensor>& found, const absl::StatusOr<Tensor>& expected,
    bool exact_nan) const {
  if (!found.ok() || !expected.ok()) {
    return testing::AssertionResult(found.status() == expected.status())
           << found.status() << ", but on the CPU " << expected.status();
  }
  const DType dtype = expected->dtype();
  if (!found->device().gpu() || found->dtype() != dtype ||
      found->shape() != expected->shape() ||
      found->params() != expected->params()) {
    return testing::AssertionFailure()
           << DTypeName(found->dtype()) << DimsToString(found->shape())
           << " on " << DeviceName(found->device()) << ", but on the CPU "
           << DTypeName(dtype) << DimsToString(expected->shape());
  }
  const Tensor both[] = {Down(*found), ops::Copy(*expected).value()};
  const DType part = Info(dtype).component;
  const size_t width = DTypeSize(part);
  const auto is_nan = [&](const std::byte* at) {
    const Tensor one = Tensor::Wrap(part, {}, {}, at).value();
    const auto value = ops::Cast(one, DType::kFloat64)->at<double>({});
    // Floats under 8 bits make a zero of NaN, and its sign shows: 0 / 0 is
    // negative on x86 and positive on a GPU.
    return Info(part).bits < 8 ? value == 0 : std::isnan(value);
  };
  for (size_t at = 0; at < expected->size_bytes(); at += width) {
    const std::byte* const a = both[0].data() + at;
    const std::byte* const b = both[1].data() + at;
    if (std::memcmp(a, b, width) == 0) continue;
    if (!exact_nan && IsFloat(part) && is_nan(a) && is_nan(b)) continue;
    const auto hex = [&](const std::byte* bytes) {
      return absl::BytesToHexString(
          {reinterpret_cast<const char*>(bytes), width});
    };
    return testing::AssertionFailure()
           << DTypeName(part) << " number " << at / width << " has the bytes "
           << hex(a) << ", but on the CPU " << hex(b);
  }
  return testing::AssertionSuccess();
}

Tensor GpuTest::Noise(DType dtype, const Dims& shape) {
  Tensor tensor = Tensor::Allocate(dtype, shape).value();
  const unsigned mask = (1U << std::min<int>(Info(dtype).bits, 8)) - 1;
  for (std::byte& byte :
       std::span(tensor.mutable_data(), tensor.size_bytes())) {
    byte = static_cast<std::byte>(random_() & mask);
  }
  return tensor;
}

Tensor GpuTest::Weights(DType dtype, const Dims& shape) {
  const Tensor tensor = Tensor::Allocate(DType::kFloat64, shape).value();
  std::normal_distribution<double> normal(0, 0.05);
  for (double& value : std::span(
           reinterpret_cast<double*>(tensor.mutable_data()), tensor.size())) {
    value = normal(random_) * (random_() % 5000 == 0 ? 3000 : 1);
  }
  return ops::Cast(tensor, dtype).value();
}

}  // namespace ndwire
