#ifndef NDWIRE_SRC_OPS_VIEW_H_
#define NDWIRE_SRC_OPS_VIEW_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "ndwire/dtype.h"
#include "ndwire/tensor.h"

namespace ndwire::ops {

// What the loops need of a tensor or a number. It owns nothing.
struct View {
  DType dtype;
  const std::byte* data;
  std::span<const int64_t> shape;
  std::span<const int64_t> strides;
  Device device;

  // The stride along the axis that is `back` from the last, when broadcast.
  int64_t StrideFromEnd(size_t back) const {
    if (back >= shape.size()) return 0;
    const size_t axis = shape.size() - 1 - back;
    return shape[axis] == 1 ? 0 : strides[axis];
  }

  const std::byte* At(int64_t offset) const {
    return data + offset * static_cast<int64_t>(DTypeSize(dtype));
  }

  // Of an output only.
  std::byte* MutableAt(int64_t offset) const {
    return const_cast<std::byte*>(At(offset));
  }

  // The same bytes as another type of their size.
  View As(DType other) const { return {other, data, shape, strides, device}; }
};

// An array, and the type that a kernel wants it in.
struct Input {
  View view;
  DType dtype;
};

inline View ViewOf(const Tensor& tensor) {
  return {tensor.dtype(), tensor.data(), tensor.shape(), tensor.strides(),
          tensor.device()};
}

}  // namespace ndwire::ops

#endif  // NDWIRE_SRC_OPS_VIEW_H_
