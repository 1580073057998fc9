// Computing with tensors. docs/ops.md has the rules in full.
//
// Operands may have any strides and may overlap each other or the output.
// Results depend neither on the thread count nor on the vector path, apart from
// the sign and payload of a NaN that arithmetic makes.
//
// An op runs on the device of its tensors, which must all be on one. On a GPU
// it returns once its work is queued, unless its result is on the host.
//
// Errors are InvalidArgument, or ResourceExhausted for a size that overflows or
// cannot be allocated. After an error the output is as it was.

#ifndef NDWIRE_OPS_H_
#define NDWIRE_OPS_H_

#include <complex>
#include <concepts>
#include <cstdint>
#include <optional>
#include <type_traits>
#include <variant>

#include "absl/status/statusor.h"
#include "ndwire/device.h"
#include "ndwire/dtype.h"
#include "ndwire/layout.h"
#include "ndwire/tensor.h"

namespace ndwire::ops {

struct Options {
  // Where the result goes, and what the op then returns. It must have the
  // result's shape. Name an operand to work in place. By default the result is
  // a new tensor, with its axes stored in the order of the operands'.
  const Tensor* out = nullptr;
  // At most this many; 0 is one for each core.
  int threads = 0;
  // Where a new tensor is made: by default beside the operands, or on the host
  // if there are none. Only Copy takes an operand from another device.
  std::optional<Device> device;
  GpuOptions gpu;
};

// NOLINTBEGIN(google-explicit-constructor): these stand for their argument.

// A plain number. Beside a tensor it takes the tensor's type, unless it is of a
// higher kind (bool, integer, float, complex). An integer must fit that type.
class Number {
 public:
  using Value =
      std::variant<bool, int64_t, uint64_t, double, std::complex<double>>;

  Number(bool value) : value_(value) {}
  Number(std::signed_integral auto value) : value_(int64_t{value}) {}
  Number(std::unsigned_integral auto value) : value_(uint64_t{value}) {}
  Number(std::floating_point auto value) : value_(static_cast<double>(value)) {}
  template <typename T>
  Number(std::complex<T> value) : value_(std::complex<double>(value)) {}

  const Value& value() const { return value_; }
  // The type that holds it as it is.
  DType dtype() const {
    using enum DType;
    constexpr DType kTypes[] = {kBool, kInt64, kUint64, kFloat64, kComplex128};
    return kTypes[value_.index()];
  }
  // Exact for integers too, wherever long double is wider than double.
  long double real() const {
    return std::visit(
        [](auto value) { return std::real(std::complex<long double>(value)); },
        value_);
  }

 private:
  Value value_;
};

// A number, or a reference to a tensor. For use as a parameter only.
class Operand {
 public:
  Operand(const Tensor& tensor) : tensor_(&tensor) {}
  Operand(std::convertible_to<Number> auto number) : number_(number) {}

  // Null for a number.
  const Tensor* tensor() const { return tensor_; }
  const Number& number() const { return number_; }

