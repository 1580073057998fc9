// What the ops ask of a GPU, once they have checked their operands.

#ifndef NDWIRE_SRC_OPS_GPU_H_
#define NDWIRE_SRC_OPS_GPU_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/status/statusor.h"
#include "ndwire/device.h"
#include "src/core/gpu.h"
#include "src/ops/view.h"
#include "src/scalar/arithmetic.h"
#include "src/scalar/moments.h"
#include "src/simd/loop_nest.h"

namespace ndwire::ops {

// Names an elementwise kernel, since a GPU cannot call the host's.
struct Formula {
  enum class Kind : uint8_t {
    kCast,
    kArithmetic,
    kSwap,
    kClip,
    kRamp,
    kQuantize,
    kDequantize,
  };

  Kind kind;
  Arithmetic op;
  // The bounds of a clip, or the start and step of a ramp.
  DType numbers_type;
  const std::byte* numbers;
};

// No array is empty, and no input overlaps the output except in place. An input
// on the host is a number, or the scales of a quantization.
class GpuOps {
 public:
  virtual ~GpuOps() = default;

  // Rounds the formula's values to `result`, and casts them to `out`.
  virtual absl::Status Transform(const Formula& formula,
                                 std::span<const Input> inputs, DType result,
                                 const View& out,
                                 const GpuOptions& gpu) const = 0;
  // Either may be any array on the host. Then it waits for the stream.
  virtual absl::Status Copy(const View& from, const View& to,
                            const GpuOptions& gpu) const = 0;
  // In the loops, array 0 is `input` and array 1 is `out`. The terms are joined
  // as `partial`: int64, uint64 or float64. A mean is divided in float64.
  virtual absl::Status Reduce(Arithmetic op, bool mean, DType partial,
                              const View& input, const LoopNest& kept,
                              const LoopNest& reduced, const View& out,
                              const GpuOptions& gpu) const = 0;
  virtual absl::StatusOr<Moments> Summarize(const View& input,
                                            const LoopNest& loops,
                                            const GpuOptions& gpu) const = 0;
};

}  // namespace ndwire::ops

#endif  // NDWIRE_SRC_OPS_GPU_H_
