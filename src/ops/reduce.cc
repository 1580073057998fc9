#include "src/simd/reduce.h"

#include <bitset>
#include <cmath>
#include <cstring>
#include <limits>
#include <utility>

#include "absl/strings/str_format.h"
#include "ndwire/ops.h"
#include "src/core/status.h"
#include "src/ops/elementwise.h"
#include "src/ops/operands.h"
#include "src/ops/reduction.h"
#include "src/scalar/moments.h"

namespace ndwire::ops {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

using AxisSet = std::bitset<kMaxRank>;

absl::StatusOr<AxisSet> ReducedAxes(const Tensor& tensor,
                                    const std::optional<Dims>& axes) {
  if (!axes) return ~AxisSet();
  const auto rank = static_cast<int64_t>(tensor.rank());
  AxisSet set;
  for (const int64_t axis : *axes) {
    const int64_t index = axis < 0 ? axis + rank : axis;
    if (index < 0 || index >= rank || set[index]) {
      return absl::InvalidArgumentError(absl::StrFormat(
          "cannot reduce axes %s of shape %s: each must be named once, and be "
          "at least %d and below %d",
          DimsToString(*axes), DimsToString(tensor.shape()), -rank, rank));
    }
    set[index] = true;
  }
  return set;
}

// The kept loops, and the reduced ones.
std::pair<LoopNest, LoopNest> SplitLoops(const View& input, const AxisSet& axes,
                                         const View& out) {
  const bool keeps_dims = out.shape.size() == input.shape.size();
  LoopNest kept;
  LoopNest reduced;
  size_t out_axis = out.shape.size();
  for (size_t i = input.shape.size(); i-- > 0;) {
    if (keeps_dims || !axes[i]) --out_axis;
    AddLoop(axes[i] ? reduced : kept,
            {input.shape[i],
             {input.strides[i], axes[i] ? 0 : out.strides[out_axis]}});
  }
  return {std::move(kept), std::move(reduced)};
}

DType ResultType(Arithmetic op, bool mean, DType dtype) {
  if (op != Arithmetic::kAdd) return dtype;
  if (KindRank(dtype) >= 2) return simd::KernelType(dtype);
  if (mean) return DType::kFloat64;
  return Info(dtype).kind == DTypeKind::kUnsigned ? DType::kUint64
                                                  : DType::kInt64;
}

absl::StatusOr<Tensor> Reduce(Arithmetic op, bool mean, const Tensor& tensor,
                              const ReduceOptions& options) {
  const DType dtype = tensor.dtype();
  NDWIRE_RETURN_IF_ERROR(op == Arithmetic::kAdd ? CheckNumeric(dtype)
                                                : CheckReal(dtype));
  NDWIRE_ASSIGN_OR_RETURN(const AxisSet axes,
                          ReducedAxes(tensor, options.axes));
  Dims shape;
  int64_t terms = 1;
  for (size_t i = 0; i < tensor.rank(); ++i) {
    if (axes[i]) terms *= tensor.shape()[i];
    if (!axes[i] || options.keep_dims)
      shape.push_back(axes[i] ? 1 : tensor.shape()[i]);
  }
  if (terms == 0 && op != Arithmetic::kAdd) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "a reduced axis of shape %s is empty, but a minimum or maximum needs a "
        "value",
        DimsToString(tensor.shape())));
  }
  const DType result = ResultType(op, mean, dtype);
  const Options placed = {options.out, options.threads, tensor.device(),
                          options.gpu};
  absl::StatusOr<Tensor> out =
      FindOutput(placed, OutType::kSameKindOrHigher, result, shape);
  if (!out.ok() || out->size() == 0) return out;
  const View to = ViewOf(*out);
  if (terms == 0)
    return Full(to.dtype, shape, mean ? kNan : 0,
                {.out = &*out, .gpu = options.gpu});
  if (options.out != nullptr &&
      (to.dtype != result || MayOverlap(ViewOf(tensor), to))) {
    NDWIRE_ASSIGN_OR_RETURN(const Tensor apart,
                            Reduce(op, mean, tensor,
                                   {options.axes, options.keep_dims, nullptr,
                                    options.threads, options.gpu}));
    return Cast(apart, to.dtype, placed);
  }

  auto [kept, reduced] = SplitLoops(ViewOf(tensor), axes, to);
  // Integer sums are exact and quicker, if they cannot wrap.
  const bool may_wrap = mean && IsInteger(dtype) &&
                        Info(dtype).bits + std::bit_width<uint64_t>(terms) > 63;
  if (to.device.gpu()) {
    const DType partial =
        may_wrap || KindRank(dtype) >= 2
            ? DType::kFloat64
            : ResultType(Arithmetic::kAdd, /*mean=*/false, dtype);
    NDWIRE_RETURN_IF_ERROR(installed_gpu<GpuOps>->Reduce(
        op, mean, partial, ViewOf(tensor), kept, reduced, to, options.gpu));
    return out;
  }
  const Reduction reduction(ViewOf(tensor), std::move(kept),
                            std::move(reduced));
  simd::Reducer reducer =
      simd::FindReducer(op, may_wrap ? DType::kFloat64 : dtype);
  if (reduction.by_columns() && reducer.each_column == nullptr) {
    reducer = simd::FindReducer(op, NativeType(dtype));
  }
  const DType total =
      mean && IsInteger(reducer.partial) ? DType::kFloat64 : reducer.partial;
  const simd::Caster widen(reducer.partial, total);
  const simd::Caster cast(total, result);
  const int64_t stride = reduction.output_stride();
  reduction.Run(
      reducer, DTypeSize(reducer.partial), options.threads,
      [&](std::byte* partials, int64_t count, const Offsets& offsets) {
        if (mean) {
          widen(partials, partials, count);
          for (size_t i = 0; i < count * DTypeSize(total) / sizeof(double);
               ++i) {
            StoreAt(LoadAt<double>(partials, i) / static_cast<double>(terms),
                    partials, i);
          }
        }
        if (stride == 1) return cast(partials, to.MutableAt(offsets[1]), count);
        for (int64_t i = 0; i < count; ++i) {
          cast(partials + i * DTypeSize(total),
               to.MutableAt(offsets[1] + i * stride), 1);
        }
      });
  return out;
}

