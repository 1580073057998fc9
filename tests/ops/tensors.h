// Short ways to make tensors and to read them.

#ifndef NDWIRE_TESTS_OPS_TENSORS_H_
#define NDWIRE_TESTS_OPS_TENSORS_H_

#include <algorithm>
#include <numeric>
#include <random>
#include <vector>

#include "ndwire/ops.h"
#include "tests/support/simd_paths.h"
#include "tests/support/status_matchers.h"

namespace ndwire::ops {

using Doubles = std::vector<double>;

template <typename T>
Tensor Make(const std::vector<T>& values, const Dims& shape = {-1}) {
  const Tensor tensor =
      Tensor::Allocate(DTypeOf<T>(), {std::ssize(values)}).value();
  std::ranges::copy(values, reinterpret_cast<T*>(tensor.mutable_data()));
  return tensor.Reshape(shape).value();
}

inline Dims IndexAt(const Dims& shape, int64_t position) {
  Dims index(shape.size());
  for (size_t i = shape.size(); i-- > 0; position /= shape[i]) {
    index[i] = position % shape[i];
  }
  return index;
}

// The elements in C order. The type must be T.
template <typename T>
std::vector<T> Values(const absl::StatusOr<Tensor>& tensor) {
  if (!tensor.ok() || tensor->dtype() != DTypeOf<T>()) {
    ADD_FAILURE() << "not of the expected type: " << tensor.status();
    return {};
  }
  std::vector<T> values(tensor->size());
  for (int64_t i = 0; i < tensor->size(); ++i) {
    values[i] = tensor->at<T>(IndexAt(tensor->shape(), i));
  }
  return values;
}

inline Doubles AsDoubles(const absl::StatusOr<Tensor>& tensor) {
  return Values<double>(tensor.ok() ? Cast(*tensor, DType::kFloat64) : tensor);
}

template <typename T>
testing::AssertionResult IsRefused(const T& result, std::string_view text) {
  return HasStatus(result, absl::StatusCode::kInvalidArgument, text);
}

// Whole numbers from 1 to 9, with axes that are permuted, sliced or reversed.
inline Tensor RandomView(DType dtype, const Dims& shape, std::mt19937& random) {
  Dims axes(shape.size());
  std::iota(axes.begin(), axes.end(), 0);
  if (random() % 2 == 0) std::ranges::shuffle(axes, random);
  Dims steps;
  Dims stored(shape.size());
  for (size_t i = 0; i < shape.size(); ++i) {
    steps.push_back(Dims{1, 1, 1, 1, -1, 2}[random() % 6]);
    stored[axes[i]] = shape[i] * std::abs(steps[i]);
  }
  std::vector<int8_t> values(CountElements(stored).value());
  for (int8_t& value : values) value = static_cast<int8_t>(1 + random() % 9);
  Tensor view =
      Cast(Make(values, stored), dtype).value().Transpose(axes).value();
  for (int i = 0; i < std::ssize(shape); ++i) {
    view = view.Slice(i, {.step = steps[i]}).value();
  }
  return view;
}

// Up to about 40,000 elements, with short and long axes.
inline Dims RandomShape(std::mt19937& random) {
  Dims shape(random() % 5);
  int64_t room = 40'000 >> random() % 8;
  for (int64_t& extent : shape) {
    const int64_t most = Dims{4, 70, 3000}[random() % 3];
    extent = 1 + static_cast<int64_t>(random() % std::min(most, room));
    room /= extent;
  }
  std::ranges::shuffle(shape, random);
  return shape;
}

}  // namespace ndwire::ops

#endif  // NDWIRE_TESTS_OPS_TENSORS_H_
