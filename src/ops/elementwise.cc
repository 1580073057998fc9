#include "src/ops/elementwise.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <memory>
#include <utility>

#include "src/core/status.h"
#include "src/ops/blocks.h"
#include "src/ops/operands.h"
#include "src/ops/plan.h"

namespace ndwire::ops {
namespace {

// How many blocks ahead a large transposition fetches.
constexpr int64_t kAhead = 2;

// The size of a job so small that planning would take most of its time, and so
// plain that it needs none: every array is contiguous in C order, and of the
// type wanted. Otherwise 0.
size_t PlainSize(const View& out, std::span<const Input> inputs) {
  int64_t size = 1;
  for (size_t back = 0; back < out.shape.size(); ++back) {
    const int64_t extent = out.shape[out.shape.size() - 1 - back];
    if (extent == 1) continue;
    if (out.StrideFromEnd(back) != size) return 0;
    for (const Input& input : inputs) {
      if (input.view.StrideFromEnd(back) != size) return 0;
    }
    size *= extent;
  }
  for (const Input& input : inputs) {
    if (input.view.dtype != input.dtype) return 0;
  }
  return size <= 4096 ? size : 0;
}

// Does a small copy that is one run, one value or one plane, without a plan.
bool CopyPlain(const Input& source, const View& to) {
  const auto size = static_cast<int64_t>(PlainSize(to, {}));
  if (size == 0) return false;
  const View& from = source.view;
  const size_t width = DTypeSize(to.dtype);
  if (PlainSize(to, {&source, 1}) > 0) {
    std::memcpy(to.MutableAt(0), from.data, size * width);
  } else if (from.shape.empty()) {
    simd::CopyPlane(1, size, width, from.data, {0, 0}, to.MutableAt(0), {0, 1});
  } else if (to.shape.size() == 2) {
    simd::CopyPlane(to.shape[0], to.shape[1], width, from.data,
                    {from.StrideFromEnd(1), from.StrideFromEnd(0)},
                    to.MutableAt(0), {to.shape[1], 1});
  } else {
    return false;
  }
  return true;
}

bool IsEmpty(std::span<const int64_t> shape) {
  return std::ranges::find(shape, 0) != shape.end();
}

// Whether each element of `input` lies just where its result goes.
bool IsInPlace(const View& input, const View& out) {
  if (input.data != out.data ||
      DTypeSize(input.dtype) != DTypeSize(out.dtype)) {
    return false;
  }
  for (size_t back = 0; back < out.shape.size(); ++back) {
    if (input.StrideFromEnd(back) != out.StrideFromEnd(back)) return false;
  }
  return true;
}

absl::StatusOr<Tensor> Duplicate(const View& view, const Options& options) {
  NDWIRE_ASSIGN_OR_RETURN(
      Tensor copy,
      AllocateLike(view.dtype, {view.shape.begin(), view.shape.end()}, view,
                   options.gpu.stream));
  NDWIRE_RETURN_IF_ERROR(CopyElements(
      view, ViewOf(copy), {.threads = options.threads, .gpu = options.gpu}));
  return copy;
}

// New memory is seldom streamed to: the system has just brought it into the
// cache by clearing it. A transposition comes back to it too late for that.
bool ShouldStream(const View& out, const Plan& plan, const Options& options) {
  uint64_t bytes = DTypeSize(out.dtype);
  for (const int64_t extent : out.shape) bytes *= extent;
  return StoresFor(bytes) == Stores::kStreaming && plan.fills_lines() &&
         (options.out != nullptr || plan.transposes_far());
}

// Puts contiguous `values` in their block of `out`, which is array 0.
void Scatter(const std::byte* values, const Block& block, const View& out,
             simd::PlaneStrides strides, bool stream) {
  const size_t width = DTypeSize(out.dtype);
  std::byte* const to = out.MutableAt(block.offsets[0]);
  if (stream && IsContiguous(block, strides)) {
    simd::StreamBytes(values, to, block.size() * width);
  } else if (stream && strides.column == 1) {
    const size_t row_bytes = block.columns * width;
    for (int64_t row = 0; row < block.rows; ++row) {
      simd::StreamBytes(values + row * row_bytes,
                        out.MutableAt(block.offsets[0] + row * strides.row),
                        row_bytes);
    }
  } else {
    simd::CopyPlane(block.rows, block.columns, width, values,
                    {block.columns, 1}, to, strides);
  }
}

// Reads the inputs, which are the arrays from `first` on.
class RunReader {
 public:
  RunReader(const Grid& grid, std::span<const Input> inputs, size_t first)
      : first_(first), count_(inputs.size()) {
    for (size_t k = 0; k < count_; ++k) {
      std::construct_at(&slots_[k].reader, inputs[k].view,
                        grid.strides(first + k), inputs[k].dtype);
    }
  }