 private:
  const Tensor* tensor_ = nullptr;
  Number number_ = false;
};

// NOLINTEND(google-explicit-constructor)

// Making tensors. `out` must have the type `dtype`.

absl::StatusOr<Tensor> Full(DType dtype, const Dims& shape, Number value,
                            const Options& options = {});
// Of any type: every bit is 0, and text is empty.
absl::StatusOr<Tensor> Zeros(DType dtype, const Dims& shape,
                             const Options& options = {});
// start, start + step, ... up to but without `stop`. Exact if all three are
// integers; otherwise computed in float64 and cast.
absl::StatusOr<Tensor> Arange(DType dtype, Number start, Number stop,
                              Number step = 1, const Options& options = {});
// `count` evenly spaced values, from exactly `start` to exactly `stop`.
absl::StatusOr<Tensor> Linspace(DType dtype, double start, double stop,
                                int64_t count, const Options& options = {});

// Moving and converting. `out` must have the result's type.

// Of any type. A new tensor has `order`; `out` keeps its own layout. Text is
// copied only into a new tensor.
absl::StatusOr<Tensor> Copy(const Tensor& tensor, Order order = Order::kC,
                            const Options& options = {});
// Tensor::Reshape, on a copy if no view can do it.
absl::StatusOr<Tensor> Reshape(const Tensor& tensor, const Dims& shape,
                               Order order = Order::kC,
                               const Options& options = {});
// Reverses the bytes of each element, or of each part of a complex one.
absl::StatusOr<Tensor> ByteSwap(const Tensor& tensor,
                                const Options& options = {});
// Between any numeric types. Floats round to nearest, ties to even. A float
// becomes an integer by truncating and saturating, with NaN as 0. Integers
// wrap. A complex number gives its real part, and anything but 0 is true.
absl::StatusOr<Tensor> Cast(const Tensor& tensor, DType dtype,
                            const Options& options = {});
// round(value / scale) + zero point as the quantized `dtype`: ties to even,
// saturating, with NaN as the zero point.
absl::StatusOr<Tensor> Quantize(const Tensor& tensor, DType dtype,
                                const Quantization& quantization,
                                const Options& options = {});
absl::StatusOr<Tensor> Dequantize(const Tensor& tensor,
                                  DType dtype = DType::kFloat32,
                                  const Options& options = {});

// Arithmetic, with NumPy's broadcasting. The result has the type Promote gives;
// `out` may have any type of that kind or a higher one. Integers wrap.

// The smallest type that holds every value of two numeric types, or float64 or
// complex128 if none does. For NumPy's own types this is NumPy's rule.
DType Promote(DType a, DType b);

absl::StatusOr<Tensor> Add(const Operand& a, const Operand& b,
                           const Options& options = {});
absl::StatusOr<Tensor> Subtract(const Operand& a, const Operand& b,
                                const Options& options = {});
absl::StatusOr<Tensor> Multiply(const Operand& a, const Operand& b,
                                const Options& options = {});
// Integers give an integer, truncated toward zero; dividing one by 0 is an
// error.
absl::StatusOr<Tensor> Divide(const Operand& a, const Operand& b,
                              const Options& options = {});
// NaN if either is. Complex numbers have no order, here and below.
absl::StatusOr<Tensor> Minimum(const Operand& a, const Operand& b,
                               const Options& options = {});
absl::StatusOr<Tensor> Maximum(const Operand& a, const Operand& b,
                               const Options& options = {});
// NaN passes through. The bounds must not be NaN or reversed, but may lie
// outside the tensor's type on their own side.
absl::StatusOr<Tensor> Clip(const Tensor& tensor, std::optional<Number> low,
                            std::optional<Number> high,
                            const Options& options = {});

// Comparing.

struct CompareOptions {
  // Whether NaN matches NaN.
  bool equal_nan = false;
  int threads = 0;
  GpuOptions gpu;
};

// Whether shapes and values are the same. Numeric types may differ; text, times
// and quantized values compare with their own type only.
absl::StatusOr<bool> Equal(const Tensor& a, const Tensor& b,
                           const CompareOptions& options = {});

struct Tolerance {
  double relative = 1e-5;
  double absolute = 1e-8;
};

// Whether |a - b| <= absolute + relative * |b| everywhere, with broadcasting.
// An infinity is close to itself only.
absl::StatusOr<bool> AllClose(const Operand& a, const Operand& b,
                              const Tolerance& tolerance = {},
                              const CompareOptions& options = {});

// Reducing. `out` is as in arithmetic.

struct ReduceOptions {
  // By default all, which gives a tensor of rank 0. Negative ones count from
  // the end.
  std::optional<Dims> axes;
  // Whether reduced axes stay, with extent 1.
  bool keep_dims = false;
  const Tensor* out = nullptr;
  int threads = 0;
  GpuOptions gpu;
};

// NaN if any value is. An error if there are no values.
absl::StatusOr<Tensor> Min(const Tensor& tensor,
                           const ReduceOptions& options = {});
absl::StatusOr<Tensor> Max(const Tensor& tensor,
                           const ReduceOptions& options = {});
// Floats are added in a tree: perhaps the first pairs in float32, the rest in
// float64. The result has their type, or float32 if they take one byte.
// Integers and bool give int64 or uint64.
absl::StatusOr<Tensor> Sum(const Tensor& tensor,
                           const ReduceOptions& options = {});
// The same, but integers and bool give float64. NaN if there are no values.
absl::StatusOr<Tensor> Mean(const Tensor& tensor,
                            const ReduceOptions& options = {});

struct Statistics {
  int64_t count = 0;
  int64_t nan_count = 0;
  int64_t inf_count = 0;
  int64_t zero_count = 0;
  // Of the finite values, as float64. NaN if there are none.
  double min = 0;
  double max = 0;
  double mean = 0;
  // Of the population: the divisor is the number of finite values.
  double stddev = 0;
};

// Reads a tensor of real numbers once.
absl::StatusOr<Statistics> Stats(const Tensor& tensor, int threads = 0,
                                 const GpuOptions& gpu = {});

}  // namespace ndwire::ops

#endif  // NDWIRE_OPS_H_
