#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string_view>

#include "absl/strings/str_format.h"
#include "ndwire/buffer.h"
#include "ndwire/ops.h"
#include "src/core/status.h"
#include "src/ops/elementwise.h"
#include "src/ops/operands.h"
#include "src/simd/arithmetic.h"

namespace ndwire::ops {
namespace {

absl::StatusOr<Tensor> Fill(const View& value, const Dims& shape,
                            const Options& options) {
  absl::StatusOr<Tensor> out =
      FindOutput(options, OutType::kExact, value.dtype, shape);
  if (out.ok())
    NDWIRE_RETURN_IF_ERROR(CopyElements(value, ViewOf(*out), options));
  return out;
}

// `count` values start + i * step. T is int64_t or double.
template <typename T>
absl::StatusOr<Tensor> Ramp(DType dtype, T start, T step, int64_t count,
                            const Options& options) {
  absl::StatusOr<Tensor> out =
      FindOutput(options, OutType::kExact, dtype, {count});
  if (!out.ok()) return out;
  // The kernel itself narrows to a C++ type of T's kind.
  const bool direct =
      KindRank(dtype) == KindRank(DTypeOf<T>()) && NativeType(dtype) == dtype;
  const DType made = direct ? dtype : DTypeOf<T>();
  const simd::RampKernel kernel = simd::FindRamp(made);
  const T line[] = {start, step};
  const Formula formula = {Formula::Kind::kRamp,
                           {},
                           DTypeOf<T>(),
                           reinterpret_cast<const std::byte*>(line)};
  NDWIRE_RETURN_IF_ERROR(Transform({ViewOf(*out), made, dtype, formula}, {},
                                   options, [&](const Run& run, std::byte* to) {
                                     kernel(formula.numbers, run.position, to,
                                            run.count);
                                   }));
  return out;
}

template <typename T>
T As(const Number& number) {
  return LoadAt<T>(CastNumber(number, DTypeOf<T>()).bytes);
}

absl::Status TooLong(double count) {
  return absl::ResourceExhaustedError(absl::StrFormat(
      "the range has %g values, but a tensor holds fewer than 2^63", count));
}

absl::StatusOr<Tensor> IntegerRange(DType dtype, int64_t start, int64_t stop,
                                    int64_t step, const Options& options) {
  if (step > 0 ? stop <= start : stop >= start) {
    return Ramp(dtype, start, step, 0, options);
  }
  // Unsigned, because the distance may not fit int64_t.
  const uint64_t forward = static_cast<uint64_t>(stop) - start;
  const uint64_t stride = step;
  const uint64_t steps =
      step > 0 ? (forward - 1) / stride : (-forward - 1) / -stride;
  if (steps >= INT64_MAX) return TooLong(static_cast<double>(steps));
  const auto last = static_cast<int64_t>(start + steps * stride);
  NDWIRE_RETURN_IF_ERROR(CheckFits(start, dtype));
  NDWIRE_RETURN_IF_ERROR(CheckFits(last, dtype));
  const auto count = static_cast<int64_t>(steps + 1);
  // Doubles make floats faster, and are exact this far.
  constexpr int64_t kExact = int64_t{1} << 52;
  if (IsFloat(dtype) && std::min(start, last) > -kExact &&
      std::max(start, last) < kExact) {
    return Ramp<double>(dtype, start, step, count, options);
  }
  return Ramp(dtype, start, step, count, options);
}

}  // namespace

absl::StatusOr<Tensor> Full(DType dtype, const Dims& shape, Number value,
                            const Options& options) {
  NDWIRE_RETURN_IF_ERROR(CheckNumeric(dtype));
  if (!IsComplex(dtype)) NDWIRE_RETURN_IF_ERROR(CheckReal(value.dtype()));
  NDWIRE_RETURN_IF_ERROR(CheckFits(value, dtype));
  return Fill(CastNumber(value, dtype).view(), shape, options);
}

absl::StatusOr<Tensor> Zeros(DType dtype, const Dims& shape,
                             const Options& options) {
  if (options.out == nullptr && !IsText(dtype) && !DeviceOf(options).gpu()) {
    NDWIRE_ASSIGN_OR_RETURN(const size_t count,
                            CountElements(shape, DTypeSize(dtype)));
    NDWIRE_ASSIGN_OR_RETURN(const Buffer zeros,
                            Buffer::AllocateZeroed(count * DTypeSize(dtype)));
    return Tensor::Wrap(dtype, shape, {}, zeros.data(), zeros.owner());
  }
  static constexpr std::string_view kEmpty;
  static constexpr std::byte kZero[32] = {};
  const auto* const empty = reinterpret_cast<const std::byte*>(&kEmpty);
  return Fill({dtype, IsText(dtype) ? empty : kZero}, shape, options);
}

absl::StatusOr<Tensor> Arange(DType dtype, Number start, Number stop,
                              Number step, const Options& options) {
  NDWIRE_RETURN_IF_ERROR(CheckNumeric(dtype));
  bool integers = true;
  for (const Number& number : {start, stop, step}) {
    NDWIRE_RETURN_IF_ERROR(CheckReal(number.dtype()));
    NDWIRE_RETURN_IF_ERROR(CheckFits(number, DType::kInt64));
    integers &= !IsFloat(number.dtype());
  }
  const auto first = As<double>(start);
  const auto stride = As<double>(step);
  const double distance = As<double>(stop) - first;
  if (stride == 0 || !std::isfinite(stride) || !std::isfinite(distance)) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "cannot count from %s to %s by %s: the distance and the step must be "
        "finite, and the step not 0",
        ToString(start), ToString(stop), ToString(step)));
  }
  if (integers) {
    return IntegerRange(dtype, As<int64_t>(start), As<int64_t>(stop),
                        As<int64_t>(step), options);
  }
  const double count = std::max(std::ceil(distance / stride), 0.0);
  if (count >= 0x1p63) return TooLong(count);
  return Ramp(dtype, first, stride, static_cast<int64_t>(count), options);
}

absl::StatusOr<Tensor> Linspace(DType dtype, double start, double stop,
                                int64_t count, const Options& options) {
  NDWIRE_RETURN_IF_ERROR(CheckNumeric(dtype));
  if (count < 0 || !std::isfinite(stop - start)) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "cannot space %d values from %g to %g: the count must be 0 or more, "
        "and the distance finite",
        count, start, stop));
  }
  const double step =
      count > 1 ? (stop - start) / static_cast<double>(count - 1) : 0;
  absl::StatusOr<Tensor> out = Ramp(dtype, start, step, count, options);
  if (out.ok() && count > 1) {
    const View last = {dtype,
                       ViewOf(*out).At((count - 1) * out->strides()[0]),
                       {},
                       {},
                       out->device()};
    NDWIRE_RETURN_IF_ERROR(
        CopyElements(CastNumber(stop, dtype).view(), last, options));
  }
  return out;
}

}  // namespace ndwire::ops