  Run Read(const Block& block) {
    return {count_ > 0 ? slots_[0].reader.Read(block, first_) : nullptr,
            count_ > 1 ? slots_[1].reader.Read(block, first_ + 1) : nullptr,
            block.size(), static_cast<size_t>(block.position)};
  }

  void Prefetch(const Block& block) const {
    for (size_t k = 0; k < count_; ++k)
      slots_[k].reader.Prefetch(block, first_ + k);
  }

 private:
  // Not std::optional, which may clear the reader's buffers.
  union Slot {
    Slot() {}
    BlockReader reader;
  };

  size_t first_;
  size_t count_;
  Slot slots_[2];
};

// The part of `run` from `begin` on.
Run Advance(const Run& run, std::span<const Input> inputs, size_t begin,
            size_t count) {
  return {
      !inputs.empty() ? run.a + begin * DTypeSize(inputs[0].dtype) : nullptr,
      inputs.size() > 1 ? run.b + begin * DTypeSize(inputs[1].dtype) : nullptr,
      count, run.position + begin};
}

}  // namespace

bool MayOverlap(const View& a, const View& b) {
  const auto range = [](const View& view) {
    int64_t low = 0;
    int64_t high = 1;
    for (size_t i = 0; i < view.shape.size(); ++i) {
      const int64_t reach = (view.shape[i] - 1) * view.strides[i];
      (reach < 0 ? low : high) += reach;
    }
    return std::pair(reinterpret_cast<uintptr_t>(view.At(low)),
                     reinterpret_cast<uintptr_t>(view.At(high)));
  };
  const auto [a_begin, a_end] = range(a);
  const auto [b_begin, b_end] = range(b);
  return a_begin < b_end && b_begin < a_end;
}

absl::Status Transform(
    const Output& output, std::span<const Input> inputs, const Options& options,
    absl::FunctionRef<void(const Run& run, std::byte* out)> kernel) {
  const View& out = output.view;
  if (IsEmpty(out.shape)) return absl::OkStatus();
  bool in_place = false;
  for (size_t k = 0; options.out != nullptr && k < inputs.size(); ++k) {
    if (IsInPlace(inputs[k].view, out)) {
      in_place = true;
    } else if (MayOverlap(inputs[k].view, out)) {
      NDWIRE_ASSIGN_OR_RETURN(const Tensor copy,
                              Duplicate(inputs[k].view, options));
      Input apart[] = {inputs.front(), inputs.back()};
      apart[k].view = ViewOf(copy);
      return Transform(output, std::span(apart, inputs.size()), options,
                       kernel);
    }
  }

  if (out.device.gpu()) {
    return installed_gpu<GpuOps>->Transform(output.formula, inputs,
                                            output.result, out, options.gpu);
  }

  if (const size_t size = PlainSize(out, inputs);
      size > 0 && output.made == out.dtype && output.result == out.dtype) {
    kernel({inputs.empty() ? nullptr : inputs.front().view.data,
            inputs.empty() ? nullptr : inputs.back().view.data, size, 0},
           out.MutableAt(0));
    return absl::OkStatus();
  }

  // A cast on the way rules out direct blocks, as one of the output's does.
  const bool rounds =
      output.result != output.made && output.result != out.dtype;
  const Input target{out, rounds ? output.result : output.made};
  const Input* const arrays[] = {&target, inputs.data(),
                                 inputs.size() > 1 ? &inputs[1] : nullptr};
  const Plan plan(out.shape, std::span(arrays, 1 + inputs.size()),
                  DTypeSize(output.made));
  const Grid& grid = plan.grid();
  // In place, the lines are in the cache by the time they change.
  const bool stream = !in_place && ShouldStream(out, plan, options);
  Share(grid.size(), plan.bytes(), options.threads,
        [&](int64_t first, int64_t end) {
          RunReader reader(grid, inputs, 1);
          const simd::Caster round(output.made, target.dtype);
          const simd::Caster cast(target.dtype, out.dtype);
          alignas(64) std::byte buffers[2][kBlockBytes];
          const auto make = [&](const Run& run, std::byte* to) {
            if (target.dtype == out.dtype) return kernel(run, to);
            kernel(run, buffers[rounds ? 1 : 0]);
            if (rounds) round(buffers[1], buffers[0], run.count);
            cast(buffers[0], to, run.count);
          };
          for (int64_t index = first; index < end; ++index) {
            if (plan.transposes_far() && index + kAhead < end) {
              reader.Prefetch(grid[index + kAhead]);
            }
            const Block block = grid[index];
            const Run run = reader.Read(block);
            std::byte* const to = out.MutableAt(block.offsets[0]);
            if (!IsContiguous(block, grid.strides(0))) {
              make(run, buffers[1]);
              Scatter(buffers[1], block, out, grid.strides(0), stream);
            } else if (stream) {
              simd::Stream(to, run.count, DTypeSize(out.dtype),
                           [&](size_t begin, size_t count, std::byte* piece) {
                             make(Advance(run, inputs, begin, count), piece);
                           });
            } else {
              make(run, to);
            }
          }
          if (stream) simd::FinishStreaming();
        });
  return absl::OkStatus();
}

absl::Status CopyElements(const View& from, const View& to,
                          const Options& options) {
  if (IsEmpty(to.shape) || IsInPlace(from, to)) return absl::OkStatus();
  if (options.out != nullptr && MayOverlap(from, to)) {
    NDWIRE_ASSIGN_OR_RETURN(const Tensor copy, Duplicate(from, options));
    return CopyElements(ViewOf(copy), to, options);
  }
  if (from.device.gpu() || to.device.gpu()) {
    return installed_gpu<GpuOps>->Copy(from, to, options.gpu);
  }
  const Input target{to, to.dtype};
  const Input source{from, from.dtype};
  if (CopyPlain(source, to)) return absl::OkStatus();
  const Input* const arrays[] = {&target, &source};
  const Plan plan(to.shape, arrays, 1);
  const Grid& grid = plan.grid();
  const bool stream = ShouldStream(to, plan, options);
  Share(grid.size(), plan.bytes(), options.threads,
        [&](int64_t first, int64_t end) {
          BlockReader reader(from, grid.strides(1), from.dtype);
          for (int64_t index = first; index < end; ++index) {
            if (plan.transposes_far() && index + kAhead < end) {
              reader.Prefetch(grid[index + kAhead], 1);
            }
            const Block block = grid[index];
            if (stream) {
              Scatter(reader.Read(block, 1), block, to, grid.strides(0), true);
            } else {
              simd::CopyPlane(block.rows, block.columns, DTypeSize(to.dtype),
                              from.At(block.offsets[1]), grid.strides(1),
                              to.MutableAt(block.offsets[0]), grid.strides(0));
            }
          }
          if (stream) simd::FinishStreaming();
        });
  return absl::OkStatus();
}

bool AllRuns(std::span<const int64_t> shape, std::span<const Input> inputs,
             int threads, absl::FunctionRef<bool(const Run& run)> test) {
  if (IsEmpty(shape)) return true;
  const Input* const arrays[] = {&inputs.front(), &inputs.back()};
  const Plan plan(shape, std::span(arrays, inputs.size()), 1);
  const Grid& grid = plan.grid();
  std::atomic<bool> holds = true;
  Share(grid.size(), plan.bytes(), threads, [&](int64_t first, int64_t end) {
    RunReader reader(grid, inputs, 0);
    for (int64_t index = first; index < end && holds; ++index) {
      if (!test(reader.Read(grid[index]))) holds = false;
    }
  });
  return holds;
}

}  // namespace ndwire::ops
