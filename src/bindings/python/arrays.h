// Python arrays as tensors, and back. Everything here needs the GIL, and raises
// as errors.h says.

#ifndef NDWIRE_SRC_BINDINGS_PYTHON_ARRAYS_H_
#define NDWIRE_SRC_BINDINGS_PYTHON_ARRAYS_H_

#include <cstdint>

#include "ndwire/tensor.h"
#include "src/bindings/python/errors.h"

namespace ndwire::python {

enum class Framework : uint8_t { kNumpy, kTorch, kJax, kDlpack };
// kStore is kRead for the codecs, which take elements at any address.
enum class Access : uint8_t { kRead, kStore, kWrite };

// From "numpy", "torch" or "jax", which it imports, or "dlpack": NumPy on the
// host, and ndwire.CudaArray on a GPU.
Framework ParseFramework(nb::handle name);

// kTorch for a torch tensor, else kDlpack.
Framework FrameworkOf(nb::handle object);

// Whether the class of `object` is torch.Tensor itself.
bool IsPlainTorchTensor(nb::handle object);

// Whether `object` is a NumPy array or scalar, a torch or jax array, an
// ndwire.Quantized or a DLPack producer.
bool IsArray(nb::handle object);

// A view of the elements of `array`, which it keeps alive. What a Tensor cannot
// view (swapped bytes, unaligned elements, text, a lazy conjugate) is copied
// for reading and refused for kWrite. Destroying the last copy takes the GIL.
// On a GPU the elements are ready for the default stream.
Tensor ToTensor(nb::handle array, Access access = Access::kRead);
// The same, but they are ready for the current stream only.
Tensor ToOperand(nb::handle array, Access access);

// An array that shares the memory of `tensor`, which must own it. Text is
// copied, and so is what NumPy gets from a GPU. UnsupportedError if `framework`
// lacks the dtype.
nb::object FromTensor(const Tensor& tensor, Framework framework);

// From an ndwire type name, or a dtype or scalar type of NumPy or torch.
DType ToDType(nb::handle dtype);

// Imports NumPy's C API. Called once, before any of the above.
void InitArrays();

}  // namespace ndwire::python

#endif  // NDWIRE_SRC_BINDINGS_PYTHON_ARRAYS_H_
