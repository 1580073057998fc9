// NumPy's C API, and the conversions that are built on it.

#ifndef NDWIRE_SRC_BINDINGS_PYTHON_NUMPY_API_H_
#define NDWIRE_SRC_BINDINGS_PYTHON_NUMPY_API_H_

#include <span>
#include <string_view>

#include "ndwire/tensor.h"
#include "src/bindings/python/arrays.h"

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL ndwire_numpy_api
#ifndef NDWIRE_DEFINE_NUMPY_API
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>

namespace ndwire::python {

inline PyArrayObject* AsArray(nb::handle array) {
  return reinterpret_cast<PyArrayObject*>(array.ptr());
}
inline PyArray_Descr* AsDescr(nb::handle descr) {
  return reinterpret_cast<PyArray_Descr*>(descr.ptr());
}
// For the many NumPy functions that consume a reference to their descriptor.
inline PyArray_Descr* GiveDescr(nb::handle descr) {
  return AsDescr(descr.inc_ref());
}
inline nb::handle DescrOf(nb::handle array) {
  return reinterpret_cast<PyObject*>(PyArray_DESCR(AsArray(array)));
}
inline Dims ShapeOf(nb::handle array) {
  const npy_intp* extents = PyArray_DIMS(AsArray(array));
  return {extents, extents + PyArray_NDIM(AsArray(array))};
}

// numpy_types.cc

// TypeError if ndwire has no such type. Ignores the byte order.
DType DTypeOfDescr(nb::handle descr);
// Of a datetime64 or timedelta64.
TypeParams TimeParamsOf(nb::handle descr);
// Of anything but text. UnsupportedError if NumPy has no such type.
nb::object ToDescr(DType dtype, const TypeParams& params);
// `descr` in the host's byte order.
nb::object NativeDescr(nb::handle descr);

// numpy_arrays.cc

void InitNumpyArrays();
// TypeError if the class or the dtype of `array` means more than its elements.
void RequirePlainArray(nb::handle array);
Tensor NumpyToTensor(nb::handle array, Access access);
nb::object TensorToNumpy(const Tensor& tensor);
// An array with the shape and strides of `like`, over `data` or new memory.
nb::object NewArrayLike(const Tensor& like, nb::handle descr, void* data,
                        int flags);

// numpy_padded.cc

// The elements of a dense, native U or S array, in the order of memory.
Tensor ReadPadded(nb::handle array);
// The reverse, which also fills a V array.
void WritePadded(std::span<const std::string_view> texts, nb::handle array);

// numpy_text.cc

Tensor NumpyTextToTensor(nb::handle array);
nb::object TensorToNumpyText(const Tensor& tensor);
// The bytes that an element takes in the array that TensorToNumpyText makes,
// where the width is fixed. Else 0.
uint64_t FixedTextSize(const Tensor& tensor);

}  // namespace ndwire::python

#endif  // NDWIRE_SRC_BINDINGS_PYTHON_NUMPY_API_H_