void JoinMoments(const std::byte* a, const std::byte* b, std::byte* out,
                 size_t count) {
  for (size_t i = 0; i < count; ++i) {
    StoreAt(Merge(LoadAt<Moments>(a, i), LoadAt<Moments>(b, i)), out, i);
  }
}

}  // namespace

absl::StatusOr<Tensor> Min(const Tensor& tensor, const ReduceOptions& options) {
  return Reduce(Arithmetic::kMinimum, /*mean=*/false, tensor, options);
}

absl::StatusOr<Tensor> Max(const Tensor& tensor, const ReduceOptions& options) {
  return Reduce(Arithmetic::kMaximum, /*mean=*/false, tensor, options);
}

absl::StatusOr<Tensor> Sum(const Tensor& tensor, const ReduceOptions& options) {
  return Reduce(Arithmetic::kAdd, /*mean=*/false, tensor, options);
}

absl::StatusOr<Tensor> Mean(const Tensor& tensor,
                            const ReduceOptions& options) {
  return Reduce(Arithmetic::kAdd, /*mean=*/true, tensor, options);
}

absl::StatusOr<Statistics> Stats(const Tensor& tensor, int threads,
                                 const GpuOptions& gpu) {
  NDWIRE_RETURN_IF_ERROR(CheckReal(tensor.dtype()));
  Moments moments;
  const LoopNest loops = SplitLoops(ViewOf(tensor), ~AxisSet(), {}).second;
  if (tensor.size() > 0 && tensor.device().gpu()) {
    NDWIRE_ASSIGN_OR_RETURN(
        moments, installed_gpu<GpuOps>->Summarize(ViewOf(tensor), loops, gpu));
  } else if (tensor.size() > 0) {
    const simd::Reducer reducer{.input = DType::kFloat64,
                                .each_row = simd::RowMoments,
                                .join = JoinMoments};
    Reduction(ViewOf(tensor), {}, loops)
        .Run(reducer, sizeof(Moments), threads,
             [&](std::byte* partials, int64_t /*count*/,
                 const Offsets& /*offsets*/) {
               moments = LoadAt<Moments>(partials);
             });
  }
  const bool any = moments.finite > 0;
  return Statistics{
      .count = tensor.size(),
      .nan_count = moments.nans,
      .inf_count = tensor.size() - moments.finite - moments.nans,
      .zero_count = moments.zeros,
      .min = any ? moments.min : kNan,
      .max = any ? moments.max : kNan,
      .mean = any ? moments.mean : kNan,
      .stddev =
          any ? std::sqrt(moments.squares / static_cast<double>(moments.finite))
              : kNan};
}

}  // namespace ndwire::ops
