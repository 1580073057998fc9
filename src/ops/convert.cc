// The ops that move elements or change their type.

#include <cmath>
#include <span>
#include <string_view>
#include <vector>

#include "absl/strings/str_format.h"
#include "ndwire/ops.h"
#include "src/core/status.h"
#include "src/ops/elementwise.h"
#include "src/ops/operands.h"
#include "src/simd/arithmetic.h"
#include "src/simd/cast.h"
#include "src/simd/copy.h"

namespace ndwire::ops {
namespace {

// Gives a new `result` these parameters. A given one must have them already, or
// its values would change their meaning.
absl::Status MatchParams(const TypeParams& params, const Options& options,
                         Tensor& result) {
  if (IsNumeric(result.dtype()) || result.params() == params) {
    return absl::OkStatus();
  }
  if (options.out != nullptr && result.params() != TypeParams()) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "the output is %s of another unit or scale than the result, but needs "
        "the same one or none",
        DTypeName(result.dtype())));
  }
  NDWIRE_ASSIGN_OR_RETURN(result, result.WithParams(params));
  return absl::OkStatus();
}

// A text element only points to its text, so the copy gets its own.
absl::StatusOr<Tensor> CopyText(const Tensor& tensor, Order order,
                                const Options& options) {
  if (options.out != nullptr) {
    return absl::InvalidArgumentError(
        "cannot copy text into a given tensor, which could not own it; leave "
        "the output out to get a new one");
  }
  const Tensor source = order == Order::kC ? tensor : tensor.Transpose();
  NDWIRE_ASSIGN_OR_RETURN(const Tensor dense,
                          Tensor::Allocate(source.dtype(), source.shape()));
  NDWIRE_RETURN_IF_ERROR(CopyElements(ViewOf(source), ViewOf(dense), options));
  NDWIRE_ASSIGN_OR_RETURN(
      const Tensor copy,
      Tensor::FromText(source.dtype(), source.shape(),
                       {reinterpret_cast<const std::string_view*>(dense.data()),
                        static_cast<size_t>(dense.size())}));
  return (order == Order::kC ? copy : copy.Transpose())
      .WithParams(tensor.params());
}

// Runs a kernel of simd/arithmetic.h that takes each value's scale.
absl::Status TransformAffine(Formula::Kind kind, const View& from,
                             const View& to, const Quantization& quantization,
                             const Options& options) {
  std::vector<Affine> affines;
  affines.reserve(quantization.scales.size());
  for (size_t i = 0; i < quantization.scales.size(); ++i) {
    affines.push_back({quantization.scales[i],
                       static_cast<double>(quantization.zero_points[i])});
  }
  Dims shape(quantization.axis ? from.shape.size() - *quantization.axis : 1, 1);
  const Dims strides = shape;
  shape[0] = std::ssize(affines);
  // Broadcast like any operand, as a type of their size.
  constexpr DType kPair = DType::kComplex128;
  static_assert(sizeof(Affine) == DTypeSize(kPair));
  const Input inputs[] = {
      {from, DType::kFloat64},
      {{kPair, reinterpret_cast<const std::byte*>(affines.data()), shape,
        strides},
       kPair}};
  const simd::BinaryKernel kernel = kind == Formula::Kind::kQuantize
                                        ? simd::FindQuantize()
                                        : simd::FindDequantize();
  return Transform({to, DType::kFloat64, to.dtype, {kind}}, inputs, options,
                   [&](const Run& run, std::byte* out) {
                     kernel(run.a, run.b, out, run.count);
                   });
}

}  // namespace

absl::StatusOr<Tensor> Copy(const Tensor& tensor, Order order,
                            const Options& options) {
  const Device device = options.out ? DeviceOf(options)
                                    : options.device.value_or(tensor.device());
  if (IsText(tensor.dtype())) {
    NDWIRE_RETURN_IF_ERROR(tensor.LocatedOn(device).status());
    return CopyText(tensor, order, options);
  }
  if (device.gpu() && tensor.device().gpu() && device != tensor.device()) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "cannot copy from %s to %s, as a stream belongs to one; copy to the "
        "cpu first",
        DeviceName(tensor.device()), DeviceName(device)));
  }
  absl::StatusOr<Tensor> out =
      options.out == nullptr
          ? Tensor::Allocate(tensor.dtype(), tensor.shape(), order, device,
                             options.gpu.stream)
          : FindOutput(options, OutType::kExact, tensor.dtype(),
                       tensor.shape());
  if (!out.ok()) return out;
  NDWIRE_RETURN_IF_ERROR(MatchParams(tensor.params(), options, *out));
  NDWIRE_RETURN_IF_ERROR(CopyElements(ViewOf(tensor), ViewOf(*out), options));
  return out;
}

