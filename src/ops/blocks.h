// Kernels take contiguous values of a few types. Ops bring everything else to
// them in blocks that fit the first cache.

#ifndef NDWIRE_SRC_OPS_BLOCKS_H_
#define NDWIRE_SRC_OPS_BLOCKS_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/functional/function_ref.h"
#include "src/ops/view.h"
#include "src/simd/cast.h"
#include "src/simd/copy.h"
#include "src/simd/loop_nest.h"

namespace ndwire::ops {

inline constexpr int64_t kBlockBytes = 8192;

// A rectangle in the first two loops of a nest.
struct Block {
  Offsets offsets;
  int64_t rows;
  int64_t columns;
  // The index of its first column.
  int64_t position;

  size_t size() const { return static_cast<size_t>(rows * columns); }
};

struct Tiling {
  // The most that a block has.
  int64_t rows;
  int64_t columns;
  // The first block of each row has this many columns fewer.
  int64_t skew = 0;
  // Whether the block after one is the one below it, not the one beside it.
  bool downward = false;
};

// A nest cut into blocks.
class Grid {
 public:
  Grid(const LoopNest& nest, const Tiling& tiling);

  int64_t size() const { return down_ * across_ * CountSteps(outer_); }
  Block operator[](int64_t index) const;

  simd::PlaneStrides strides(size_t array) const {
    return {rows_.strides[array], columns_.strides[array]};
  }

 private:
  Loop rows_;
  Loop columns_;
  std::span<const Loop> outer_;
  Tiling tiling_;
  int64_t down_;
  int64_t across_;
};

inline bool IsContiguous(const Block& block, simd::PlaneStrides strides) {
  return (block.columns == 1 || strides.column == 1) &&
         (block.rows == 1 || strides.row == block.columns);
}

// Gives blocks of a view as contiguous values of `dtype`. Blocks that it has to
// gather or cast must fit kBlockBytes in both types.
class BlockReader {
 public:
  BlockReader(const View& view, simd::PlaneStrides strides, DType dtype)
      : view_(view),
        strides_(strides),
        casts_(view.dtype != dtype),
        cast_(view.dtype, dtype) {}

  // Valid until the next call.
  const std::byte* Read(const Block& block, size_t array) {
    const std::byte* const data = view_.At(block.offsets[array]);
    return !casts_ && IsContiguous(block, strides_) ? data : Stage(block, data);
  }

  // Starts to fetch a block of a transposition, whose many short pieces the
  // processor does not foresee.
  void Prefetch(const Block& block, size_t array) const;

 private:
  const std::byte* Stage(const Block& block, const std::byte* data);

  const View& view_;
  simd::PlaneStrides strides_;
  bool casts_;
  simd::Caster cast_;
  // What the buffers hold. A broadcast operand asks for it again and again.
  const std::byte* staged_ = nullptr;
  int64_t staged_rows_ = 0;
  int64_t staged_columns_ = 0;
  alignas(64) std::byte gathered_[kBlockBytes];
  alignas(64) std::byte cast_values_[kBlockBytes];
};

// Calls `work(first, end)` on parts of the numbers below `count`, on as many
// threads as a job that touches `bytes` is worth.
void Share(int64_t count, int64_t bytes, int threads,
           absl::FunctionRef<void(int64_t first, int64_t end)> work);

}  // namespace ndwire::ops

#endif  // NDWIRE_SRC_OPS_BLOCKS_H_
