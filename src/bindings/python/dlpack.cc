#include "src/bindings/python/dlpack.h"

#include <nanobind/ndarray.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/strings/str_format.h"
#include "src/bindings/python/devices.h"

namespace ndwire::python {
namespace {

using Code = nb::dlpack::dtype_code;

struct DlpackType {
  constexpr DlpackType(DType dtype, Code code, uint8_t lanes = 1)
      : dtype(dtype),
        dlpack{static_cast<uint8_t>(code),
               static_cast<uint8_t>(8 * DTypeSize(dtype) / lanes), lanes} {}

  DType dtype;
  nb::dlpack::dtype dlpack;
};

// DLPack packs types narrower than a byte and ndwire does not, so they are
// not here.
constexpr DlpackType kTypes[] = {
    {DType::kFloat32, Code::Float},
    {DType::kBfloat16, Code::Bfloat},
    {DType::kFloat16, Code::Float},
    {DType::kFloat64, Code::Float},
    {DType::kBool, Code::Bool},
    {DType::kInt8, Code::Int},
    {DType::kInt16, Code::Int},
    {DType::kInt32, Code::Int},
    {DType::kInt64, Code::Int},
    {DType::kUint8, Code::UInt},
    {DType::kUint16, Code::UInt},
    {DType::kUint32, Code::UInt},
    {DType::kUint64, Code::UInt},
    {DType::kComplex32, Code::Complex},
    {DType::kComplex64, Code::Complex},
    {DType::kComplex128, Code::Complex},
    {DType::kFloat8E3m4, Code::Float8_E3M4},
    {DType::kFloat8E4m3, Code::Float8_E4M3},
    {DType::kFloat8E4m3fn, Code::Float8_E4M3FN},
    {DType::kFloat8E4m3fnuz, Code::Float8_E4M3FNUZ},
    {DType::kFloat8E4m3b11fnuz, Code::Float8_E4M3B11FNUZ},
    {DType::kFloat8E5m2, Code::Float8_E5M2},
    {DType::kFloat8E5m2fnuz, Code::Float8_E5M2FNUZ},
    {DType::kFloat8E8m0fnu, Code::Float8_E8M0FNU},
    {DType::kFloat4E2m1fnX2, Code::Float4_E2M1FN, 2},
};

DType FromDlpackType(nb::dlpack::dtype dlpack) {
  for (const DlpackType& type : kTypes) {
    if (type.dlpack == dlpack) return type.dtype;
  }
  Raise(PyExc_TypeError,
        absl::StrFormat("ndwire has no type for DLPack's code %d with %d bits "
                        "and %d lanes",
                        dlpack.code, dlpack.bits, dlpack.lanes));
}

nb::dlpack::dtype ToDlpackType(DType dtype) {
  const auto* type = std::ranges::find(kTypes, dtype, &DlpackType::dtype);
  return type == std::end(kTypes) ? DlpackType(dtype, Code::UInt).dlpack
                                  : type->dlpack;
}

template <typename Array>
Tensor Import(nb::handle producer, Access access, std::optional<DType> given) {
  const auto array = std::make_shared<Array>();
  if (!nb::try_cast(producer, *array, /*convert=*/false)) {
    Raise(PyExc_TypeError, absl::StrFormat("this %s gives no %sDLPack tensor",
                                           TypeName(producer),
                                           Array::ReadOnly ? "" : "writable "));
  }
  const bool on_gpu = array->device_type() == nb::device::cuda::value ||
                      array->device_type() == nb::device::cuda_managed::value;
  if (!on_gpu && array->device_type() != nb::device::cpu::value &&
      array->device_type() != nb::device::cuda_host::value) {
    Raise(PyExc_TypeError,
          absl::StrFormat("the array is on DLPack device type %d, but must be "
                          "in host or CUDA memory",
                          array->device_type()));
  }
  const DType dtype = given ? *given : FromDlpackType(array->dtype());
  const size_t alignment =
      access == Access::kStore ? 1 : DTypeSize(Info(dtype).component);
  const size_t rank = array->ndim();
  Dims shape(array->shape_ptr(), array->shape_ptr() + rank);
  Dims strides(array->stride_ptr(), array->stride_ptr() + rank);
  if (array->size() != 0 &&
      (array->data() == nullptr ||
       reinterpret_cast<uintptr_t>(array->data()) % alignment != 0)) {
    Raise(PyExc_ValueError,
          "the array's memory is absent or unaligned; pass a copy of it");
  }
  Tensor tensor = Unwrap(Tensor::Wrap(
      dtype, std::move(shape), std::move(strides), array->data(), array));
  if (!on_gpu) return tensor;
  const Device device = Device::Cuda(array->device_id());
  RequireDevice(device);
  return Unwrap(tensor.LocatedOn(device));
}

}  // namespace

Tensor DlpackToTensor(nb::handle producer, Access access,
                      std::optional<DType> dtype) {
  return access != Access::kWrite
             ? Import<nb::ndarray<nb::ro>>(producer, access, dtype)
             : Import<nb::ndarray<>>(producer, access, dtype);
}

bool HasDlpackType(DType dtype) {
  return std::ranges::find(kTypes, dtype, &DlpackType::dtype) !=
         std::end(kTypes);
}

nb::object TensorToDlpack(const Tensor& tensor) {
  using Owner = std::shared_ptr<const void>;
  // Consumers ignore DLPack's read-only flag, and torch crashes on a negative
  // stride.
  if (!tensor.writable() ||
      std::ranges::any_of(tensor.strides(), [](int64_t s) { return s < 0; })) {
    Raise(absl::UnimplementedError(
        "a read-only or reversed view cannot be shared through DLPack"));
  }
  const nb::capsule owner(new Owner(tensor.owner()), [](void* held) noexcept {
    delete static_cast<Owner*>(held);
  });
  const absl::InlinedVector<size_t, 4> shape(tensor.shape().begin(),
                                             tensor.shape().end());
  return nb::ndarray<>(tensor.mutable_data(), tensor.rank(), shape.data(),
                       owner, tensor.strides().data(),
                       ToDlpackType(tensor.dtype()),
                       tensor.device().gpu() ? nb::device::cuda::value
                                             : nb::device::cpu::value,
                       tensor.device().index)
      .cast(nb::rv_policy::reference);
}

}  // namespace ndwire::python