absl::StatusOr<Tensor> Reshape(const Tensor& tensor, const Dims& shape,
                               Order order, const Options& options) {
  absl::StatusOr<Tensor> result = tensor.Reshape(shape, order);
  if (absl::IsFailedPrecondition(result.status())) {
    NDWIRE_ASSIGN_OR_RETURN(
        const Tensor copy,
        Copy(tensor, order, {.threads = options.threads, .gpu = options.gpu}));
    result = copy.Reshape(shape, order);
  }
  return result.ok() &&
                 (options.out ||
                  options.device.value_or(result->device()) != result->device())
             ? Copy(*result, order, options)
             : result;
}

absl::StatusOr<Tensor> ByteSwap(const Tensor& tensor, const Options& options) {
  const DType dtype = tensor.dtype();
  if (IsText(dtype)) {
    return absl::InvalidArgumentError(
        absl::StrFormat("%s has no byte order; only types of a fixed size do",
                        DTypeName(dtype)));
  }
  const Input input{ViewOf(tensor), dtype};
  absl::StatusOr<Tensor> out =
      FindOutput(options, OutType::kExact, dtype, tensor.shape(), &input.view);
  if (!out.ok()) return out;
  NDWIRE_RETURN_IF_ERROR(MatchParams(tensor.params(), options, *out));
  const size_t width = DTypeSize(Info(dtype).component);
  const size_t parts = DTypeSize(dtype) / width;
  NDWIRE_RETURN_IF_ERROR(
      Transform({ViewOf(*out), dtype, dtype, {Formula::Kind::kSwap}},
                {&input, 1}, options, [&](const Run& run, std::byte* to) {
                  simd::SwapBytes(run.a, to, run.count * parts, width);
                }));
  return out;
}

absl::StatusOr<Tensor> Cast(const Tensor& tensor, DType dtype,
                            const Options& options) {
  NDWIRE_RETURN_IF_ERROR(CheckNumeric(tensor.dtype()));
  NDWIRE_RETURN_IF_ERROR(CheckNumeric(dtype));
  const Input input{ViewOf(tensor), tensor.dtype()};
  absl::StatusOr<Tensor> out =
      FindOutput(options, OutType::kExact, dtype, tensor.shape(), &input.view);
  if (!out.ok()) return out;
  const simd::Caster cast(tensor.dtype(), dtype);
  NDWIRE_RETURN_IF_ERROR(
      dtype == tensor.dtype()
          ? CopyElements(input.view, ViewOf(*out), options)
          : Transform({ViewOf(*out), dtype, dtype, {Formula::Kind::kCast}},
                      {&input, 1}, options, [&](const Run& run, std::byte* to) {
                        cast(run.a, to, run.count);
                      }));
  return out;
}

absl::StatusOr<Tensor> Quantize(const Tensor& tensor, DType dtype,
                                const Quantization& quantization,
                                const Options& options) {
  NDWIRE_RETURN_IF_ERROR(CheckReal(tensor.dtype()));
  const View from = ViewOf(tensor);
  NDWIRE_ASSIGN_OR_RETURN(Tensor out, FindOutput(options, OutType::kExact,
                                                 dtype, tensor.shape(), &from));
  const TypeParams params{.quantization = quantization};
  NDWIRE_RETURN_IF_ERROR(out.WithParams(params).status());
  NDWIRE_RETURN_IF_ERROR(MatchParams(params, options, out));
  const DType code = Info(dtype).component;
  for (size_t i = 0; i < quantization.scales.size(); ++i) {
    NDWIRE_RETURN_IF_ERROR(
        Annotate(CheckFits(quantization.zero_points[i], code), "zero point"));
    if (const double scale = quantization.scales[i];
        !(scale > 0 && std::isfinite(scale))) {
      return absl::InvalidArgumentError(absl::StrFormat(
          "scale %d is %g, but must be positive and finite", i, scale));
    }
  }
  NDWIRE_RETURN_IF_ERROR(TransformAffine(Formula::Kind::kQuantize, from,
                                         ViewOf(out).As(code), quantization,
                                         options));
  return out;
}

absl::StatusOr<Tensor> Dequantize(const Tensor& tensor, DType dtype,
                                  const Options& options) {
  if (!tensor.params().quantization || !IsFloat(dtype)) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "cannot dequantize %s to %s: that needs a quantized type with a scale "
        "and zero point, and a float type",
        DTypeName(tensor.dtype()), DTypeName(dtype)));
  }
  const View from = ViewOf(tensor).As(Info(tensor.dtype()).component);
  NDWIRE_ASSIGN_OR_RETURN(Tensor out, FindOutput(options, OutType::kExact,
                                                 dtype, tensor.shape(), &from));
  NDWIRE_RETURN_IF_ERROR(
      TransformAffine(Formula::Kind::kDequantize, from, ViewOf(out),
                      *tensor.params().quantization, options));
  return out;
}

}  // namespace ndwire::ops
