// Arrays on a GPU. On each device ndwire works on the current stream: torch's
// if torch uses CUDA, and otherwise the default one.

#ifndef NDWIRE_SRC_BINDINGS_PYTHON_DEVICES_H_
#define NDWIRE_SRC_BINDINGS_PYTHON_DEVICES_H_

#include <optional>

#include "ndwire/options.h"
#include "src/bindings/python/arrays.h"

namespace ndwire::python {

// UnsupportedError if it cannot be used.
void RequireDevice(Device device);

// Null for the host too.
void* CurrentStream(Device device);

// From None, a name, a torch.device or the number of a GPU. UnsupportedError if
// it cannot be used, and ValueError if `framework` has no arrays there.
std::optional<Device> ToDevice(nb::handle device, Framework framework);
void SetDevice(nb::handle device, Framework framework, ReadOptions& options);

// Of a DLPack producer: the GPU that it is on, if any.
std::optional<Device> GpuOf(nb::handle producer);
// The elements of such a producer, ready for the current stream.
Tensor GpuProducerToTensor(nb::handle producer, Device device, Access access);

// An ndwire.CudaArray for a tensor that is ready for the current stream.
nb::object TensorToCudaArray(const Tensor& tensor);

void DefineDevices(nb::module_& module);

}  // namespace ndwire::python

#endif  // NDWIRE_SRC_BINDINGS_PYTHON_DEVICES_H_
