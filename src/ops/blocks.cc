#include "src/ops/blocks.h"

#include <algorithm>
#include <utility>

#include "src/core/threads.h"

namespace ndwire::ops {
namespace {

// Dividing costs as much as the rest of a small op's setup, so it is avoided
// where the answer is plain.
int64_t PiecesOf(int64_t extent, int64_t piece) {
  return extent <= piece ? 1 : (extent - 1) / piece + 1;
}

// Returns `index % radix`, and leaves the quotient in `index`.
int64_t TakeDigit(int64_t& index, int64_t radix) {
  if (index < radix) return std::exchange(index, 0);
  const int64_t digit = index % radix;
  index /= radix;
  return digit;
}

}  // namespace

Grid::Grid(const LoopNest& nest, const Tiling& tiling)
    : rows_(nest[1]),
      columns_(nest[0]),
      outer_(std::span(nest).subspan(2)),
      tiling_(tiling),
      down_(PiecesOf(rows_.extent, tiling.rows)),
      across_(PiecesOf(columns_.extent + tiling.skew, tiling.columns)) {}

Block Grid::operator[](int64_t index) const {
  const int64_t first = TakeDigit(index, tiling_.downward ? down_ : across_);
  const int64_t second = TakeDigit(index, tiling_.downward ? across_ : down_);
  const int64_t row = (tiling_.downward ? first : second) * tiling_.rows;
  const int64_t start =
      (tiling_.downward ? second : first) * tiling_.columns - tiling_.skew;
  const int64_t column = std::max<int64_t>(start, 0);
  Block block{
      OffsetsAt(outer_, index), std::min(tiling_.rows, rows_.extent - row),
      std::min(start + tiling_.columns, columns_.extent) - column, column};
  for (size_t k = 0; k < block.offsets.size(); ++k) {
    block.offsets[k] += row * rows_.strides[k] + column * columns_.strides[k];
  }
  return block;
}

const std::byte* BlockReader::Stage(const Block& block, const std::byte* data) {
  if (data != staged_ || block.rows != staged_rows_ ||
      block.columns != staged_columns_) {
    staged_ = data;
    staged_rows_ = block.rows;
    staged_columns_ = block.columns;
    if (!IsContiguous(block, strides_)) {
      simd::CopyPlane(block.rows, block.columns, DTypeSize(view_.dtype), data,
                      strides_, gathered_, {block.columns, 1});
      data = gathered_;
    }
    if (casts_) cast_(data, cast_values_, block.size());
  }
  return casts_ ? cast_values_ : gathered_;
}

void BlockReader::Prefetch(const Block& block, size_t array) const {
  const bool by_rows = strides_.column == 1;
  const auto [pieces, length] = by_rows ? std::pair(block.rows, block.columns)
                                        : std::pair(block.columns, block.rows);
  const auto bytes = length * static_cast<int64_t>(DTypeSize(view_.dtype));
  if (bytes < 32 || (!by_rows && strides_.row != 1)) return;
  const int64_t stride = by_rows ? strides_.row : strides_.column;
  for (int64_t k = 0; k < pieces; ++k) {
    const std::byte* const piece = view_.At(block.offsets[array] + k * stride);
    for (int64_t i = 0; i < bytes; i += 64) {
      __builtin_prefetch(piece + i, /*rw=*/0, /*locality=*/2);
    }
  }
}

void Share(int64_t count, int64_t bytes, int threads,
           absl::FunctionRef<void(int64_t first, int64_t end)> work) {
  constexpr int64_t kLeastTask = 256 << 10;
  // Small jobs get one task a thread, which finds its part in its own cache
  // again. Large ones get more, in case a thread is held up.
  constexpr int64_t kLargeTask = 16 << 20;
  if (count == 1 || bytes < 2 * kLeastTask || ThreadCount(threads) == 1) {
    work(0, count);
    return;
  }
  const int64_t tasks =
      std::min({count, bytes / kLeastTask,
                std::max<int64_t>(ThreadCount(threads), bytes / kLargeTask)});
  const auto start = [&](int64_t task) {
    return count / tasks * task + std::min(task, count % tasks);
  };
  ParallelFor(tasks, threads, [&](size_t task, int /*worker*/) {
    work(start(task), start(task + 1));
    return absl::OkStatus();
  }).IgnoreError();
}

}  // namespace ndwire::ops
