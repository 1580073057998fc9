#include "src/bindings/python/arrays.h"

#include <algorithm>
#include <climits>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "ndwire/ops.h"
#include "ndwire/status.h"
#include "src/bindings/python/call.h"
#include "src/bindings/python/devices.h"
#include "src/bindings/python/dlpack.h"
#include "src/bindings/python/numpy_api.h"

namespace ndwire::python {
namespace {

// A framework that need not be installed. Its handles are never freed.
class Library {
 public:
  constexpr Library(const char* name, const char* array_name,
                    const char* helpers_name)
      : name_(name), array_name_(array_name), helpers_name_(helpers_name) {}

  // The module that knows its rules. Importing it imports the framework.
  nb::handle helpers() {
    if (!helpers_) helpers_ = nb::module_::import_(helpers_name_).release();
    return helpers_;
  }

  // Null until someone else has imported it: no array exists before that.
  nb::handle array_type() {
    if (!array_type_) {
      PyObject* module = PyDict_GetItemString(PyImport_GetModuleDict(), name_);
      if (module == nullptr) return {};
      nb::object type = nb::getattr(module, array_name_, nb::none());
      if (type.is_type()) array_type_ = type.release();
    }
    return array_type_;
  }

  bool Made(nb::handle object) {
    return array_type() && nb::isinstance(object, array_type_);
  }

