// NumPy's five ways to hold text (U, S, V, StringDType and objects) as string
// and bytes tensors, and back.

#include <climits>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "absl/strings/str_format.h"
#include "src/bindings/python/numpy_api.h"

namespace ndwire::python {
namespace {

using Texts = std::span<const std::string_view>;

// Holds the lock on the strings of a StringDType array.
auto LockStrings(nb::handle array) {
  const auto release = [](npy_string_allocator* allocator) {
    NpyString_release_allocator(allocator);
  };
  return std::unique_ptr<npy_string_allocator, decltype(release)>(
      NpyString_acquire_allocator(
          reinterpret_cast<PyArray_StringDTypeObject*>(DescrOf(array).ptr())),
      release);
}

// Element `i`, in the order of memory, of a dense array.
template <typename T = char>
T* Element(nb::handle array, size_t i) {
  return reinterpret_cast<T*>(PyArray_BYTES(AsArray(array)) +
                              i * PyArray_ITEMSIZE(AsArray(array)));
}

// A vector of `read(i)` for each element of `array`.
template <typename Read>
Tensor Gather(DType dtype, nb::handle array, Read read) {
  const int64_t count = PyArray_SIZE(AsArray(array));
  std::vector<std::string_view> values(count);
  for (size_t i = 0; i < values.size(); ++i) values[i] = read(i);
  return Unwrap(Tensor::FromText(dtype, {count}, values));
}

Tensor ReadStrings(nb::handle array) {
  const auto* descr =
      reinterpret_cast<PyArray_StringDTypeObject*>(DescrOf(array).ptr());
  if (descr->na_object != nullptr || descr->coerce == 0) {
    Raise(PyExc_TypeError,
          "the na_object or coerce setting of a StringDType would be lost; "
          "cast the array to a plain StringDType()");
  }
  const auto allocator = LockStrings(array);
  return Gather(DType::kString, array, [&](size_t i) {
    npy_static_string text = {0, nullptr};
    if (NpyString_load(allocator.get(),
                       Element<npy_packed_static_string>(array, i),
                       &text) < 0) {
      Raise(PyExc_ValueError, "NumPy cannot read one of the strings");
    }
    return std::string_view(text.buf, text.size);
  });
}

Tensor ReadVoids(nb::handle array) {
  const size_t width = PyArray_ITEMSIZE(AsArray(array));
  return Gather(DType::kBytes, array, [&](size_t i) {
    return std::string_view(Element(array, i), width);
  });
}

Tensor ReadObjects(nb::handle array) {
  const auto item = [&](size_t i) {
    PyObject* object = *Element<PyObject*>(array, i);
    return object == nullptr ? Py_None : object;
  };
  const bool bytes = PyArray_SIZE(AsArray(array)) > 0 && PyBytes_Check(item(0));
  return Gather(bytes ? DType::kBytes : DType::kString, array, [&](size_t i) {
    PyObject* object = item(i);
    if (!bytes && (PyUnicode_CheckExact(object) ||
                   Py_IS_TYPE(object, &PyUnicodeArrType_Type))) {
      return Utf8(object);
    }
    if (bytes && (PyBytes_CheckExact(object) ||
                  Py_IS_TYPE(object, &PyStringArrType_Type))) {
      return BytesOf(object);
    }
    Raise(PyExc_TypeError,
          absl::StrFormat("element %d has type %s, but an object array must "
                          "hold only str or only bytes",
                          i, TypeName(object)));
  });
}

// The elements of a dense array, in the order of memory. `size` is the item
// size before the array was made dense, which turns 0 into one character.
Tensor ReadFlat(nb::handle array, uint32_t size, TypeParams& params) {
  switch (PyArray_TYPE(AsArray(array))) {
    case NPY_UNICODE:
      params = {.text_form = TextForm::kPadded,
                .text_width = size / uint32_t{sizeof(Py_UCS4)}};
      return ReadPadded(array);
    case NPY_STRING:
      params = {.text_form = TextForm::kPadded, .text_width = size};
      return ReadPadded(array);
    case NPY_VOID:
      params = {.text_form = TextForm::kExact, .text_width = size};
      return ReadVoids(array);
    case NPY_OBJECT:
      params = {.text_form = TextForm::kObjects};
      return ReadObjects(array);
    default:
      return ReadStrings(array);
  }
}

// The NumPy type that holds `tensor`.
int TextType(const Tensor& tensor) {
  const TextForm form = tensor.params().text_form;
  if (form == TextForm::kObjects) return NPY_OBJECT;
  if (tensor.dtype() == DType::kString) {
    return form == TextForm::kPadded ? NPY_UNICODE : NPY_VSTRING;
  }
  if (form == TextForm::kVariable) return NPY_OBJECT;
  return form == TextForm::kPadded ? NPY_STRING : NPY_VOID;
}

nb::object TextDescr(const Tensor& tensor) {
  const int type = TextType(tensor);
  if (!PyTypeNum_ISFLEXIBLE(type)) return Own(PyArray_DescrFromType(type));
  const uint64_t size = FixedTextSize(tensor);
  if (size > INT_MAX) {
    Raise(absl::UnimplementedError(absl::StrFormat(
        "an element takes %d bytes, but NumPy allows %d", size, INT_MAX)));
  }
  nb::object descr = Own(PyArray_DescrNewFromType(type));
  PyDataType_SET_ELSIZE(AsDescr(descr), static_cast<npy_intp>(size));
  return descr;
}

void WriteStrings(Texts texts, nb::handle array) {
  const auto allocator = LockStrings(array);
  for (size_t i = 0; i < texts.size(); ++i) {
    if (NpyString_pack(allocator.get(),
                       Element<npy_packed_static_string>(array, i),
                       texts[i].data(), texts[i].size()) < 0) {
      Raise(PyExc_MemoryError, "NumPy cannot allocate a string");
    }
  }
}

void WriteObjects(Texts texts, DType dtype, nb::handle array) {
  for (size_t i = 0; i < texts.size(); ++i) {
    nb::object item = dtype == DType::kString
                          ? ToStr(texts[i])
                          : nb::bytes(texts[i].data(), texts[i].size());
    Py_XSETREF(*Element<PyObject*>(array, i), item.release().ptr());
  }
}

}  // namespace

Tensor NumpyTextToTensor(nb::handle array) {
  const bool fortran = PyArray_ISFORTRAN(AsArray(array));
  const nb::object dense = Own(
      PyArray_FromArray(AsArray(array), GiveDescr(NativeDescr(DescrOf(array))),
                        fortran ? NPY_ARRAY_FARRAY_RO : NPY_ARRAY_CARRAY_RO));
  TypeParams params;
  const Tensor flat = ReadFlat(dense, PyArray_ITEMSIZE(AsArray(array)), params);
  const Tensor shaped = Unwrap(
      flat.Reshape(ShapeOf(array), fortran ? Order::kFortran : Order::kC));
  return Unwrap(shaped.WithParams(params));
}

uint64_t FixedTextSize(const Tensor& tensor) {
  if (!IsText(tensor.dtype())) return 0;
  const int type = TextType(tensor);
  if (!PyTypeNum_ISFLEXIBLE(type)) return 0;
  return uint64_t{tensor.params().text_width} *
         (type == NPY_UNICODE ? sizeof(Py_UCS4) : 1);
}

nb::object TensorToNumpyText(const Tensor& tensor) {
  if (!IsDense(tensor.shape(), tensor.strides())) {
    Raise(absl::UnimplementedError("a view of text has no NumPy form"));
  }
  const nb::object descr = TextDescr(tensor);
  nb::object array = NewArrayLike(tensor, descr, nullptr, 0);
  if (PyDataType_ELSIZE(AsDescr(descr)) == 0) {
    // Only the class's own constructor leaves a width of 0 as it is.
    array = array.type()(array.attr("shape"), descr);
  }
  const Texts texts(reinterpret_cast<const std::string_view*>(tensor.data()),
                    tensor.size());
  switch (TextType(tensor)) {
    case NPY_VSTRING:
      WriteStrings(texts, array);
      break;
    case NPY_OBJECT:
      WriteObjects(texts, tensor.dtype(), array);
      break;
    default:
      WritePadded(texts, array);
  }
  return array;
}

}  // namespace ndwire::python
