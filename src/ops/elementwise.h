// Running a kernel over arrays of any layout and type.

#ifndef NDWIRE_SRC_OPS_ELEMENTWISE_H_
#define NDWIRE_SRC_OPS_ELEMENTWISE_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "ndwire/ops.h"
#include "src/ops/gpu.h"
#include "src/ops/view.h"

namespace ndwire::ops {

// A run of contiguous values. With one axis, `position` is its first index.
struct Run {
  const std::byte* a;
  const std::byte* b;
  size_t count;
  size_t position;
};

struct Output {
  View view;
  // What the kernel writes. It is cast to `result`, then to the view's type.
  DType made;
  DType result;
  // What the kernel computes, for an output on a GPU.
  Formula formula;
};

// Fills the output by `kernel(run, out)` from up to two inputs, which broadcast
// to its shape. An input that it would overwrite too early is copied first.
absl::Status Transform(
    const Output& output, std::span<const Input> inputs, const Options& options,
    absl::FunctionRef<void(const Run& run, std::byte* out)> kernel);

// Transform for a plain copy between views of one type, on any devices.
absl::Status CopyElements(const View& from, const View& to,
                          const Options& options);

// Whether `test` holds for every run of one or two inputs, which broadcast to
// `shape`. It stops soon after a failure.
bool AllRuns(std::span<const int64_t> shape, std::span<const Input> inputs,
             int threads, absl::FunctionRef<bool(const Run& run)> test);

// Whether the address ranges of two views meet. Neither is empty.
bool MayOverlap(const View& a, const View& b);

}  // namespace ndwire::ops

#endif  // NDWIRE_SRC_OPS_ELEMENTWISE_H_
