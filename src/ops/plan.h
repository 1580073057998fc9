#ifndef NDWIRE_SRC_OPS_PLAN_H_
#define NDWIRE_SRC_OPS_PLAN_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "src/ops/blocks.h"
#include "src/ops/view.h"
#include "src/simd/loop_nest.h"

namespace ndwire::ops {

// The loops and blocks of an elementwise job that is not empty.
class Plan {
 public:
  // The first array decides the order. `widest` is the largest element that the
  // buffers will hold, apart from the arrays' own.
  Plan(std::span<const int64_t> shape, std::span<const Input* const> arrays,
       size_t widest)
      : grid_(Cut(shape, arrays, widest)) {}

  const Grid& grid() const { return grid_; }
  // About how many the job touches.
  int64_t bytes() const { return bytes_; }
  // Whether it transposes more than the caches hold.
  bool transposes_far() const {
    return transposes_ && StoresFor(bytes_) == Stores::kStreaming;
  }
  // Whether blocks fill whole cache lines of the first array, or else go on in
  // the line where the one before them stopped. Streaming stores need that.
  bool fills_lines() const { return fills_lines_; }

 private:
  Grid Cut(std::span<const int64_t> shape, std::span<const Input* const> arrays,
           size_t widest);

  LoopNest nest_;
  int64_t bytes_ = 0;
  bool transposes_ = false;
  bool fills_lines_ = false;
  Grid grid_;
};

}  // namespace ndwire::ops

#endif  // NDWIRE_SRC_OPS_PLAN_H_
