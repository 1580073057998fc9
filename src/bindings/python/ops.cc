// The module behind ndwire.ops. ndwire/ops.pyi has the signatures.

#include "ndwire/ops.h"

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <optional>
#include <string_view>

#include "absl/strings/str_format.h"
#include "ndwire/status.h"
#include "src/bindings/python/module.h"
#include "src/bindings/python/numpy_api.h"
#include "src/bindings/python/ops_arguments.h"

namespace ndwire::python {
namespace {

using nb::handle;
using ops::Options;
using namespace nb::literals;  // NOLINT(google-build-using-namespace)

Framework NamedFramework(handle name) {
  return name.is_none() ? Framework::kDlpack : ParseFramework(name);
}

// NumPy's default type for these numbers, or `least` if that is of a later
// kind.
DType DefaultType(DType least, std::initializer_list<ops::Number> numbers) {
  for (const ops::Number& number : numbers) {
    least = ops::Promote(least, number.dtype());
  }
  return least;
}

nb::object Full(handle shape, handle value, handle dtype, handle out,
                handle framework, handle device, handle threads) {
  const Destination to(out, threads,
                       ToDevice(device, NamedFramework(framework)));
  const Dims dims = ToDims(shape);
  const ops::Number number = ToNumber(value);
  const DType type = to.TypeFor(dtype, dtype.is_none() && IsArray(value)
                                           ? ToTensor(value).dtype()
                                           : number.dtype());
  return to.Run(NamedFramework(framework),
                Unwrap(CountElements(dims, DTypeSize(type))),
                [&](const Options& options) {
                  return ops::Full(type, dims, number, options);
                });
}

nb::object Zeros(handle shape, handle dtype, handle out, handle framework,
                 handle device, handle threads) {
  const Destination to(out, threads,
                       ToDevice(device, NamedFramework(framework)));
  const Dims dims = ToDims(shape);
  const DType type = to.TypeFor(dtype, DType::kFloat64);
  if (Info(type).kind == DTypeKind::kTime && out.is_none()) {
    Raise(PyExc_ValueError,
          "a new array of times would lack its unit; pass one as out");
  }
  return to.Run(
      NamedFramework(framework), Unwrap(CountElements(dims, DTypeSize(type))),
      [&](const Options& options) { return ops::Zeros(type, dims, options); });
}

nb::object Arange(handle start, handle stop, handle step, handle dtype,
                  handle out, handle framework, handle device, handle threads) {
  const Destination to(out, threads,
                       ToDevice(device, NamedFramework(framework)));
  const ops::Number first = stop.is_none() ? 0 : ToNumber(start);
  const ops::Number end = ToNumber(stop.is_none() ? start : stop);
  const ops::Number stride = ToNumber(step);
  const DType type =
      to.TypeFor(dtype, DefaultType(DType::kInt64, {first, end, stride}));
  const auto steps =
      static_cast<double>((end.real() - first.real()) / stride.real());
  return to.Run(NamedFramework(framework),
                std::abs(steps) < 1e9 ? static_cast<int64_t>(steps) : INT64_MAX,
                [&](const Options& options) {
                  return ops::Arange(type, first, end, stride, options);
                });
}

nb::object Linspace(double start, double stop, handle num, handle dtype,
                    handle out, handle framework, handle device,
                    handle threads) {
  const Destination to(out, threads,
                       ToDevice(device, NamedFramework(framework)));
  const int64_t count = ToInteger(num);
  const DType type = to.TypeFor(dtype, DType::kFloat64);
  return to.Run(NamedFramework(framework), count, [&](const Options& options) {
    return ops::Linspace(type, start, stop, count, options);
  });
}

// Runs `op(tensor, options)` on one array.
template <typename Op>
nb::object Unary(handle array, handle out, handle threads, Op op,
                 handle device = nb::none()) {
  const Tensor tensor = Borrow(array);
  return Destination(out, threads, ToDevice(device, FrameworkOf(array)))
      .Run(
          FrameworkOf(array), tensor.size(),
          [&](const Options& options) { return op(tensor, options); },
          tensor.device());
}

nb::object Copy(handle array, handle order, handle out, handle device,
                handle threads) {
  const std::string_view name = Utf8(order);
  if (name != "C" && name != "F") {
    Raise(PyExc_ValueError,
          "order is \"" + Printable(name) + "\", but must be \"C\" or \"F\"");
  }
  return Unary(
      array, out, threads,
      [&](const Tensor& x, const Options& options) {
        return ops::Copy(x, name == "C" ? Order::kC : Order::kFortran, options);
      },
      device);
}

nb::object ByteSwap(handle array, handle out, handle threads) {
  return Unary(array, out, threads, ops::ByteSwap);
}

nb::object Cast(handle array, handle dtype, handle out, handle threads) {
  const DType type = ToDType(dtype);
  return Unary(array, out, threads,
               [&](const Tensor& x, const Options& options) {
                 return ops::Cast(x, type, options);
               });
}

nb::object Clip(handle array, handle min, handle max, handle out,
                handle threads) {
  const auto bound = [](handle number) {
    return number.is_none() ? std::nullopt : std::optional(ToNumber(number));
  };
  return Unary(array, out, threads,
               [low = bound(min), high = bound(max)](const Tensor& x,
                                                     const Options& options) {
                 return ops::Clip(x, low, high, options);
               });
}

Quantization ToQuantization(handle scale, handle zero_point, handle axis) {
  const auto to_scale = [](handle number) {
    return static_cast<double>(ToNumber(number).real());
  };
  if (axis.is_none()) return {{to_scale(scale)}, {ToInteger(zero_point)}};
  Quantization result{
      .axis = std::clamp<int64_t>(ToInteger(axis), INT_MIN, INT_MAX)};
  for (const handle number : scale) result.scales.push_back(to_scale(number));
  if (PyLong_Check(zero_point.ptr())) {
    result.zero_points.assign(result.scales.size(), ToInteger(zero_point));
    return result;
  }
  for (const handle number : zero_point) {
    result.zero_points.push_back(ToInteger(number));
  }
  return result;
}

nb::object Quantize(handle array, handle dtype, handle scale, handle zero_point,
                    handle axis, handle threads) {
  const DType type = ToDType(dtype);
  const Quantization quantization = ToQuantization(scale, zero_point, axis);
  return Unary(array, nb::none(), threads,
               [&](const Tensor& x, const Options& options) {
                 return ops::Quantize(x, type, quantization, options);
               });
}

nb::object Dequantize(handle array, handle dtype, handle out, handle threads) {
  const DType type = Destination(out, threads).TypeFor(dtype, DType::kFloat32);
  return Unary(array, out, threads,
               [&](const Tensor& x, const Options& options) {
                 return ops::Dequantize(x, type, options);
               });
}

void DefineBinary(nb::module_& module, const char* name, decltype(&ops::Add) op,
                  const char* doc) {
  module.def(
      name,
      [op](handle a, handle b, handle out, handle threads) {
        const OperandArgument first(a);
        const OperandArgument second(b);
        return Destination(out, threads)
            .Run(
                FrameworkOf(first.operand().tensor() ? a : b),
                WorkOf(first, second),
                [&](const Options& options) {
                  return op(first.operand(), second.operand(), options);
                },
                (first.operand().tensor() ? first : second).device());
      },
      "a"_a, "b"_a, nb::kw_only(), "out"_a = nb::none(),
      "threads"_a = nb::none(), doc);
}

void DefineReduction(nb::module_& module, const char* name,
                     decltype(&ops::Sum) op, const char* doc) {
  module.def(
      name,
      [op](handle array, handle axis, bool keepdims, handle out,
           handle threads) {
        ops::ReduceOptions how{.keep_dims = keepdims};
        if (!axis.is_none()) how.axes = ToDims(axis);
        nb::object result = Unary(array, out, threads,
                                  [&](const Tensor& x, const Options& options) {
                                    how.out = options.out;
                                    how.threads = options.threads;
                                    how.gpu = options.gpu;
                                    return op(x, how);
                                  });
        if (!out.is_none() || !PyArray_Check(result.ptr())) return result;
        // As in NumPy, a single value is a scalar.
        return Own(PyArray_Return(AsArray(result.release())));
      },
      "x"_a, "axis"_a = nb::none(), nb::kw_only(), "keepdims"_a = false,
      "out"_a = nb::none(), "threads"_a = nb::none(), doc);
}

bool Equal(handle a, handle b, bool equal_nan, handle threads) {
  const Tensor first = Borrow(a);
  const Tensor second = Borrow(b);
  const ops::CompareOptions options{
      equal_nan, ToThreads(threads),
      GpuOptionsFor(first.device(), second.device())};
  return RunOp(first.size(),
               [&] { return ops::Equal(first, second, options); });
}

bool AllClose(handle a, handle b, double rtol, double atol, bool equal_nan,
              handle threads) {
  const OperandArgument first(a);
  const OperandArgument second(b);
  const ops::CompareOptions options{
      equal_nan, ToThreads(threads),
      GpuOptionsFor(first.device(), second.device())};
  return RunOp(WorkOf(first, second), [&] {
    return ops::AllClose(first.operand(), second.operand(), {rtol, atol},
                         options);
  });
}

ops::Statistics Stats(handle array, handle threads) {
  const Tensor tensor = Borrow(array);
  const int count = ToThreads(threads);
  const GpuOptions gpu = GpuOptionsFor(tensor.device());
  return RunOp(tensor.size(), [&] { return ops::Stats(tensor, count, gpu); });
}

void DefineStatistics(nb::module_& module) {
  using ops::Statistics;
  nb::class_<Statistics>(module, "Statistics",
                         "Counts, and a summary of the finite values.")
      .def_ro("count", &Statistics::count)
      .def_ro("nan_count", &Statistics::nan_count)
      .def_ro("inf_count", &Statistics::inf_count)
      .def_ro("zero_count", &Statistics::zero_count)
      .def_ro("min", &Statistics::min)
      .def_ro("max", &Statistics::max)
      .def_ro("mean", &Statistics::mean)
      .def_ro("std", &Statistics::stddev)
      .def("__repr__", [](const Statistics& s) {
        return ToStr(absl::StrFormat(
            "Statistics(count=%d, nan_count=%d, inf_count=%d, zero_count=%d, "
            "min=%g, max=%g, mean=%g, std=%g)",
            s.count, s.nan_count, s.inf_count, s.zero_count, s.min, s.max,
            s.mean, s.stddev));
      });
}

}  // namespace

void DefineOps(nb::module_& parent) {
  nb::module_ module = parent.def_submodule("ops");
  const nb::kw_only only;
  const auto dtype = "dtype"_a = nb::none();
  const auto out = "out"_a = nb::none();
  const auto framework = "framework"_a = nb::none();
  const auto device = "device"_a = nb::none();
  const auto threads = "threads"_a = nb::none();

  module.def("full", Full, "shape"_a, "value"_a, dtype, only, out, framework,
             device, threads, "An array that holds one value everywhere.");
  module.def("zeros", Zeros, "shape"_a, dtype, only, out, framework, device,
             threads, "An array in which every bit is 0.");
  module.def("arange", Arange, "start"_a, "stop"_a = nb::none(), "step"_a = 1,
             dtype, only, out, framework, device, threads,
             "start, start + step, ... up to but without stop.");
  module.def("linspace", Linspace, "start"_a, "stop"_a, "num"_a = 50, dtype,
             only, out, framework, device, threads,
             "Evenly spaced values, from exactly start to exactly stop.");

  module.def(
      "copy", Copy, "x"_a, "order"_a = "C", only, out, device, threads,
      R"(A copy in "C" or "F" order or the layout of out, on any device.)");
  module.def("byteswap", ByteSwap, "x"_a, only, out, threads,
             "Reverses the bytes of each element, or of each complex part.");
  module.def("cast", Cast, "x"_a, "dtype"_a, only, out, threads,
             R"(Converts between any numeric types.

Floats round to nearest, ties to even. A float becomes an integer by truncating
and saturating, with NaN as 0. Integers wrap.)");
  module.def(
      "quantize", Quantize, "x"_a, "dtype"_a, "scale"_a, "zero_point"_a = 0,
      "axis"_a = nb::none(), only, threads,
      "round(x / scale) + zero_point, saturated to a qint or quint type.");
  module.def("dequantize", Dequantize, "x"_a, dtype, only, out, threads,
             "(x - zero_point) * scale, by default as float32.");
  module.def("clip", Clip, "x"_a, "min"_a = nb::none(), "max"_a = nb::none(),
             only, out, threads,
             "Limits the values to two numbers. NaN passes through.");

  DefineBinary(module, "add", ops::Add, "a + b. Integers wrap.");
  DefineBinary(module, "subtract", ops::Subtract, "a - b. Integers wrap.");
  DefineBinary(module, "multiply", ops::Multiply, "a * b. Integers wrap.");
  DefineBinary(module, "divide", ops::Divide, R"(a / b.

Unlike in NumPy, integers give an integer, truncated toward zero, and dividing
one by 0 raises ValueError.)");
  DefineBinary(module, "minimum", ops::Minimum,
               "The smaller, or NaN if either is.");
  DefineBinary(module, "maximum", ops::Maximum,
               "The larger, or NaN if either is.");

  module.def("equal", Equal, "a"_a, "b"_a, only, "equal_nan"_a = false, threads,
             "Whether the shapes and all values are the same.");
  module.def("allclose", AllClose, "a"_a, "b"_a, "rtol"_a = 1e-5,
             "atol"_a = 1e-8, only, "equal_nan"_a = false, threads,
             "Whether abs(a - b) <= atol + rtol * abs(b) everywhere.");

  DefineReduction(module, "min", ops::Min,
                  "The least value, or NaN if any is.");
  DefineReduction(module, "max", ops::Max,
                  "The greatest value, or NaN if any is.");
  DefineReduction(module, "sum", ops::Sum,
                  "The sum. Of integers and bool, as int64 or uint64.");
  DefineReduction(module, "mean", ops::Mean,
                  "The mean. Of integers, as float64.");
  DefineStatistics(module);
  module.def("stats", Stats, "x"_a, only, threads,
             "The Statistics of an array, in one pass.");
}

}  // namespace ndwire::python
