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

absl::Status CheckDivisor(const Input& divisor, int threads) {
  const bool none_zero =
      AllRuns(divisor.view.shape, {&divisor, 1}, threads, [&](const Run& run) {
        return simd::NoneZero(DTypeSize(divisor.dtype), run.a, run.count);
      });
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
  const bool first_is_whole = std::ranges::equal(shape, inputs[0].view.shape);
  absl::StatusOr<Tensor> out =
      FindOutput(options.out, OutType::kSameKindOrHigher, result, shape,
                 inputs[first_is_whole ? 0 : 1].view);
  if (!out.ok() || out->size() == 0) return out;
  if (op == Arithmetic::kDivide && KindRank(result) <= 1) {
    NDWIRE_RETURN_IF_ERROR(CheckDivisor(inputs[1], options.threads));
  }
  const simd::BinaryKernel kernel = simd::FindArithmetic(op, inputs[0].dtype);
  NDWIRE_RETURN_IF_ERROR(Transform({ViewOf(*out), inputs[0].dtype, result},
                                   inputs, options,
                                   [&](const Run& run, std::byte* to) {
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
  absl::StatusOr<Tensor> out =
      FindOutput(options.out, OutType::kSameKindOrHigher, result,
                 tensor.shape(), input.view);
  if (!out.ok()) return out;
  const simd::BinaryKernel kernel = simd::FindClip(input.dtype);
  NDWIRE_RETURN_IF_ERROR(Transform({ViewOf(*out), input.dtype, result},
                                   {&input, 1}, options,
                                   [&](const Run& run, std::byte* to) {
                                     kernel(run.a, bounds, to, run.count);
                                   }));
  return out;
}

}  // namespace ndwire::ops
