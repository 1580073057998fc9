#include "ndwire/layout.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace ndwire {
namespace {

Dims AxesOf(size_t rank, Order order) {
  Dims axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  if (order == Order::kFortran) std::ranges::reverse(axes);
  return axes;
}

bool FillsBlock(const Dims& shape, const Dims& strides, const Dims& axes) {
  if (std::ranges::find(shape, 0) != shape.end()) return true;
  int64_t expected = 1;
  for (size_t i = axes.size(); i-- > 0;) {
    if (shape[axes[i]] > 1 && strides[axes[i]] != expected) return false;
    expected *= shape[axes[i]];
  }
  return true;
}

}  // namespace

absl::StatusOr<int64_t> CountElements(const Dims& shape, size_t element_size) {
  if (shape.size() > kMaxRank) {
    return absl::ResourceExhaustedError(absl::StrFormat(
        "the rank is %d, but at most %d is allowed", shape.size(), kMaxRank));
  }
  int64_t count = 1;
  auto bytes = static_cast<int64_t>(element_size);
  for (const int64_t extent : shape) {
    if (extent < 0) {
      return absl::InvalidArgumentError(absl::StrFormat(
          "shape %s has a negative extent; each must be 0 or more",
          DimsToString(shape)));
    }
    // Zeros are left out so that strides cannot overflow either.
    if (__builtin_mul_overflow(bytes, std::max<int64_t>(extent, 1), &bytes)) {
      return absl::ResourceExhaustedError(absl::StrFormat(
          "shape %s of %d-byte elements overflows; an array must be smaller "
          "than 2^63 bytes",
          DimsToString(shape), element_size));
    }
    count *= extent;
  }
  return count;
}

Dims DenseStrides(const Dims& shape, Order order) {
  // Without a list of axes, since every new tensor comes here.
  Dims strides = shape;
  int64_t stride = 1;
  for (size_t i = 0; i < shape.size(); ++i) {
    int64_t& slot = strides[order == Order::kC ? shape.size() - 1 - i : i];
    const int64_t extent = std::exchange(slot, stride);
    stride *= std::max<int64_t>(extent, 1);
  }
  return strides;
}

Dims DenseStrides(const Dims& shape, const Dims& axes) {
  Dims strides(shape.size());
  int64_t stride = 1;
  for (size_t i = axes.size(); i-- > 0;) {
    strides[axes[i]] = stride;
    stride *= std::max<int64_t>(shape[axes[i]], 1);
  }
  return strides;
}

Dims StorageAxes(const Dims& shape, const Dims& strides) {
  Dims axes = AxesOf(shape.size(), Order::kC);
  Dims moving;
  for (const int64_t axis : axes) {
    if (shape[axis] > 1) moving.push_back(axis);
  }
  std::ranges::sort(moving, {}, [&](int64_t axis) {
    return std::pair(-std::abs(strides[axis]), axis);
  });
  size_t next = 0;
  for (int64_t& axis : axes) {
    if (shape[axis] > 1) axis = moving[next++];
  }
  return axes;
}

bool IsContiguous(const Dims& shape, const Dims& strides, Order order) {
  if (shape.size() == 1) return shape[0] <= 1 || strides[0] == 1;
  return FillsBlock(shape, strides, AxesOf(shape.size(), order));
}

bool IsDense(const Dims& shape, const Dims& strides) {
  return FillsBlock(shape, strides, StorageAxes(shape, strides));
}

std::string DimsToString(const Dims& dims) {
  return absl::StrCat("[", absl::StrJoin(dims, ", "), "]");
}

}  // namespace ndwire
