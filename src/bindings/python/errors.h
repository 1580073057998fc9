// From absl::Status to Python exceptions. The library never throws; the binding
// does, because that is how nanobind carries an exception to Python. Everything
// here needs the GIL.

#ifndef NDWIRE_SRC_BINDINGS_PYTHON_ERRORS_H_
#define NDWIRE_SRC_BINDINGS_PYTHON_ERRORS_H_

#include <nanobind/nanobind.h>

#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"

namespace ndwire::python {

namespace nb = nanobind;

// Adds Error and its subclasses to `module`.
void DefineErrors(nb::module_& module);

[[noreturn]] void Raise(PyObject* type, std::string_view message);

// Raises OSError for a failed system call, CorruptError for DataLoss,
// UnsupportedError for Unimplemented, LimitError for ResourceExhausted,
// KeyError for NotFound, and ValueError for a wrong call.
[[noreturn]] void Raise(const absl::Status& status);

// Raises `error` again with "WHERE: " before its message.
[[noreturn]] void RaiseAt(std::string_view where, nb::python_error& error);

inline void Check(const absl::Status& status) {
  if (!status.ok()) Raise(status);
}

template <typename T>
T Unwrap(absl::StatusOr<T> result) {
  Check(result.status());
  return *std::move(result);
}

// Takes the new reference that a C API call returned, or raises its error.
template <typename T>
nb::object Own(T* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(reinterpret_cast<PyObject*>(result));
}

// For messages: the name of the class of `object`, and str(object).
std::string TypeName(nb::handle object);
std::string ToString(nb::handle object);

// The UTF-8 of a str, valid as long as it lives. TypeError for anything else.
std::string_view Utf8(nb::handle text);

// The reverse.
nb::object ToStr(std::string_view utf8);

// The contents of `bytes`, which must be a bytes object.
inline std::string_view BytesOf(nb::handle bytes) {
  return {PyBytes_AS_STRING(bytes.ptr()),
          static_cast<size_t>(PyBytes_GET_SIZE(bytes.ptr()))};
}

}  // namespace ndwire::python

#endif  // NDWIRE_SRC_BINDINGS_PYTHON_ERRORS_H_
