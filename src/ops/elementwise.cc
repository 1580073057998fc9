#include "src/ops/elementwise.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <optional>
#include <utility>

#include "src/core/status.h"
#include "src/ops/blocks.h"
#include "src/ops/operands.h"

namespace ndwire::ops {
namespace {

// Blocks that need no buffer are this large, which only sharing limits.
constexpr int64_t kDirectBytes = 64 << 10;
// A row this long is a block of its own, so that it need not be gathered.
constexpr int64_t kLongRowBytes = 1024;

// The loops and blocks of one job.
class Plan {
 public:
  // The first array decides the order. `widest` is the largest element that the
  // buffers will hold, apart from the arrays' own.
  Plan(std::span<const int64_t> shape, std::span<const Input* const> arrays,
       size_t widest)
      : grid_(Cut(shape, arrays, widest)) {}

  const Grid& grid() const { return grid_; }
  int64_t bytes() const { return bytes_; }

 private:
  Grid Cut(std::span<const int64_t> shape, std::span<const Input* const> arrays,
           size_t widest) {
    for (size_t back = 0; back < shape.size(); ++back) {
      Loop loop{shape[shape.size() - 1 - back]};
      for (size_t k = 0; k < arrays.size(); ++k) {
        loop.strides[k] = arrays[k]->view.StrideFromEnd(back);
      }
      AddLoop(nest_, loop);
    }
    JoinLoops(nest_);
    bool transposes = false;
    bool direct = true;
    for (size_t k = 0; k < arrays.size(); ++k) {
      const Input& array = *arrays[k];
      if (nest_[1].extent > 1 && !transposes)
        transposes = ChoosePlane(nest_, k);
      direct &= nest_[0].strides[k] == 1 && array.view.dtype == array.dtype;
      widest = std::max(
          {widest, DTypeSize(array.view.dtype), DTypeSize(array.dtype)});
    }
    const int shift = std::countr_zero(widest);
    bytes_ = std::min(CountSteps(nest_), int64_t{1} << 50) *
                 static_cast<int64_t>(arrays.size())
             << shift;
    const int64_t capacity = kBlockBytes >> shift;
    const int64_t length = nest_[0].extent;
    if (transposes) {
      const int64_t side = std::max<int64_t>(32, 256 >> shift);
      const int64_t columns = std::min(
          length,
          std::max(std::min<int64_t>(side, 128), capacity / nest_[1].extent));
      return {nest_, capacity / columns, columns};
    }
    if (nest_[1].extent == 1 || length >= kLongRowBytes >> shift) {
      return {nest_, 1, direct ? kDirectBytes >> shift : capacity};
    }
    return {nest_, capacity / length, length};
  }

  LoopNest nest_;
  int64_t bytes_ = 0;
  Grid grid_;
};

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

absl::StatusOr<Tensor> Duplicate(const View& view, int threads) {
  NDWIRE_ASSIGN_OR_RETURN(
      Tensor copy,
      AllocateLike(view.dtype, {view.shape.begin(), view.shape.end()}, view));
  NDWIRE_RETURN_IF_ERROR(
      CopyElements(view, ViewOf(copy), {.threads = threads}));
  return copy;
}

// New memory gains nothing: the system has just brought it into the cache by
// clearing it.
bool ShouldStream(const View& out, const Options& options) {
  uint64_t bytes = DTypeSize(out.dtype);
  for (const int64_t extent : out.shape) bytes *= extent;
  return options.out != nullptr && StoresFor(bytes) == Stores::kStreaming;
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
  bool stream = ShouldStream(out, options);
  for (size_t k = 0; options.out != nullptr && k < inputs.size(); ++k) {
    if (IsInPlace(inputs[k].view, out)) {
      stream = false;  // Its lines are in the cache by the time they change.
    } else if (MayOverlap(inputs[k].view, out)) {
      NDWIRE_ASSIGN_OR_RETURN(const Tensor copy,
                              Duplicate(inputs[k].view, options.threads));
      Input apart[] = {inputs.front(), inputs.back()};
      apart[k].view = ViewOf(copy);
      return Transform(output, std::span(apart, inputs.size()), options,
                       kernel);
    }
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
    NDWIRE_ASSIGN_OR_RETURN(const Tensor copy,
                            Duplicate(from, options.threads));
    return CopyElements(ViewOf(copy), to, options);
  }
  const Input target{to, to.dtype};
  const Input source{from, from.dtype};
  const Input* const arrays[] = {&target, &source};
  const Plan plan(to.shape, arrays, 1);
  const Grid& grid = plan.grid();
  const bool stream = ShouldStream(to, options) && grid.strides(0).column == 1;
  Share(grid.size(), plan.bytes(), options.threads,
        [&](int64_t first, int64_t end) {
          BlockReader reader(from, grid.strides(1), from.dtype);
          for (int64_t index = first; index < end; ++index) {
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
