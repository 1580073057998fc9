#include "src/simd/arithmetic.h"

#include <cmath>
#include <cstring>
#include <limits>
#include <optional>
#include <variant>

#include "absl/strings/str_format.h"
#include "ndwire/ops.h"
#include "src/core/status.h"
#include "src/ops/elementwise.h"
#include "src/ops/operands.h"
#include "src/simd/compare.h"

namespace ndwire::ops {
namespace {

// `operand` as an input to a kernel for `result`. A number is kept in `scalar`.
absl::StatusOr<Input> InputOf(const Operand& operand, DType result,
                              Scalar& scalar) {
  const DType dtype = simd::KernelType(result);
  if (operand.tensor() != nullptr)
    return Input{ViewOf(*operand.tensor()), dtype};
  NDWIRE_RETURN_IF_ERROR(CheckFits(operand.number(), result));
  scalar = CastNumber(operand.number(), dtype);
  return Input{scalar.view(), dtype};
}

// On a GPU it waits for the stream.
absl::StatusOr<bool> NoneZero(const Operand& operand, const Input& input,
                              const Options& options) {
  if (!input.view.device.gpu()) {
    return AllRuns(
        input.view.shape, {&input, 1}, options.threads, [&](const Run& run) {
          return simd::NoneZero(DTypeSize(input.dtype), run.a, run.count);
        });
  }
  NDWIRE_ASSIGN_OR_RETURN(const Statistics stats,
                          Stats(*operand.tensor(), 0, options.gpu));
  return stats.zero_count == 0;
}

absl::Status CheckDivisor(const Operand& operand, const Input& divisor,
                          const Options& options) {
  NDWIRE_ASSIGN_OR_RETURN(const bool none_zero,
                          NoneZero(operand, divisor, options));
  if (none_zero) return absl::OkStatus();
  return absl::InvalidArgumentError(
      "integer division by zero; cast to a float type to get infinity or NaN");
}

absl::StatusOr<Tensor> Compute(Arithmetic op, const Operand& a,
                               const Operand& b, const Options& options) {
  NDWIRE_ASSIGN_OR_RETURN(const DType result, Promote(a, b));
  if (op >= Arithmetic::kMinimum) NDWIRE_RETURN_IF_ERROR(CheckReal(result));
  Scalar scalars[2];
  Input inputs[2];
  NDWIRE_ASSIGN_OR_RETURN(inputs[0], InputOf(a, result, scalars[0]));
  NDWIRE_ASSIGN_OR_RETURN(inputs[1], InputOf(b, result, scalars[1]));
  NDWIRE_ASSIGN_OR_RETURN(const Dims shape,
                          BroadcastShapes(inputs[0].view, inputs[1].view));
  const View* model = b.tensor() ? &inputs[1].view : nullptr;
  if (a.tensor() && b.tensor()) {
    NDWIRE_RETURN_IF_ERROR(
        CheckSameDevice(a.tensor()->device(), model->device));
  }
  if (a.tensor() && a.tensor()->shape() == shape) model = &inputs[0].view;
  absl::StatusOr<Tensor> out =
      FindOutput(options, OutType::kSameKindOrHigher, result, shape, model);
  if (!out.ok() || out->size() == 0) return out;
  if (op == Arithmetic::kDivide && KindRank(result) <= 1) {
    NDWIRE_RETURN_IF_ERROR(CheckDivisor(b, inputs[1], options));
  }
  const simd::BinaryKernel kernel = simd::FindArithmetic(op, inputs[0].dtype);
  NDWIRE_RETURN_IF_ERROR(Transform(
      {ViewOf(*out), inputs[0].dtype, result, {Formula::Kind::kArithmetic, op}},
      inputs, options, [&](const Run& run, std::byte* to) {
        kernel(run.a, run.b, to, run.count);
      }));
  return out;
}

// Writes a bound as NativeType(result). One that is missing, or beyond the type
// on its own side, becomes `limit`, an infinity, which saturates.
absl::Status WriteBound(const std::optional<Number>& bound, double limit,
                        DType result, std::byte* to) {
  Number number = bound.value_or(limit);
  if (absl::Status fits = CheckFits(number, result); !fits.ok()) {
    if ((number.real() < 0) != (limit < 0)) return fits;
    number = limit;
  }
  const DType native = NativeType(result);
  std::memcpy(to, CastNumber(number, native).bytes, DTypeSize(native));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Tensor> Add(const Operand& a, const Operand& b,
                           const Options& options) {
  return Compute(Arithmetic::kAdd, a, b, options);
}

absl::StatusOr<Tensor> Subtract(const Operand& a, const Operand& b,
                                const Options& options) {
  return Compute(Arithmetic::kSubtract, a, b, options);
}

absl::StatusOr<Tensor> Multiply(const Operand& a, const Operand& b,
                                const Options& options) {
  return Compute(Arithmetic::kMultiply, a, b, options);
}

absl::StatusOr<Tensor> Divide(const Operand& a, const Operand& b,
                              const Options& options) {
  return Compute(Arithmetic::kDivide, a, b, options);
}

absl::StatusOr<Tensor> Minimum(const Operand& a, const Operand& b,
                               const Options& options) {
  return Compute(Arithmetic::kMinimum, a, b, options);
}

absl::StatusOr<Tensor> Maximum(const Operand& a, const Operand& b,
                               const Options& options) {
  return Compute(Arithmetic::kMaximum, a, b, options);
}

absl::StatusOr<Tensor> Clip(const Tensor& tensor, std::optional<Number> low,
                            std::optional<Number> high,
                            const Options& options) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  NDWIRE_RETURN_IF_ERROR(CheckNumeric(tensor.dtype()));
  DType result = tensor.dtype();
  if (low) result = Promote(result, *low);
  if (high) result = Promote(result, *high);
  NDWIRE_RETURN_IF_ERROR(CheckReal(result));
  const Number least = low.value_or(-kInfinity);
  const Number most = high.value_or(kInfinity);
  if (!(least.real() <= most.real())) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "cannot clip to [%s, %s]: the lower bound must be at most the upper",
        ToString(least), ToString(most)));
  }
  std::byte bounds[16];
  NDWIRE_RETURN_IF_ERROR(WriteBound(low, -kInfinity, result, bounds));
  NDWIRE_RETURN_IF_ERROR(WriteBound(high, kInfinity, result,
                                    bounds + DTypeSize(NativeType(result))));

  const Input input{ViewOf(tensor), simd::KernelType(result)};
  absl::StatusOr<Tensor> out = FindOutput(options, OutType::kSameKindOrHigher,
                                          result, tensor.shape(), &input.view);
  if (!out.ok()) return out;
  const simd::BinaryKernel kernel = simd::FindClip(input.dtype);
  const Formula formula = {
      Formula::Kind::kClip, {}, NativeType(result), bounds};
  NDWIRE_RETURN_IF_ERROR(Transform({ViewOf(*out), input.dtype, result, formula},
                                   {&input, 1}, options,
                                   [&](const Run& run, std::byte* to) {
                                     kernel(run.a, bounds, to, run.count);
                                   }));
  return out;
}

}  // namespace ndwire::ops