 private:
  const char* name_;
  const char* array_name_;
  const char* helpers_name_;
  nb::handle array_type_;
  nb::handle helpers_;
};

Library torch("torch", "Tensor", "ndwire._torch");
Library jax("jax", "Array", "ndwire._jax");
nb::handle quantized_type;  // Never freed.

bool IsNumpyScalar(nb::handle object) {
  return PyArray_IsScalar(object.ptr(), Generic);
}

// A copy of a number or a vector of numbers, which must convert safely.
template <typename T>
std::vector<T> ToVector(nb::handle numbers, int numpy_type) {
  const nb::object any = Own(PyArray_FROM_O(numbers.ptr()));
  const nb::object array =
      Own(PyArray_FROMANY(any.ptr(), numpy_type, 0, 1, NPY_ARRAY_CARRAY_RO));
  const T* first = static_cast<const T*>(PyArray_DATA(AsArray(array)));
  return {first, first + PyArray_SIZE(AsArray(array))};
}

// A vector as an array if `per_axis`, else its one element.
template <typename T>
nb::object FromVector(const std::vector<T>& numbers, bool per_axis) {
  if (!per_axis) return nb::cast(numbers.front());
  const Tensor tensor =
      Unwrap(Tensor::Allocate(DTypeOf<T>(), {std::ssize(numbers)}));
  std::ranges::copy(numbers, reinterpret_cast<T*>(tensor.mutable_data()));
  return TensorToNumpy(tensor);
}

// The same memory as elements of `dtype`.
Tensor Retype(const Tensor& tensor, DType dtype) {
  const Tensor retyped = Unwrap(
      tensor.writable() ? Tensor::Wrap(dtype, tensor.shape(), tensor.strides(),
                                       tensor.mutable_data(), tensor.owner())
                        : Tensor::Wrap(dtype, tensor.shape(), tensor.strides(),
                                       tensor.data(), tensor.owner()));
  return Unwrap(retyped.LocatedOn(tensor.device()));
}

nb::object TensorToProducer(const Tensor& tensor) {
  return tensor.device().gpu() ? TensorToCudaArray(tensor)
                               : TensorToNumpy(tensor);
}

Tensor QuantizedToTensor(nb::handle quantized, Access access) {
  if (access == Access::kWrite) {
    Raise(PyExc_TypeError, "a quantized array cannot be filled");
  }
  const Tensor values = ToTensor(quantized.attr("values"));
  const auto* info = std::ranges::find_if(kDTypes, [&](const DTypeInfo& type) {
    return IsQuantized(type.dtype) && type.component == values.dtype();
  });
  if (info == std::end(kDTypes)) {
    Raise(PyExc_TypeError,
          absl::StrFormat("quantized values are %s, but must be int8, uint8, "
                          "int16, uint16 or int32",
                          DTypeName(values.dtype())));
  }
  Tensor tensor = Retype(values, info->dtype);
  const nb::object scale = quantized.attr("scale");
  if (scale.is_none()) return tensor;
  Quantization quantization = {
      ToVector<double>(scale, NPY_DOUBLE),
      ToVector<int64_t>(quantized.attr("zero_point"), NPY_INT64)};
  if (const nb::object axis = quantized.attr("axis"); !axis.is_none()) {
    quantization.axis = std::clamp<int64_t>(ToInteger(axis), INT_MIN, INT_MAX);
  }
  return Unwrap(tensor.WithParams({.quantization = std::move(quantization)}));
}

nb::object TensorToQuantized(const Tensor& tensor) {
  const nb::object values =
      TensorToProducer(Retype(tensor, Info(tensor.dtype()).component));
  const std::optional<Quantization>& known = tensor.params().quantization;
  if (!known) return quantized_type(values, nb::none());
  const bool per_axis = known->axis.has_value();
  return quantized_type(values, FromVector(known->scales, per_axis),
                        FromVector(known->zero_points, per_axis),
                        per_axis ? nb::cast(*known->axis) : nb::none());
}

Tensor TorchToTensor(nb::handle tensor, Access access) {
  const nb::object exported = torch.helpers().attr("export")(
      tensor, access == Access::kWrite, access != Access::kStore);
  if (exported.type().is(quantized_type)) {
    return QuantizedToTensor(exported, access);
  }
  return DlpackToTensor(exported[0], access,
                        Unwrap(ParseDType(Utf8(exported[1]))));
}

nb::object TensorToTorch(const Tensor& tensor) {
  if (IsQuantized(tensor.dtype())) {
    return torch.helpers().attr("from_quantized")(TensorToQuantized(tensor));
  }
  // Raises for a type that torch lacks, before DLPack sees it.
  const nb::object convert =
      torch.helpers().attr("importer")(ToStr(DTypeName(tensor.dtype())));
  return convert(TensorToDlpack(tensor));
}

}  // namespace

void InitArrays() {
  InitNumpyArrays();
  quantized_type =
      nb::getattr(nb::module_::import_("ndwire._quantized"), "Quantized")
          .release();
}

Framework ParseFramework(nb::handle name) {
  const std::string_view text = Utf8(name);
  if (text == "numpy") return Framework::kNumpy;
  if (text == "dlpack") return Framework::kDlpack;
  if (text != "torch" && text != "jax") {
    Raise(PyExc_ValueError,
          "framework is \"" + Printable(text) +
              R"(", but must be "numpy", "torch", "jax" or "dlpack")");
  }
  // A missing framework is reported before any work is done.
  (text == "torch" ? torch : jax).helpers();
  return text == "torch" ? Framework::kTorch : Framework::kJax;
}

bool IsPlainTorchTensor(nb::handle object) {
  return object.type().is(torch.array_type());
}

Framework FrameworkOf(nb::handle object) {
  return !PyArray_Check(object.ptr()) && torch.Made(object)
             ? Framework::kTorch
             : Framework::kDlpack;
}

bool IsArray(nb::handle object) {
  return PyArray_Check(object.ptr()) || IsNumpyScalar(object) ||
         torch.Made(object) || jax.Made(object) ||
         object.type().is(quantized_type) ||
         nb::hasattr(object.type(), "__dlpack__");
}

Tensor ToTensor(nb::handle array, Access access) {
  Tensor tensor = ToOperand(array, access);
  if (const Device device = tensor.device(); device.gpu()) {
    Check(OrderStreams(device, CurrentStream(device), nullptr));
  }
  return tensor;
}

Tensor ToOperand(nb::handle array, Access access) {
  if (PyArray_Check(array.ptr())) return NumpyToTensor(array, access);
  if (torch.Made(array)) return TorchToTensor(array, access);
  if (IsNumpyScalar(array) && access != Access::kWrite) {
    return NumpyToTensor(Own(PyArray_FromScalar(array.ptr(), nullptr)), access);
  }
  if (array.type().is(quantized_type)) return QuantizedToTensor(array, access);
  if (jax.Made(array)) {
    return NumpyToTensor(
        jax.helpers().attr("export")(array, access == Access::kWrite), access);
  }
  if (nb::hasattr(array.type(), "__dlpack__")) {
    const std::optional<Device> gpu = GpuOf(array);
    return gpu ? GpuProducerToTensor(array, *gpu, access)
               : DlpackToTensor(array, access);
  }
  Raise(PyExc_TypeError, "found " + TypeName(array) +
                             ", but need a NumPy, torch, jax or DLPack array");
}

nb::object FromTensor(const Tensor& tensor, Framework framework) {
  if (framework == Framework::kTorch) return TensorToTorch(tensor);
  if (tensor.device().gpu() && framework != Framework::kDlpack) {
    const ops::Options to_host = {.device = Device(),
                                  .gpu = {CurrentStream(tensor.device())}};
    return FromTensor(Unwrap(ops::Copy(tensor, tensor.order(), to_host)),
                      framework);
  }
  nb::object array = IsQuantized(tensor.dtype()) ? TensorToQuantized(tensor)
                                                 : TensorToProducer(tensor);
  if (framework != Framework::kJax) return array;
  return jax.helpers().attr("from_numpy")(array,
                                          ToStr(DTypeName(tensor.dtype())));
}

DType ToDType(nb::handle dtype) {
  if (PyUnicode_Check(dtype.ptr())) return Unwrap(ParseDType(Utf8(dtype)));
  if (std::string_view(Py_TYPE(dtype.ptr())->tp_name) == "torch.dtype") {
    return ToDType(nb::str(dtype).attr("removeprefix")("torch."));
  }
  PyArray_Descr* descr = nullptr;
  PyArray_DescrConverter(dtype.ptr(), &descr);
  return DTypeOfDescr(Own(descr));
}

}  // namespace ndwire::python
