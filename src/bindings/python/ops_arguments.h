// The arguments and results that the functions of ndwire.ops share.

#ifndef NDWIRE_SRC_BINDINGS_PYTHON_OPS_ARGUMENTS_H_
#define NDWIRE_SRC_BINDINGS_PYTHON_OPS_ARGUMENTS_H_

#include <cstdint>
#include <optional>

#include "ndwire/ops.h"
#include "src/bindings/python/arrays.h"
#include "src/bindings/python/call.h"
#include "src/bindings/python/devices.h"

namespace ndwire::python {

// ToOperand for an argument of a call, which the caller keeps alive.
Tensor Borrow(nb::handle array, Access access = Access::kRead);

// From a Python number, or a NumPy or torch scalar.
ops::Number ToNumber(nb::handle number);

// From an integer or a sequence of them.
Dims ToDims(nb::handle dims);

// An array, or a Python number.
class OperandArgument {
 public:
  explicit OperandArgument(nb::handle object);

  ops::Operand operand() const {
    return number_ ? ops::Operand(*number_) : ops::Operand(tensor_);
  }
  int64_t size() const { return number_ ? 1 : tensor_.size(); }
  Device device() const { return tensor_.device(); }

 private:
  std::optional<ops::Number> number_;
  Tensor tensor_;
};

// For work on either device, of which a valid call has one GPU at most.
GpuOptions GpuOptionsFor(Device a, Device b = {});

// The number of elements in the broadcast of two operands, or more.
int64_t WorkOf(const OperandArgument& a, const OperandArgument& b);

// Unwraps `op()`, which touches about `elements` elements. The GIL is kept for
// a small job, as getting it back can take far longer than the job does.
template <typename Op>
auto RunOp(int64_t elements, Op op) {
  return Unwrap(elements < (1 << 15) ? op() : WithoutGil(op));
}

// The arguments `out`, `threads` and `device`.
class Destination {
 public:
  Destination(nb::handle out, nb::handle threads,
              std::optional<Device> device = std::nullopt);

  ops::Options options(Device operands) const;

  // `dtype`, or if that is None the type of `out`, or else `otherwise`.
  DType TypeFor(nb::handle dtype, DType otherwise) const;

  // Runs `op(options(operands))`. Returns `out`, or else a new array of
  // `framework`.
  template <typename Op>
  nb::object Run(Framework framework, int64_t elements, Op op,
                 Device operands = {}) const {
    const ops::Options given = options(operands);
    const Tensor result = RunOp(elements, [&] { return op(given); });
    return out_ ? nb::borrow(object_) : FromTensor(result, framework);
  }

 private:
  nb::handle object_;
  std::optional<Tensor> out_;
  int threads_;
  std::optional<Device> device_;
};

}  // namespace ndwire::python

#endif  // NDWIRE_SRC_BINDINGS_PYTHON_OPS_ARGUMENTS_H_
