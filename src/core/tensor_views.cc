// The members of Tensor that give another view of the same elements.

#include <algorithm>
#include <bitset>
#include <limits>
#include <memory>
#include <numeric>
#include <utility>

#include "absl/strings/str_format.h"
#include "ndwire/tensor.h"
#include "src/core/range.h"
#include "src/core/status.h"

namespace ndwire {
namespace {

absl::StatusOr<int> ResolveAxis(int64_t axis, size_t rank) {
  const auto count = static_cast<int64_t>(rank);
  if (axis < -count || axis >= count) {
    return absl::InvalidArgumentError(
        absl::StrFormat("there is no axis %d in rank %d", axis, rank));
  }
  return static_cast<int>(axis < 0 ? axis + count : axis);
}

// Strides that view `from` as `shape`, both read in C order.
std::optional<Dims> ReshapedStrides(const Tensor& from, const Dims& shape) {
  if (from.contiguous()) return DenseStrides(shape);
  Dims strides(shape.size());
  size_t old_axis = from.rank();
  // A run of old axes that step evenly, less what new axes have taken of it.
  int64_t extent = 1;
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    while (extent % shape[axis] != 0) {
      --old_axis;
      if (from.shape()[old_axis] == 1) continue;
      if (extent == 1) stride = from.strides()[old_axis];
      if (from.strides()[old_axis] != stride * extent) return std::nullopt;
      extent *= from.shape()[old_axis];
    }
    strides[axis] = stride;
    stride *= shape[axis];
    extent /= shape[axis];
  }
  return strides;
}

// `shape` with its one -1, if any, made to fit `size` elements.
absl::StatusOr<Dims> ResolveShape(Dims shape, int64_t size, size_t width) {
  const Dims requested = shape;
  auto* const open = std::ranges::find(shape, -1);
  if (open != shape.end()) *open = 1;
  NDWIRE_ASSIGN_OR_RETURN(const int64_t count, CountElements(shape, width));
  if (open == shape.end() ? count != size : count == 0 || size % count != 0) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "%d elements do not fit shape %s", size, DimsToString(requested)));
  }
  if (open != shape.end()) *open = size / count;
  return shape;
}

}  // namespace

absl::StatusOr<ResolvedRange> ResolveRange(const Range& range, int64_t extent) {
  if (range.step == 0) {
    return absl::InvalidArgumentError("the step of a slice must not be 0");
  }
  const bool up = range.step > 0;
  const int64_t low = up ? 0 : -1;
  const int64_t high = up ? extent : extent - 1;
  const auto resolve = [&](std::optional<int64_t> index, int64_t otherwise) {
    return index ? std::clamp(*index < 0 ? *index + extent : *index, low, high)
                 : otherwise;
  };
  const int64_t start = resolve(range.start, up ? low : high);
  const int64_t distance = resolve(range.stop, up ? high : low) - start;
  if (up ? distance <= 0 : distance >= 0) return ResolvedRange{0, 0};
  return ResolvedRange{start, (distance - (up ? 1 : -1)) / range.step + 1};
}

const Quantization* Tensor::per_axis() const {
  const std::optional<Quantization>& quantization = params().quantization;
  return quantization && quantization->axis ? &*quantization : nullptr;
}

void Tensor::set_quantization(Quantization quantization) {
  params_ = std::make_shared<const TypeParams>(
      TypeParams{.quantization = std::move(quantization)});
}

absl::StatusOr<Tensor> Tensor::Transpose(const Dims& axes) const {
  Tensor view = *this;
  std::bitset<kMaxRank> seen;
  for (size_t i = 0; i < rank() && axes.size() == rank(); ++i) {
    NDWIRE_ASSIGN_OR_RETURN(const int axis, ResolveAxis(axes[i], rank()));
    seen.set(axis);
    view.shape_[i] = shape_[axis];
    view.strides_[i] = strides_[axis];
    if (const Quantization* old = per_axis(); old && old->axis == axis) {
      view.set_quantization({old->scales, old->zero_points, i});
    }
  }
  if (seen.count() != rank() || axes.size() != rank()) {
    return absl::InvalidArgumentError(
        absl::StrFormat("axes %s must name each of the %d axes once",
                        DimsToString(axes), rank()));
  }
  return view;
}

Tensor Tensor::Transpose() const {
  Dims axes(rank());
  std::iota(axes.rbegin(), axes.rend(), 0);
  return *Transpose(axes);
}

