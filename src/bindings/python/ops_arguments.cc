#include "src/bindings/python/ops_arguments.h"

#include <algorithm>
#include <complex>

#include "src/bindings/python/numpy_api.h"

namespace ndwire::python {
namespace {

std::optional<ops::Number> PlainNumber(nb::handle object) {
  if (PyArray_Check(object.ptr())) return std::nullopt;
  const bool plain = PyLong_Check(object.ptr()) ||
                     PyFloat_CheckExact(object.ptr()) ||
                     PyComplex_CheckExact(object.ptr());
  return plain ? std::optional(ToNumber(object)) : std::nullopt;
}

}  // namespace

Tensor Borrow(nb::handle array, Access access) {
  // The usual array needs no owner, which would cost more than a small op.
  const bool usual = PyArray_CheckExact(array.ptr()) &&
                     PyArray_ISCARRAY(AsArray(array)) &&
                     PyArray_ISNUMBER(AsArray(array));
  if (!usual) return ToOperand(array, access);
  return Unwrap(Tensor::Wrap(DTypeOfDescr(DescrOf(array)), ShapeOf(array), {},
                             PyArray_DATA(AsArray(array))));
}

ops::Number ToNumber(nb::handle number) {
  PyObject* const object = number.ptr();
  if (PyBool_Check(object)) return object == Py_True;
  if (PyFloat_Check(object)) return PyFloat_AS_DOUBLE(object);
  if (PyComplex_Check(object)) {
    return std::complex(PyComplex_RealAsDouble(object),
                        PyComplex_ImagAsDouble(object));
  }
  if (PyLong_Check(object)) {
    int overflow = 0;
    const int64_t value = PyLong_AsLongLongAndOverflow(object, &overflow);
    if (overflow == 0) return value;
    const uint64_t large = PyLong_AsUnsignedLongLong(object);
    if (PyErr_Occurred() == nullptr) return large;
    PyErr_Clear();
    Raise(PyExc_ValueError,
          "an integer does not fit 64 bits; pass a float instead");
  }
  if (IsArray(number)) {
    if (const Tensor array = ToTensor(number); array.size() != 1) {
      Raise(PyExc_TypeError, "found an array of shape " +
                                 DimsToString(array.shape()) +
                                 ", but need one number");
    }
    const nb::object item = number.attr("item")();
    if (!IsArray(item)) return ToNumber(item);
  }
  Raise(PyExc_TypeError, "found " + TypeName(number) +
                             ", but need a bool, int, float or complex");
}

Dims ToDims(nb::handle dims) {
  if (PyLong_Check(dims.ptr()) || !PySequence_Check(dims.ptr())) {
    return {ToInteger(dims)};
  }
  const nb::object numbers = Own(PySequence_Tuple(dims.ptr()));
  Dims result;
  for (const nb::handle number : nb::borrow<nb::tuple>(numbers)) {
    result.push_back(ToInteger(number));
  }
  return result;
}

OperandArgument::OperandArgument(nb::handle object)
    : number_(PlainNumber(object)),
      tensor_(number_ ? Tensor() : Borrow(object)) {}

GpuOptions GpuOptionsFor(Device a, Device b) {
  return {CurrentStream(a.gpu() ? a : b)};
}

int64_t WorkOf(const OperandArgument& a, const OperandArgument& b) {
  const Tensor* const first = a.operand().tensor();
  const Tensor* const second = b.operand().tensor();
  if (first && second && first->shape() == second->shape()) return a.size();
  constexpr int64_t kLarge = int64_t{1} << 30;
  return std::min(a.size(), kLarge) * std::min(b.size(), kLarge);
}

Destination::Destination(nb::handle out, nb::handle threads,
                         std::optional<Device> device)
    : object_(out), threads_(ToThreads(threads)), device_(device) {
  if (!out.is_none()) out_.emplace(Borrow(out, Access::kWrite));
}

ops::Options Destination::options(Device operands) const {
  return {out_ ? &*out_ : nullptr, threads_, device_,
          GpuOptionsFor(operands,
                        out_ ? out_->device() : device_.value_or(Device()))};
}

DType Destination::TypeFor(nb::handle dtype, DType otherwise) const {
  if (!dtype.is_none()) return ToDType(dtype);
  return out_ ? out_->dtype() : otherwise;
}

}  // namespace ndwire::python
