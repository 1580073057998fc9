// The ops on a GPU. src/ops/gpu.h says what these functions take.

#ifndef NDWIRE_SRC_CUDA_OPS_H_
#define NDWIRE_SRC_CUDA_OPS_H_

#include <span>

#include "absl/status/statusor.h"
#include "src/cuda/map.h"
#include "src/cuda/runtime.h"
#include "src/ops/gpu.h"

namespace ndwire::cuda {

// `view`, broadcast to `shape`.
Strided StridedOf(const ops::View& view, std::span<const int64_t> shape);

absl::Status Transform(Queue& queue, const ops::Formula& formula,
                       std::span<const ops::Input> inputs, DType result,
                       const Strided& out);

absl::Status Reduce(Queue& queue, Arithmetic op, bool mean, DType partial,
                    const ops::View& input, const LoopNest& kept,
                    const LoopNest& reduced, const ops::View& out);

// Fills in the moments for each step of `kept`, and so waits for the stream.
absl::Status Summarize(Queue& queue, const ops::View& input,
                       const LoopNest& kept, const LoopNest& reduced,
                       std::span<Moments> moments);

}  // namespace ndwire::cuda

#endif  // NDWIRE_SRC_CUDA_OPS_H_
