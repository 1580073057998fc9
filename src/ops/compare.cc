#include "src/simd/compare.h"

#include <algorithm>
#include <cstring>
#include <string>
#include <string_view>

#include "absl/strings/str_format.h"
#include "ndwire/ops.h"
#include "src/core/status.h"
#include "src/ops/elementwise.h"
#include "src/ops/operands.h"
#include "src/simd/arithmetic.h"

namespace ndwire::ops {
namespace {

// With its unit, if it is a time.
std::string TypeOf(const Tensor& tensor) {
  const std::string_view name = DTypeName(tensor.dtype());
  if (Info(tensor.dtype()).kind != DTypeKind::kTime) return std::string(name);
  return absl::StrFormat("%s[%d %s]", name, tensor.params().time_count,
                         TimeUnitName(tensor.params().time_unit));
}

absl::Status CheckComparable(const Tensor& a, const Tensor& b) {
  if (IsNumeric(a.dtype()) && IsNumeric(b.dtype())) return absl::OkStatus();
  if (Info(a.dtype()).kind == DTypeKind::kOpaque)
    return CheckNumeric(a.dtype());
  if (a.dtype() == b.dtype() &&
      (IsText(a.dtype()) || a.params() == b.params())) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(absl::StrFormat(
      "cannot compare %s with %s: both must be numeric, or have one type, unit "
      "and scale",
      TypeOf(a), TypeOf(b)));
}

bool TextEqual(const Run& run) {
  const auto* const a = reinterpret_cast<const std::string_view*>(run.a);
  return std::equal(a, a + run.count,
                    reinterpret_cast<const std::string_view*>(run.b));
}

// For a signed type and uint64, both read as uint64.
bool EqualAndNotNegative(const Run& run) {
  uint64_t failures = 0;
  for (size_t i = 0; i < run.count; ++i) {
    const auto a = LoadAt<uint64_t>(run.a, i);
    failures |= (a ^ LoadAt<uint64_t>(run.b, i)) | a >> 63;
  }
  return failures == 0;
}

// Tensors on a GPU are compared on the host.
absl::StatusOr<Tensor> OnHost(const Tensor& tensor, const GpuOptions& gpu) {
  if (!tensor.device().gpu()) return tensor;
  return Copy(tensor, tensor.order(), {.device = Device(), .gpu = gpu});
}

bool OnGpu(const Operand& operand) {
  return operand.tensor() != nullptr && operand.tensor()->device().gpu();
}

}  // namespace

absl::StatusOr<bool> Equal(const Tensor& a, const Tensor& b,
                           const CompareOptions& options) {
  NDWIRE_RETURN_IF_ERROR(CheckComparable(a, b));
  if (a.shape() != b.shape()) return false;
  if (OnGpu(a) || OnGpu(b)) {
    NDWIRE_ASSIGN_OR_RETURN(const Tensor first, OnHost(a, options.gpu));
    NDWIRE_ASSIGN_OR_RETURN(const Tensor second, OnHost(b, options.gpu));
    return Equal(first, second, options);
  }
  DType dtype = a.dtype();
  if (IsNumeric(dtype)) dtype = simd::KernelType(Promote(dtype, b.dtype()));
  const bool mixed_signs =
      IsFloat(dtype) && IsInteger(a.dtype()) && IsInteger(b.dtype());
  if (mixed_signs) dtype = DType::kUint64;
  const Input inputs[] = {{ViewOf(a), dtype}, {ViewOf(b), dtype}};
  return AllRuns(a.shape(), inputs, options.threads, [&](const Run& run) {
    if (mixed_signs) return EqualAndNotNegative(run);
    if (IsText(dtype)) return TextEqual(run);
    if (IsFloat(dtype)) {
      return simd::FloatsEqual(dtype, run.a, run.b, run.count,
                               options.equal_nan);
    }
    if (IsComplex(dtype)) {
      // Either part makes a number NaN, which only the slower test knows.
      return simd::FloatsEqual(Info(dtype).component, run.a, run.b,
                               2 * run.count, false) ||
             simd::AllClose(dtype, run.a, run.b, run.count,
                            {0, 0, options.equal_nan});
    }
    return std::memcmp(run.a, run.b, run.count * DTypeSize(dtype)) == 0;
  });
}

absl::StatusOr<bool> AllClose(const Operand& a, const Operand& b,
                              const Tolerance& tolerance,
                              const CompareOptions& options) {
  if (!(tolerance.relative >= 0 && tolerance.absolute >= 0)) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "the tolerances are %g (relative) and %g (absolute), but must be 0 or "
        "more",
        tolerance.relative, tolerance.absolute));
  }
  NDWIRE_ASSIGN_OR_RETURN(const DType common, Promote(a, b));
  if (OnGpu(a) || OnGpu(b)) {
    NDWIRE_ASSIGN_OR_RETURN(const Tensor copy,
                            OnHost(*(OnGpu(a) ? a : b).tensor(), options.gpu));
    return OnGpu(a) ? AllClose(copy, b, tolerance, options)
                    : AllClose(a, copy, tolerance, options);
  }
  const DType dtype = KindRank(common) <= 1 ? DType::kFloat64
                                            : Promote(common, DType::kFloat32);
  const Scalar numbers[] = {CastNumber(a.number(), dtype),
                            CastNumber(b.number(), dtype)};
  const Input inputs[] = {
      {a.tensor() ? ViewOf(*a.tensor()) : numbers[0].view(), dtype},
      {b.tensor() ? ViewOf(*b.tensor()) : numbers[1].view(), dtype}};
  NDWIRE_ASSIGN_OR_RETURN(const Dims shape,
                          BroadcastShapes(inputs[0].view, inputs[1].view));
  NDWIRE_RETURN_IF_ERROR(CountElements(shape).status());
  return AllRuns(shape, inputs, options.threads, [&](const Run& run) {
    return simd::AllClose(
        dtype, run.a, run.b, run.count,
        {tolerance.relative, tolerance.absolute, options.equal_nan});
  });
}

}  // namespace ndwire::ops