absl::StatusOr<Tensor> Tensor::Slice(int axis, const Range& range) const {
  NDWIRE_ASSIGN_OR_RETURN(axis, ResolveAxis(axis, rank()));
  NDWIRE_ASSIGN_OR_RETURN(const ResolvedRange resolved,
                          ResolveRange(range, shape_[axis]));
  const auto [start, count] = resolved;
  Tensor view = *this;
  view.shape_[axis] = count;
  if (count > 1) view.strides_[axis] *= range.step;
  if (size_ > 0) {
    view.size_ = size_ / shape_[axis] * count;
    view.data_ += start * strides_[axis] * Info(dtype_).size;
  }
  if (const Quantization* old = per_axis(); old && old->axis == axis) {
    Quantization kept{.axis = axis};
    for (int64_t i = 0; i < count; ++i) {
      kept.scales.push_back(old->scales[start + i * range.step]);
      kept.zero_points.push_back(old->zero_points[start + i * range.step]);
    }
    view.set_quantization(std::move(kept));
  }
  return view;
}

absl::StatusOr<Tensor> Tensor::Select(int axis, int64_t index) const {
  NDWIRE_ASSIGN_OR_RETURN(axis, ResolveAxis(axis, rank()));
  const int64_t extent = shape_[axis];
  if (index < -extent || index >= extent) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "index %d is outside axis %d, of extent %d", index, axis, extent));
  }
  if (index < 0) index += extent;
  NDWIRE_ASSIGN_OR_RETURN(Tensor view, Slice(axis, {index, index + 1}));
  view.shape_.erase(view.shape_.begin() + axis);
  view.strides_.erase(view.strides_.begin() + axis);
  if (const Quantization* old = view.per_axis(); old && old->axis >= axis) {
    const std::optional<int> moved =
        old->axis == axis ? std::nullopt : std::optional(*old->axis - 1);
    view.set_quantization({old->scales, old->zero_points, moved});
  }
  return view;
}

absl::StatusOr<Tensor> Tensor::Broadcast(const Dims& shape) const {
  Tensor view = *this;
  NDWIRE_ASSIGN_OR_RETURN(view.size_, CountElements(shape, DTypeSize(dtype_)));
  view.shape_ = shape;
  view.strides_.assign(shape.size(), 0);
  view.writable_ = false;
  const size_t added = shape.size() - rank();
  for (size_t i = 0; i < rank(); ++i) {
    if (shape.size() < rank() ||
        (shape_[i] != 1 && shape_[i] != shape[added + i])) {
      return absl::InvalidArgumentError(absl::StrFormat(
          "shape %s does not broadcast to %s: counted from the last axis, each "
          "extent must be equal or 1",
          DimsToString(shape_), DimsToString(shape)));
    }
    if (shape_[i] != 1) view.strides_[added + i] = strides_[i];
  }
  if (const Quantization* old = per_axis()) {
    Quantization spread = *old;
    const int axis = static_cast<int>(added) + *old->axis;
    spread.axis = axis;
    if (old->scales.size() == 1) {
      spread.scales.assign(shape[axis], old->scales[0]);
      spread.zero_points.assign(shape[axis], old->zero_points[0]);
    }
    view.set_quantization(std::move(spread));
  }
  return view;
}

absl::StatusOr<Tensor> Tensor::Reshape(Dims shape, Order order) const {
  NDWIRE_ASSIGN_OR_RETURN(
      shape, ResolveShape(std::move(shape), size_, DTypeSize(dtype_)));
  if (shape == shape_) return *this;
  if (per_axis() != nullptr) {
    return absl::InvalidArgumentError(
        "a tensor that is quantized along an axis cannot be reshaped");
  }
  // Fortran order is C order with the axes reversed.
  const bool reversed = order == Order::kFortran;
  Tensor view = reversed ? Transpose() : *this;
  Dims target = shape;
  if (reversed) std::ranges::reverse(target);
  std::optional<Dims> strides = ReshapedStrides(view, target);
  if (!strides) {
    return absl::FailedPreconditionError(absl::StrFormat(
        "shape %s with strides %s cannot become %s without a copy",
        DimsToString(shape_), DimsToString(strides_), DimsToString(shape)));
  }
  view.shape_ = std::move(target);
  view.strides_ = *std::move(strides);
  return reversed ? view.Transpose() : view;
}

}  // namespace ndwire
