// DLPack tensors as tensors, and back, without a copy.

#ifndef NDWIRE_SRC_BINDINGS_PYTHON_DLPACK_H_
#define NDWIRE_SRC_BINDINGS_PYTHON_DLPACK_H_

#include <optional>

#include "src/bindings/python/arrays.h"

namespace ndwire::python {

// `producer` has __dlpack__, or is a capsule, as it must be on a GPU. With
// `dtype`, which must have the size of the elements, they are taken to be of
// that type.
Tensor DlpackToTensor(nb::handle producer, Access access,
                      std::optional<DType> dtype = std::nullopt);

bool HasDlpackType(DType dtype);

// A capsule. Elements of a type that DLPack lacks are unsigned integers in it.
nb::object TensorToDlpack(const Tensor& tensor);

}  // namespace ndwire::python

#endif  // NDWIRE_SRC_BINDINGS_PYTHON_DLPACK_H_
