#ifndef NDWIRE_TENSOR_H_
#define NDWIRE_TENSOR_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <type_traits>

#include "absl/status/statusor.h"
#include "ndwire/device.h"
#include "ndwire/dtype.h"
#include "ndwire/layout.h"

namespace ndwire {

// The part of an axis that Python writes start:stop:step, with its rules.
struct Range {
  std::optional<int64_t> start;
  std::optional<int64_t> stop;
  int64_t step = 1;
};

// An n-dimensional array in host byte order. A Tensor is a handle: copies and
// views share the elements, and `const` covers the handle only.
//
// Errors are InvalidArgument, or ResourceExhausted for a size that overflows or
// cannot be allocated.
class Tensor {
 public:
  // An empty float32 vector.
  Tensor() = default;

  // New memory aligned to 64 bytes, not initialized. Text elements are empty.
  static absl::StatusOr<Tensor> Allocate(DType dtype, Dims shape,
                                         Order order = Order::kC);
  // The same on `device`, in the order of `stream` (see GpuOptions).
  static absl::StatusOr<Tensor> Allocate(DType dtype, Dims shape, Order order,
                                         Device device, void* stream = nullptr);

  // A view of memory that exists already; `data` is the element at index 0.
  // Empty `strides` mean C order. The tensor and its views keep `owner` alive.
  // Without one the memory is borrowed, and must outlive them.
  static absl::StatusOr<Tensor> Wrap(DType dtype, Dims shape, Dims strides,
                                     void* data,
                                     std::shared_ptr<const void> owner = {});
  // The same, read-only.
  static absl::StatusOr<Tensor> Wrap(DType dtype, Dims shape, Dims strides,
                                     const void* data,
                                     std::shared_ptr<const void> owner = {});

  // Borrows `values`, a container of C++ numbers, as `shape` in C order.
  template <typename Container>
  static absl::StatusOr<Tensor> Borrow(Container& values, const Dims& shape) {
    const std::span span(values);
    using T = typename decltype(span)::value_type;
    const absl::StatusOr<Tensor> flat = Wrap(
        DTypeOf<T>(), {static_cast<int64_t>(span.size())}, {}, span.data());
    return flat.ok() ? flat->Reshape(shape) : flat;
  }

  // A string or bytes tensor holding a copy of `values`, given in C order.
  // Strings must be valid UTF-8.
  static absl::StatusOr<Tensor> FromText(
      DType dtype, Dims shape, std::span<const std::string_view> values);

  DType dtype() const { return dtype_; }
  const TypeParams& params() const;
  size_t rank() const { return shape_.size(); }
  const Dims& shape() const { return shape_; }
  const Dims& strides() const { return strides_; }
  // The number of elements.
  int64_t size() const { return size_; }
  // The bytes that they would take if contiguous. Of text, without the text.
  size_t size_bytes() const {
    return static_cast<size_t>(size_) * DTypeSize(dtype_);
  }
  bool contiguous(Order order = Order::kC) const {
    return IsContiguous(shape_, strides_, order);
  }
  // kFortran if the tensor is contiguous in that order only, else kC.
  Order order() const;

  // On a GPU, data() is an address there, which the host must not follow.
  Device device() const { return device_; }
  // Says that the memory given to Wrap lies on `device`; ops::Copy moves
  // elements. A GPU holds no text, and needs elements aligned to their size, or
  // to 8 bytes if they are larger.
  absl::StatusOr<Tensor> LocatedOn(Device device) const;

  bool writable() const { return writable_; }
  const std::byte* data() const { return data_; }
  // Null unless writable().
  std::byte* mutable_data() const { return writable_ ? data_ : nullptr; }
  // Null if the memory is borrowed.
  const std::shared_ptr<const void>& owner() const { return owner_; }

  // The element at `index`, which must lie in the shape. T must have the size
  // of an element, and the tensor must be on the host.
  template <typename T>
  const T& at(const Dims& index) const {
    int64_t offset = 0;
    for (size_t i = 0; i < rank(); ++i) offset += index[i] * strides_[i];
    return reinterpret_cast<const T*>(data_)[offset];
  }

  // The same elements with `params`, which must suit the dtype and shape.
  absl::StatusOr<Tensor> WithParams(TypeParams params) const;

  // Views. A negative axis counts from the end. Per-axis quantization follows
  // its axis; Reshape refuses it.

  // Axis i of the result is axis `axes[i]`. By default the axes are reversed.
  absl::StatusOr<Tensor> Transpose(const Dims& axes) const;
  Tensor Transpose() const;
  absl::StatusOr<Tensor> Slice(int axis, const Range& range) const;
  // Fixes `axis` at `index`, and drops it.
  absl::StatusOr<Tensor> Select(int axis, int64_t index) const;
  // NumPy's broadcasting, by zero strides. The result is read-only.
  absl::StatusOr<Tensor> Broadcast(const Dims& shape) const;
  // Reads and refills the elements in `order`; one extent may be -1.
  // FailedPrecondition if no view can do it: ops::Reshape copies then.
  absl::StatusOr<Tensor> Reshape(Dims shape, Order order = Order::kC) const;

 private:
  // Null for a tensor without per-axis quantization.
  const Quantization* per_axis() const;
  void set_quantization(Quantization quantization);

  std::byte* data_ = nullptr;
  int64_t size_ = 0;
  Dims shape_ = {0};
  Dims strides_ = {1};
  std::shared_ptr<const void> owner_;
  std::shared_ptr<const TypeParams> params_;  // Null for the defaults.
  DType dtype_ = DType::kFloat32;
  bool writable_ = true;
  Device device_;
};

}  // namespace ndwire

#endif  // NDWIRE_TENSOR_H_
