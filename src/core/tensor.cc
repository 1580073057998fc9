#include "ndwire/tensor.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <utility>

#include "absl/strings/str_format.h"
#include "ndwire/buffer.h"
#include "src/core/gpu.h"
#include "src/core/status.h"

namespace ndwire {
namespace {

absl::Status CheckQuantization(const Quantization& quantization, DType dtype,
                               const Dims& shape) {
  if (!IsQuantized(dtype)) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "%s has no scale or zero point; only the qint and quint types do",
        DTypeName(dtype)));
  }
  const std::optional<int> axis = quantization.axis;
  if (axis && (*axis < 0 || std::cmp_greater_equal(*axis, shape.size()))) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "the quantized axis is %d, but the rank is %d", *axis, shape.size()));
  }
  const size_t needed = axis ? shape[*axis] : 1;
  if (quantization.scales.size() != needed ||
      quantization.zero_points.size() != needed) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "found %d scales and %d zero points, but %d of each are needed",
        quantization.scales.size(), quantization.zero_points.size(), needed));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Tensor> Tensor::Wrap(DType dtype, Dims shape, Dims strides,
                                    void* data,
                                    std::shared_ptr<const void> owner) {
  Tensor tensor;
  NDWIRE_ASSIGN_OR_RETURN(tensor.size_, CountElements(shape, DTypeSize(dtype)));
  if (!strides.empty() && strides.size() != shape.size()) {
    return absl::InvalidArgumentError(
        absl::StrFormat("strides %s do not have the rank of shape %s",
                        DimsToString(strides), DimsToString(shape)));
  }
  tensor.strides_ = strides.empty() ? DenseStrides(shape) : std::move(strides);
  tensor.shape_ = std::move(shape);
  tensor.data_ = static_cast<std::byte*>(data);
  tensor.owner_ = std::move(owner);
  tensor.dtype_ = dtype;
  return tensor;
}

absl::StatusOr<Tensor> Tensor::Wrap(DType dtype, Dims shape, Dims strides,
                                    const void* data,
                                    std::shared_ptr<const void> owner) {
  absl::StatusOr<Tensor> tensor =
      Wrap(dtype, std::move(shape), std::move(strides), const_cast<void*>(data),
           std::move(owner));
  if (tensor.ok()) tensor->writable_ = false;
  return tensor;
}

absl::StatusOr<Tensor> Tensor::Allocate(DType dtype, Dims shape, Order order) {
  NDWIRE_ASSIGN_OR_RETURN(const size_t count,
                          CountElements(shape, DTypeSize(dtype)));
  NDWIRE_ASSIGN_OR_RETURN(const Buffer buffer,
                          Buffer::Allocate(count * DTypeSize(dtype)));
  if (IsText(dtype)) {
    std::uninitialized_default_construct_n(
        reinterpret_cast<std::string_view*>(buffer.data()), count);
  }
  Tensor tensor;
  tensor.data_ = buffer.data();
  tensor.size_ = static_cast<int64_t>(count);
  tensor.strides_ = DenseStrides(shape, order);
  tensor.shape_ = std::move(shape);
  tensor.owner_ = buffer.owner();
  tensor.dtype_ = dtype;
  return tensor;
}

absl::StatusOr<Tensor> Tensor::Allocate(DType dtype, Dims shape, Order order,
                                        Device device, void* stream) {
  if (!device.gpu()) return Allocate(dtype, std::move(shape), order);
  NDWIRE_ASSIGN_OR_RETURN(const size_t count,
                          CountElements(shape, DTypeSize(dtype)));
  NDWIRE_ASSIGN_OR_RETURN(const Buffer buffer,
                          AllocateOn(device, count * DTypeSize(dtype), stream));
  NDWIRE_ASSIGN_OR_RETURN(const Tensor tensor,
                          Wrap(dtype, shape, DenseStrides(shape, order),
                               buffer.data(), buffer.owner()));
  return tensor.LocatedOn(device);
}

absl::StatusOr<Tensor> Tensor::LocatedOn(Device device) const {
  NDWIRE_RETURN_IF_ERROR(CheckDevice(device));
  if (device.gpu() && IsText(dtype_)) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "a tensor of %s cannot lie on %s; text stays on the cpu",
        DTypeName(dtype_), DeviceName(device)));
  }
  const size_t alignment = std::min<size_t>(DTypeSize(dtype_), 8);
  if (device.gpu() && reinterpret_cast<uintptr_t>(data_) % alignment != 0) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "the address of a %s tensor on %s is %p, but must be a multiple of %d",
        DTypeName(dtype_), DeviceName(device), data_, alignment));
  }
  Tensor tensor = *this;
  tensor.device_ = device;
  return tensor;
}

absl::StatusOr<Tensor> Tensor::FromText(
    DType dtype, Dims shape, std::span<const std::string_view> values) {
  if (!IsText(dtype)) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "text must be string or bytes, not %s", DTypeName(dtype)));
  }
  NDWIRE_ASSIGN_OR_RETURN(const size_t count, CountElements(shape));
  if (count != values.size()) {
    return absl::InvalidArgumentError(
        absl::StrFormat("found %d values, but shape %s holds %d", values.size(),
                        DimsToString(shape), count));
  }
  size_t text_size = 0;
  for (size_t i = 0; i < count; ++i) {
    text_size += values[i].size();
    if (dtype == DType::kBytes) continue;
    if (const size_t at = FindInvalidUtf8(values[i]); at != values[i].npos) {
      return absl::InvalidArgumentError(absl::StrFormat(
          "string %d is not valid UTF-8 at byte %d (0x%02x); use the dtype "
          "bytes for other data",
          i, at, static_cast<uint8_t>(values[i][at])));
    }
  }
  NDWIRE_ASSIGN_OR_RETURN(const Buffer buffer,
                          Buffer::Allocate(values.size_bytes() + text_size));
  auto* element = reinterpret_cast<std::string_view*>(buffer.data());
  auto* text = reinterpret_cast<char*>(element + count);
  for (const std::string_view value : values) {
    std::construct_at(element++, text, value.size());
    text = std::ranges::copy(value, text).out;
  }
  return Wrap(dtype, std::move(shape), {}, buffer.data(), buffer.owner());
}

const TypeParams& Tensor::params() const {
  static const TypeParams& defaults = *new TypeParams;
  return params_ ? *params_ : defaults;
}

Order Tensor::order() const {
  return !contiguous(Order::kC) && contiguous(Order::kFortran) ? Order::kFortran
                                                               : Order::kC;
}

absl::StatusOr<Tensor> Tensor::WithParams(TypeParams params) const {
  Tensor tensor = *this;
  if (params == TypeParams()) {
    tensor.params_ = nullptr;
    return tensor;
  }
  if (params.quantization) {
    NDWIRE_RETURN_IF_ERROR(
        CheckQuantization(*params.quantization, dtype_, shape_));
  }
  if (params.time_count == 0) {
    return absl::InvalidArgumentError(
        "a tick is 0 time units, but must be 1 or more");
  }
  const bool timed =
      params.time_unit != TimeUnit::kGeneric || params.time_count != 1;
  if (timed && Info(dtype_).kind != DTypeKind::kTime) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "%s has no time unit; only datetime64 and timedelta64 do",
        DTypeName(dtype_)));
  }
  const bool formed =
      params.text_form != TextForm::kVariable || params.text_width != 0;
  if (formed && !IsText(dtype_)) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "%s has no text form; only string and bytes do", DTypeName(dtype_)));
  }
  tensor.params_ = std::make_shared<const TypeParams>(std::move(params));
  return tensor;
}

}  // namespace ndwire
