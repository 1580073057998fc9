#include "src/bindings/python/devices.h"

#include <cstdint>
#include <memory>
#include <string>

#include "absl/strings/str_format.h"
#include "src/bindings/python/call.h"
#include "src/bindings/python/dlpack.h"

namespace ndwire::python {
namespace {

// DLPack's numbers.
constexpr int kDlpackCuda = 2;
constexpr int kDlpackCudaManaged = 13;
constexpr int64_t kNoStream = -1;
constexpr int64_t kDefaultStream = 1;

struct CudaArray {
  Tensor tensor;
  // On which its values are ready.
  void* stream;
};

nb::object Helper(const char* name) {
  return nb::module_::import_("ndwire._devices").attr(name);
}

void* AsStream(int64_t number) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): Python has streams as numbers.
  return number == kDefaultStream ? nullptr : reinterpret_cast<void*>(number);
}

nb::tuple DlpackDevice(const CudaArray& array) {
  return nb::make_tuple(kDlpackCuda, array.tensor.device().index);
}

nb::object Export(const CudaArray& array, nb::handle stream,
                  nb::handle /*max_version*/, nb::handle device,
                  nb::handle copy) {
  if (copy.ptr() == Py_True ||
      !(device.is_none() || DlpackDevice(array).equal(device))) {
    Raise(PyExc_BufferError,
          "a CudaArray is only shared where it is; ndwire.ops.copy copies it");
  }
  if (!HasDlpackType(array.tensor.dtype())) {
    Raise(PyExc_BufferError, absl::StrFormat("DLPack has no type for %s",
                                             DTypeName(array.tensor.dtype())));
  }
  const int64_t number = stream.is_none() ? kDefaultStream : ToInteger(stream);
  if (number != kNoStream) {
    Check(OrderStreams(array.tensor.device(), array.stream, AsStream(number)));
  }
  return TensorToDlpack(array.tensor);
}

nb::tuple ShapeOf(const CudaArray& array) {
  nb::list shape;
  for (const int64_t extent : array.tensor.shape()) shape.append(extent);
  return nb::tuple(shape);
}

// For use on `stream`. Consumers wait for the array's own stream, and it is
// freed there, so that stream in turn waits for this use when it ends.
Tensor Lend(const CudaArray& array, void* stream) {
  const Tensor& tensor = array.tensor;
  if (stream == array.stream) return tensor;
  Check(OrderStreams(tensor.device(), array.stream, stream));
  const std::shared_ptr<const void> loan(
      tensor.data(), [array, stream](const void* /*data*/) {
        // It fails only if the context is lost, which the next call reports.
        OrderStreams(array.tensor.device(), stream, array.stream).IgnoreError();
      });
  const Tensor lent =
      Unwrap(Tensor::Wrap(tensor.dtype(), tensor.shape(), tensor.strides(),
                          tensor.mutable_data(), loan));
  return Unwrap(
      Unwrap(lent.WithParams(tensor.params())).LocatedOn(tensor.device()));
}

}  // namespace

void RequireDevice(Device device) {
  if (const absl::Status usable = CheckDevice(device); !usable.ok()) {
    Raise(absl::UnimplementedError(usable.message()));
  }
}

void* CurrentStream(Device device) {
  if (!device.gpu()) return nullptr;
  return AsStream(ToInteger(Helper("current_stream")(device.index)));
}

std::optional<Device> ToDevice(nb::handle device, Framework framework) {
  if (device.is_none()) return std::nullopt;
  const Device parsed = Unwrap(ParseDevice(Utf8(Helper("name_of")(device))));
  RequireDevice(parsed);
  if (parsed.gpu() && framework != Framework::kTorch &&
      framework != Framework::kDlpack) {
    Raise(PyExc_ValueError,
          "arrays on " + DeviceName(parsed) +
              R"( need framework="torch" or framework="dlpack")");
  }
  return parsed;
}

void SetDevice(nb::handle device, Framework framework, ReadOptions& options) {
  options.device = ToDevice(device, framework).value_or(Device());
  options.gpu.stream = CurrentStream(options.device);
}

std::optional<Device> GpuOf(nb::handle producer) {
  if (!nb::hasattr(producer, "__dlpack_device__")) return std::nullopt;
  const nb::object place = producer.attr("__dlpack_device__")();
  const int64_t type = ToInteger(place[0]);
  if (type != kDlpackCuda && type != kDlpackCudaManaged) return std::nullopt;
  return Device::Cuda(static_cast<int16_t>(ToInteger(place[1])));
}

Tensor GpuProducerToTensor(nb::handle producer, Device device, Access access) {
  RequireDevice(device);
  void* const stream = CurrentStream(device);
  // Its own arrays keep the types and parameters that DLPack would lose.
  if (nb::isinstance<CudaArray>(producer)) {
    return Lend(nb::cast<const CudaArray&>(producer), stream);
  }
  const int64_t number =
      stream == nullptr ? kDefaultStream : reinterpret_cast<intptr_t>(stream);
  return DlpackToTensor(Helper("export")(producer, number), access);
}

nb::object TensorToCudaArray(const Tensor& tensor) {
  return nb::cast(CudaArray{tensor, CurrentStream(tensor.device())});
}

void DefineDevices(nb::module_& module) {
  using Self = const CudaArray&;
  nb::class_<CudaArray>(module, "CudaArray",
                        "An array on a GPU, for ndwire's own calls and any "
                        "library's from_dlpack.")
      .def_prop_ro("shape", ShapeOf)
      .def_prop_ro(
          "dtype",
          [](Self array) { return ToStr(DTypeName(array.tensor.dtype())); })
      .def_prop_ro(
          "device",
          [](Self array) { return ToStr(DeviceName(array.tensor.device())); })
      .def("__dlpack_device__", DlpackDevice)
      .def("__dlpack__", Export, nb::kw_only(), nb::arg("stream") = nb::none(),
           nb::arg("max_version") = nb::none(),
           nb::arg("dl_device") = nb::none(), nb::arg("copy") = nb::none())
      .def("__repr__", [](Self array) {
        return ToStr(absl::StrFormat("<CudaArray %s %s on %s>",
                                     DTypeName(array.tensor.dtype()),
                                     DimsToString(array.tensor.shape()),
                                     DeviceName(array.tensor.device())));
      });
  module.def("can_use", [](nb::handle name) {
    const absl::StatusOr<Device> device = ParseDevice(Utf8(name));
    return device.ok() && CheckDevice(*device).ok();
  });
}

}  // namespace ndwire::python
