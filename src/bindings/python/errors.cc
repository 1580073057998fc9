#include "src/bindings/python/errors.h"

#include <string>
#include <string_view>

#include "absl/strings/str_format.h"
#include "ndwire/delta.h"
#include "ndwire/status.h"

namespace ndwire::python {
namespace {

PyObject* base_error = nullptr;
PyObject* corrupt_error = nullptr;
PyObject* unsupported_error = nullptr;
PyObject* limit_error = nullptr;
PyObject* wrong_base_error = nullptr;

// The class is never freed.
PyObject* DefineError(nb::module_& module, const std::string& name,
                      PyObject* base, const char* doc) {
  nb::object type = Own(PyErr_NewExceptionWithDoc(("ndwire." + name).c_str(),
                                                  doc, base, nullptr));
  module.attr(name.c_str()) = type;
  return type.release().ptr();
}

// A message may hold a file name that is not UTF-8.
nb::object ToMessage(std::string_view text) {
  return Own(PyUnicode_DecodeUTF8(
      text.data(), static_cast<Py_ssize_t>(text.size()), "backslashreplace"));
}

PyObject* ErrorType(absl::StatusCode code) {
  switch (code) {
    case absl::StatusCode::kDataLoss:
      return corrupt_error;
    case absl::StatusCode::kUnimplemented:
      return unsupported_error;
    case absl::StatusCode::kResourceExhausted:
      return limit_error;
    case absl::StatusCode::kNotFound:
      return PyExc_KeyError;
    case absl::StatusCode::kInvalidArgument:
    case absl::StatusCode::kFailedPrecondition:
    case absl::StatusCode::kOutOfRange:
      return PyExc_ValueError;
    default:
      return base_error;
  }
}

}  // namespace

void DefineErrors(nb::module_& module) {
  base_error = DefineError(module, "Error", PyExc_Exception,
                           "The base of ndwire's own exceptions.");
  corrupt_error =
      DefineError(module, "CorruptError", base_error,
                  "The input is damaged, cut short or of no known format.");
  unsupported_error = DefineError(
      module, "UnsupportedError", base_error,
      "The input is sound, but needs a newer ndwire or another framework.");
  limit_error = DefineError(module, "LimitError", base_error,
                            "The data passes a limit, or memory ran out.");
  wrong_base_error = DefineError(
      module, "WrongBaseError",
      nb::make_tuple(nb::handle(base_error), nb::handle(PyExc_ValueError))
          .ptr(),
      "A delta's base is missing, or is not the one it was made against.");
}

void Raise(PyObject* type, std::string_view message) {
  PyErr_SetObject(type, ToMessage(message).ptr());
  throw nb::python_error();
}

void Raise(const absl::Status& status) {
  // A signal handler raised while the call ran, and so cancelled it.
  if (PyErr_Occurred() != nullptr) throw nb::python_error();
  const std::string message(status.message());
  if (const int number = ErrnoOf(status); number != 0) {
    // OSError's constructor picks the subclass.
    const nb::object error =
        nb::handle(PyExc_OSError)(number, ToMessage(message));
    PyErr_SetObject(error.type().ptr(), error.ptr());
    throw nb::python_error();
  }
  Raise(IsWrongBase(status) ? wrong_base_error : ErrorType(status.code()),
        message);
}

void RaiseAt(std::string_view where, nb::python_error& error) {
  if (!error.matches(PyExc_Exception) || error.matches(PyExc_MemoryError)) {
    error.restore();
    throw nb::python_error();
  }
  const std::string message =
      absl::StrFormat("%s: %s", where, ToString(error.value()));
  PyObject* type = error.type().ptr();
  if (type == PyExc_TypeError || type == PyExc_ValueError ||
      error.matches(base_error)) {
    Raise(type, message);
  }
  // Other classes may not be constructible from a message.
  nb::raise_from(
      error,
      error.matches(PyExc_ValueError) ? PyExc_ValueError : PyExc_TypeError,
      "%s", message.c_str());
}

std::string TypeName(nb::handle object) {
  return Printable(nb::inst_name(object).c_str());
}

std::string ToString(nb::handle object) {
  return std::string(Utf8(nb::str(object)));
}

std::string_view Utf8(nb::handle text) {
  if (!PyUnicode_Check(text.ptr())) {
    Raise(PyExc_TypeError, "found " + TypeName(text) + ", but need a str");
  }
  Py_ssize_t size = 0;
  const char* data = PyUnicode_AsUTF8AndSize(text.ptr(), &size);
  if (data == nullptr) throw nb::python_error();
  return {data, static_cast<size_t>(size)};
}

nb::object ToStr(std::string_view utf8) {
  return Own(PyUnicode_DecodeUTF8(
      utf8.data(), static_cast<Py_ssize_t>(utf8.size()), nullptr));
}

}  // namespace ndwire::python
