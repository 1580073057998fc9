// The parts of the module ndwire._native.

#ifndef NDWIRE_SRC_BINDINGS_PYTHON_MODULE_H_
#define NDWIRE_SRC_BINDINGS_PYTHON_MODULE_H_

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <filesystem>
#include <span>

#include "ndwire/tensor.h"
#include "src/bindings/python/errors.h"

namespace ndwire::python {

void DefineWriting(nb::module_& module);
void DefineReading(nb::module_& module);
void DefineCodes(nb::module_& module);
void DefineConverting(nb::module_& module);
void DefineOpened(nb::module_& module);
void DefineEditing(nb::module_& module);
void DefineStreams(nb::module_& module);
void DefineOps(nb::module_& parent);

// So little is coded sooner than the GIL is given up and taken again.
inline constexpr size_t kBriefBytes = 2048;

// From the result of os.fsencode.
inline std::filesystem::path ToPath(const nb::bytes& path) {
  const std::string_view text = BytesOf(path);
  if (text.find('\0') != std::string_view::npos) {
    Raise(PyExc_ValueError,
          "the path holds a null byte; messages go with dumps and loads");
  }
  return text;
}

// The bytes of a contiguous buffer, which cannot be resized meanwhile.
class BufferView {
 public:
  BufferView(nb::handle object, int flags) {
    if (PyObject_GetBuffer(object.ptr(), &view_, flags) < 0) {
      throw nb::python_error();
    }
  }
  BufferView(const BufferView&) = delete;
  BufferView& operator=(const BufferView&) = delete;
  ~BufferView() { PyBuffer_Release(&view_); }

  std::span<std::byte> span() const {
    return {static_cast<std::byte*>(view_.buf), static_cast<size_t>(view_.len)};
  }

  // Whether any of its bytes lie between the first and last of `tensor`.
  bool Overlaps(const Tensor& tensor) const {
    if (tensor.size() == 0 || view_.len == 0) return false;
    const auto size = static_cast<int64_t>(DTypeSize(tensor.dtype()));
    auto first = reinterpret_cast<uintptr_t>(tensor.data());
    uintptr_t end = first + size;
    for (size_t i = 0; i < tensor.rank(); ++i) {
      const int64_t reach = (tensor.shape()[i] - 1) * tensor.strides()[i];
      (reach < 0 ? first : end) += reach * size;
    }
    const auto start = reinterpret_cast<uintptr_t>(view_.buf);
    return first < start + view_.len && start < end;
  }

  // Known only if the flags had PyBUF_FORMAT.
  bool holds_objects() const {
    return view_.format != nullptr && std::strchr(view_.format, 'O') != nullptr;
  }

 private:
  Py_buffer view_;
};

}  // namespace ndwire::python

#endif  // NDWIRE_SRC_BINDINGS_PYTHON_MODULE_H_
