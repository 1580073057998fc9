// Running a reducing kernel over an array of any layout and type.

#ifndef NDWIRE_SRC_OPS_REDUCTION_H_
#define NDWIRE_SRC_OPS_REDUCTION_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/functional/function_ref.h"
#include "src/ops/blocks.h"
#include "src/ops/view.h"
#include "src/simd/loop_nest.h"
#include "src/simd/reduce.h"

namespace ndwire::ops {

// Each result joins the partial results of blocks in a binary tree. Its shape
// follows from the layout alone, so threads change no bit, and the error of a
// sum grows with the logarithm of the length.
class Reduction {
 public:
  // The results of `count` steps of the first kept loop, from `offsets` on.
  // They may be overwritten.
  using Finish = absl::FunctionRef<void(std::byte* partials, int64_t count,
                                        const Offsets& offsets)>;

  // In the loops, array 0 is `input` and array 1 the output. None is empty.
  Reduction(const View& input, LoopNest kept, LoopNest reduced);

  // Whether the kernel for columns suits the layout better than that for rows.
  bool by_columns() const { return by_columns_; }
  int64_t output_stride() const { return kept_[0].strides[1]; }

  void Run(const simd::Reducer& reducer, size_t partial_size, int threads,
           Finish finish) const;

 private:
  class Worker;

  View input_;
  LoopNest kept_;
  LoopNest reduced_;
  bool by_columns_;
};

}  // namespace ndwire::ops

#endif  // NDWIRE_SRC_OPS_REDUCTION_H_
