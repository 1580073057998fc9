// NumPy arrays of fixed-width elements as tensors, and back, without a copy.

#include <array>
#include <memory>
#include <utility>

#define NDWIRE_DEFINE_NUMPY_API
#include "src/bindings/python/numpy_api.h"

namespace ndwire::python {
namespace {

using Owner = std::shared_ptr<const void>;

Owner KeepAlive(nb::handle object) {
  return {object.inc_ref().ptr(), [](PyObject* held) {
            const nb::gil_scoped_acquire gil;
            Py_DECREF(held);
          }};
}

// The base of an array over a tensor's memory. Unlike a capsule it takes one
// allocation.
struct Memory {
  PyObject header;
  Owner owner;
};

PyTypeObject* memory_type = nullptr;

void FreeMemory(PyObject* self) {
  std::destroy_at(&reinterpret_cast<Memory*>(self)->owner);
  PyObject_Free(self);
  Py_DECREF(memory_type);
}

nb::object NewMemory(const Owner& owner) {
  nb::object self = Own(PyObject_New(Memory, memory_type));
  std::construct_at(&reinterpret_cast<Memory*>(self.ptr())->owner, owner);
  return self;
}

bool HoldsText(nb::handle array) {
  const int type = PyArray_TYPE(AsArray(array));
  return PyTypeNum_ISFLEXIBLE(type) || type == NPY_OBJECT ||
         type == NPY_VSTRING;
}

// False if the elements are swapped, unaligned or not whole elements apart.
bool GetStrides(PyArrayObject* array, Access access, Dims& strides) {
  if (!PyArray_ISNOTSWAPPED(array)) return false;
  if (!PyArray_ISALIGNED(array) && access != Access::kStore) return false;
  // Empty strides mean C order.
  if (PyArray_IS_C_CONTIGUOUS(array)) return true;
  const npy_intp size = PyArray_ITEMSIZE(array);
  strides.resize(PyArray_NDIM(array));
  for (int i = 0; i < PyArray_NDIM(array); ++i) {
    const npy_intp stride = PyArray_STRIDE(array, i);
    if (stride % size != 0 && PyArray_DIM(array, i) > 1) return false;
    strides[i] = stride / size;
  }
  return true;
}

nb::object NativeCopy(nb::handle array) {
  nb::object copy = Own(PyArray_NewLikeArray(
      AsArray(array), NPY_KEEPORDER, GiveDescr(NativeDescr(DescrOf(array))),
      /*subok=*/0));
  if (PyArray_CopyInto(AsArray(copy), AsArray(array)) < 0) {
    throw nb::python_error();
  }
  return copy;
}

}  // namespace

void InitNumpyArrays() {
  if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
  PyType_Slot slots[] = {{Py_tp_dealloc, reinterpret_cast<void*>(FreeMemory)},
                         {0, nullptr}};
  PyType_Spec spec = {"ndwire._native.Memory", sizeof(Memory), 0,
                      Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
                      slots};
  memory_type = reinterpret_cast<PyTypeObject*>(
      Own(PyType_FromSpec(&spec)).release().ptr());
}

void RequirePlainArray(nb::handle array) {
  if (!PyArray_CheckExact(array.ptr())) {
    const nb::module_ numpy = nb::module_::import_("numpy");
    if (!array.type().is(numpy.attr("memmap")) &&
        !array.type().is(numpy.attr("recarray"))) {
      Raise(PyExc_TypeError,
            "a " + TypeName(array) +
                " may mean more than its elements; pass its parts as plain "
                "arrays (numpy.asarray gives the elements alone)");
    }
  }
  PyObject* metadata = PyDataType_METADATA(AsDescr(DescrOf(array)));
  if (metadata != nullptr && PyObject_IsTrue(metadata) != 0) {
    Raise(PyExc_TypeError,
          "the dtype's metadata would be lost; view the array as "
          "numpy.lib.format.drop_metadata(dtype)");
  }
}

Tensor NumpyToTensor(nb::handle array, Access access) {
  RequirePlainArray(array);
  PyArrayObject* view = AsArray(array);
  if (PyDataType_HASFIELDS(PyArray_DESCR(view))) {
    Raise(PyExc_TypeError, "found a structured dtype, but need a plain one");
  }
  if (HoldsText(array)) {
    if (access != Access::kWrite) return NumpyTextToTensor(array);
    Raise(PyExc_TypeError, "an array of text or objects cannot be filled");
  }
  const DType dtype = DTypeOfDescr(DescrOf(array));
  Dims strides;
  if (!GetStrides(view, access, strides)) {
    if (access != Access::kWrite)
      return NumpyToTensor(NativeCopy(array), access);
    Raise(PyExc_ValueError,
          "an array to fill must be aligned and in the host's byte order");
  }
  if (access == Access::kWrite && !PyArray_ISWRITEABLE(view)) {
    Raise(PyExc_ValueError, "the array to fill is read-only");
  }
  void* data = PyArray_DATA(view);
  Tensor tensor = Unwrap(
      access == Access::kWrite
          ? Tensor::Wrap(dtype, ShapeOf(array), std::move(strides), data,
                         KeepAlive(array))
          : Tensor::Wrap(dtype, ShapeOf(array), std::move(strides),
                         static_cast<const void*>(data), KeepAlive(array)));
  if (Info(dtype).kind != DTypeKind::kTime) return tensor;
  return Unwrap(tensor.WithParams(TimeParamsOf(DescrOf(array))));
}

nb::object NewArrayLike(const Tensor& like, nb::handle descr, void* data,
                        int flags) {
  std::array<npy_intp, kMaxRank> shape;
  std::array<npy_intp, kMaxRank> strides;
  const auto size = static_cast<uint64_t>(PyDataType_ELSIZE(AsDescr(descr)));
  for (size_t i = 0; i < like.rank(); ++i) {
    shape[i] = like.shape()[i];
    // Wraps only for an array that NumPy then refuses as too large.
    strides[i] = static_cast<npy_intp>(like.strides()[i] * size);
  }
  return Own(PyArray_NewFromDescr(&PyArray_Type, GiveDescr(descr),
                                  static_cast<int>(like.rank()), shape.data(),
                                  strides.data(), data, flags, nullptr));
}

nb::object TensorToNumpy(const Tensor& tensor) {
  if (IsText(tensor.dtype())) return TensorToNumpyText(tensor);
  const nb::object descr = ToDescr(tensor.dtype(), tensor.params());
  if (tensor.size() == 0) return NewArrayLike(tensor, descr, nullptr, 0);
  nb::object array =
      NewArrayLike(tensor, descr, const_cast<std::byte*>(tensor.data()),
                   tensor.writable() ? NPY_ARRAY_WRITEABLE : 0);
  if (PyArray_SetBaseObject(AsArray(array),
                            NewMemory(tensor.owner()).release().ptr()) < 0) {
    throw nb::python_error();
  }
  return array;
}

}  // namespace ndwire::python
