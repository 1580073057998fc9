#include "src/ops/plan.h"

#include <algorithm>
#include <bit>

namespace ndwire::ops {
namespace {

constexpr int64_t kLineBytes = 64;
// Blocks that need no buffer are this large, which only sharing limits.
constexpr int64_t kDirectBytes = 64 << 10;
// A row this long is a block of its own, so that it need not be gathered.
constexpr int64_t kLongRowBytes = 1024;

}  // namespace

Grid Plan::Cut(std::span<const int64_t> shape,
               std::span<const Input* const> arrays, size_t widest) {
  for (size_t back = 0; back < shape.size(); ++back) {
    Loop loop{shape[shape.size() - 1 - back]};
    for (size_t k = 0; k < arrays.size(); ++k) {
      loop.strides[k] = arrays[k]->view.StrideFromEnd(back);
    }
    AddLoop(nest_, loop);
  }
  JoinLoops(nest_);
  bool direct = true;
  for (size_t k = 0; k < arrays.size(); ++k) {
    const Input& array = *arrays[k];
    if (nest_[1].extent > 1 && !transposes_)
      transposes_ = ChoosePlane(nest_, k);
    direct &= nest_[0].strides[k] == 1 && array.view.dtype == array.dtype;
    widest =
        std::max({widest, DTypeSize(array.view.dtype), DTypeSize(array.dtype)});
  }
  const int shift = std::countr_zero(widest);
  bytes_ = std::min(CountSteps(nest_), int64_t{1} << 50) * std::ssize(arrays)
           << shift;

  const int64_t capacity = kBlockBytes >> shift;
  const int64_t length = nest_[0].extent;
  int64_t rows = 1;
  int64_t columns = direct ? kDirectBytes >> shift : capacity;
  if (transposes_) {
    const int64_t side = std::max<int64_t>(256 >> shift, 16);
    const auto height = std::bit_ceil<uint64_t>(nest_[1].extent);
    columns =
        std::min(length, std::max(side, capacity >> std::countr_zero(height)));
    rows = capacity / columns;
  } else if (nest_[1].extent > 1 && length < kLongRowBytes >> shift) {
    columns = length;
    rows = capacity / length;
  }

  const View& first = arrays[0]->view;
  const auto size = static_cast<int64_t>(DTypeSize(first.dtype));
  const bool along = nest_[0].strides[0] == 1;
  const bool aligns = along && columns < length &&
                      columns * size % kLineBytes == 0 &&
                      nest_[1].strides[0] * size % kLineBytes == 0;
  fills_lines_ =
      aligns ||
      (along &&
       (rows == 1 || (columns == length && nest_[1].strides[0] == length)));
  const auto misalignment = static_cast<int64_t>(
      reinterpret_cast<uintptr_t>(first.data) % kLineBytes);
  // Scattered streaming stores cost little, so it is the reads that go in
  // order.
  return {nest_,
          {rows, columns, aligns ? misalignment / size : 0,
           aligns && transposes_far()}};
}

}  // namespace ndwire::ops
