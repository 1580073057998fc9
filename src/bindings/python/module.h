// The parts of the module ndwire._native.

#ifndef NDWIRE_SRC_BINDINGS_PYTHON_MODULE_H_
#define NDWIRE_SRC_BINDINGS_PYTHON_MODULE_H_

#include <cstddef>
#include <cstring>
#include <filesystem>
#include <span>

#include "src/bindings/python/errors.h"

namespace ndwire::python {

void DefineWriting(nb::module_& module);
void DefineReading(nb::module_& module);
void DefineOps(nb::module_& parent);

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

  // Known only if the flags had PyBUF_FORMAT.
  bool holds_objects() const {
    return view_.format != nullptr && std::strchr(view_.format, 'O') != nullptr;
  }

 private:
  Py_buffer view_;
};

}  // namespace ndwire::python

#endif  // NDWIRE_SRC_BINDINGS_PYTHON_MODULE_H_
