#include "src/io/selection.h"

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <utility>
#include <variant>

#include "absl/strings/str_format.h"
#include "src/core/range.h"
#include "src/core/status.h"

namespace ndwire {
namespace {

using IndexList = std::vector<int64_t>;

template <typename... Kinds>
bool IsAny(const Subscript& subscript) {
  return (std::holds_alternative<Kinds>(subscript) || ...);
}

absl::Status CheckIndex(int64_t index, size_t axis, int64_t extent) {
  if (index >= -extent && index < extent) return absl::OkStatus();
  return absl::OutOfRangeError(absl::StrFormat(
      "index %d is outside axis %d, of extent %d", index, axis, extent));
}

// Beside a list, NumPy takes integers as lists too. It leaves their one axis in
// place only if nothing stands between them.
bool ListStays(const std::vector<Subscript>& subscripts) {
  const auto advanced = IsAny<int64_t, IndexList>;
  const auto first = std::ranges::find_if(subscripts, advanced);
  return std::none_of(std::find_if_not(first, subscripts.end(), advanced),
                      subscripts.end(), advanced);
}

}  // namespace

absl::StatusOr<Selection> Selection::Resolve(
    const std::vector<Subscript>& subscripts, const Dims& shape) {
  const auto given =
      std::ranges::count_if(subscripts, IsAny<int64_t, Range, IndexList>);
  if (given > std::ssize(shape)) {
    return absl::OutOfRangeError(absl::StrFormat(
        "it has %d axes, but %d are indexed", shape.size(), given));
  }
  if (std::ranges::count_if(subscripts, IsAny<Ellipsis>) > 1) {
    return absl::OutOfRangeError("an index can have only one ellipsis");
  }
  if (std::ranges::count_if(subscripts, IsAny<IndexList>) > 1) {
    return absl::OutOfRangeError(
        "an index can have only one list; apply the others to its result");
  }
  Selection selection;
  for (const Subscript& subscript : subscripts) {
    if (IsAny<IndexList>(subscript) && !ListStays(subscripts)) {
      selection.moved_ = selection.result_shape_.size();
    }
    if (!IsAny<Ellipsis>(subscript)) {
      NDWIRE_RETURN_IF_ERROR(selection.Add(subscript, shape));
      continue;
    }
    for (auto i = given; i < std::ssize(shape); ++i) {
      NDWIRE_RETURN_IF_ERROR(selection.Add(Range(), shape));
    }
  }
  while (selection.axes_.size() < shape.size()) {
    NDWIRE_RETURN_IF_ERROR(selection.Add(Range(), shape));
  }
  NDWIRE_RETURN_IF_ERROR(CountElements(selection.result_shape_).status());
  return selection;
}

absl::Status Selection::Add(const Subscript& subscript, const Dims& shape) {
  if (IsAny<NewAxis>(subscript)) {
    result_shape_.push_back(1);
    return absl::OkStatus();
  }
  const size_t number = axes_.size();
  AxisSelection& axis = axes_.emplace_back();
  axis.extent = shape[number];
  if (const auto* index = std::get_if<int64_t>(&subscript)) {
    NDWIRE_RETURN_IF_ERROR(CheckIndex(*index, number, axis.extent));
    axis.start = *index < 0 ? *index + axis.extent : *index;
    axis.count = 1;
    dropped_.push_back(static_cast<int64_t>(number));
    return absl::OkStatus();
  }
  if (const auto* range = std::get_if<Range>(&subscript)) {
    NDWIRE_ASSIGN_OR_RETURN(const ResolvedRange resolved,
                            ResolveRange(*range, axis.extent));
    axis.start = resolved.start;
    axis.count = resolved.count;
    if (axis.count > 1) axis.step = range->step;
  } else {
    axis.list = std::get<IndexList>(subscript);
    axis.count = std::ssize(axis.list);
    for (const int64_t index : axis.list) {
      NDWIRE_RETURN_IF_ERROR(CheckIndex(index, number, axis.extent));
    }
  }
  result_shape_.push_back(axis.count);
  return absl::OkStatus();
}

Dims Selection::shape() const {
  Dims shape;
  for (const AxisSelection& axis : axes_) shape.push_back(axis.count);
  return shape;
}

std::optional<Box> Selection::AsBox() const {
  Box box = {{}, shape()};
  for (const AxisSelection& axis : axes_) {
    if (axis.step != 1 || !axis.list.empty()) return std::nullopt;
    box.origin.push_back(axis.start);
  }
  return box;
}

absl::StatusOr<Tensor> Selection::Arrange(Tensor selected) const {
  for (size_t i = dropped_.size(); i-- > 0;) {
    NDWIRE_ASSIGN_OR_RETURN(selected,
                            selected.Select(static_cast<int>(dropped_[i]), 0));
  }
  NDWIRE_ASSIGN_OR_RETURN(selected, selected.Reshape(result_shape_));
  if (!moved_) return selected;
  Dims order(selected.rank());
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin(), order.begin() + *moved_,
              order.begin() + *moved_ + 1);
  return selected.Transpose(order);
}

}  // namespace ndwire
