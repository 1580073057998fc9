// ReadSlice: from the chunks that a selection touches to a new tensor.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "ndwire/access.h"
#include "ndwire/delta.h"
#include "src/core/status.h"
#include "src/core/threads.h"
#include "src/format/descriptor.h"
#include "src/format/limits.h"
#include "src/io/find_array.h"
#include "src/io/gpu.h"
#include "src/io/pipeline.h"
#include "src/io/read_arrays.h"
#include "src/io/read_boxes.h"
#include "src/io/selection.h"
#include "src/simd/copy.h"

namespace ndwire {
namespace {

// Evenly spaced indices within a chunk, and the first's place in the result.
struct Run {
  int64_t from;
  int64_t step;
  int64_t count;
  int64_t to;
};

// Along one axis: where a chunk starts, and what is taken of it.
struct Stretch {
  int64_t start;
  std::vector<Run> runs;
};

std::vector<Stretch> Stretches(const AxisSelection& axis, int64_t chunk) {
  std::map<int64_t, std::vector<Run>> runs;
  for (int64_t i = 0; i < axis.count;) {
    const int64_t from = axis[i] % chunk;
    std::vector<Run>& own = runs[axis[i] - from];
    if (axis.list.empty()) {
      const int64_t more =
          axis.step > 0 ? (chunk - 1 - from) / axis.step : from / -axis.step;
      own.push_back({from, axis.step, std::min(more + 1, axis.count - i), i});
      i += own.back().count;
      continue;
    }
    if (!own.empty() && own.back().to + own.back().count == i &&
        own.back().from + own.back().count == from) {
      ++own.back().count;
    } else {
      own.push_back({from, 1, 1, i});
    }
    ++i;
  }
  std::vector<Stretch> stretches;
  stretches.reserve(runs.size());
  for (auto& [start, own] : runs) stretches.push_back({start, std::move(own)});
  return stretches;
}

// The chunks that hold an element of a selection that is not empty.
class TouchedChunks {
 public:
  TouchedChunks(const ArrayInfo& info, const Selection& selection)
      : info_(info), order_(StorageAxes(info.shape, info.strides)) {
    for (size_t i = 0; i < info.shape.size(); ++i) {
      axes_.push_back(Stretches(selection.axes()[i], info.chunk_shape[i]));
      size_ *= axes_.back().size();
    }
  }

  size_t size() const { return size_; }
  Dims strides(const Dims& shape) const { return DenseStrides(shape, order_); }

  Box box(size_t touched) const {
    Box box = Box::Whole(info_.shape);
    const std::vector<const Stretch*> stretches = Locate(touched);
    for (size_t i = 0; i < stretches.size(); ++i) {
      box.origin[i] = stretches[i]->start;
      box.shape[i] =
          std::min(info_.chunk_shape[i], info_.shape[i] - box.origin[i]);
    }
    return box;
  }

  // Copies what is selected of a chunk's `values`, and returns how many.
  int64_t Gather(size_t touched, const std::byte* values, int64_t width,
                 std::byte* out, const Dims& out_strides) const {
    const std::vector<const Stretch*> stretches = Locate(touched);
    const Dims value_strides = strides(box(touched).shape);
    // Only the axis of a list has more than one run.
    size_t count = 1;
    for (const Stretch* stretch : stretches) count *= stretch->runs.size();
    Box part = Box::Whole(value_strides);
    Dims steps = value_strides;
    int64_t copied = 0;
    for (size_t number = 0; number < count; ++number) {
      int64_t from = 0;
      int64_t to = 0;
      for (size_t i = 0; i < stretches.size(); ++i) {
        const std::vector<Run>& runs = stretches[i]->runs;
        const Run& run = runs[runs.size() > 1 ? number : 0];
        part.shape[i] = run.count;
        steps[i] = value_strides[i] * (run.count > 1 ? run.step : 1);
        from += run.from * value_strides[i];
        to += run.to * out_strides[i];
      }
      simd::CopyStrided(part.shape, width, values + from * width, steps,
                        out + to * width, out_strides);
      copied += part.elements();
    }
    return copied;
  }

 private:
  // They are numbered in the order of the file.
  std::vector<const Stretch*> Locate(size_t touched) const {
    std::vector<const Stretch*> stretches(axes_.size());
    for (size_t i = order_.size(); i-- > 0;) {
      const std::vector<Stretch>& axis = axes_[order_[i]];
      stretches[order_[i]] = &axis[touched % axis.size()];
      touched /= axis.size();
    }
    return stretches;
  }

  const ArrayInfo& info_;
  Dims order_;
  std::vector<std::vector<Stretch>> axes_;
  size_t size_ = 1;
};

absl::StatusOr<Tensor> ReadBoxOf(const StoredArray& array, Box box,
                                 const ReadOptions& options) {
  const ArrayPart part = {&array, std::move(box)};
  NDWIRE_ASSIGN_OR_RETURN(std::vector<Tensor> tensors,
                          ReadParts({&part, 1}, options));
  return std::move(tensors[0]);
}

absl::StatusOr<Tensor> GatherNumbers(const StoredArray& array,
                                     const Selection& selection, DType dtype,
                                     const ReadOptions& options) {
  const Dims shape = selection.shape();
  const auto width = static_cast<int64_t>(DTypeSize(dtype));
  const TouchedChunks chunks(array.info(), selection);
  const Dims strides = chunks.strides(shape);
  NDWIRE_ASSIGN_OR_RETURN(const Buffer out,
                          Buffer::Allocate(Box{{}, shape}.elements() * width));
  ProgressMeter meter(options.progress, out.size());
  const uint64_t chunk_bytes = chunks.box(0).elements() * width;
  NDWIRE_RETURN_IF_ERROR(ParallelFor(
      chunks.size(),
      WorkerCount(options.threads, chunks.size(), 3 * chunk_bytes),
      [&](size_t touched, int worker) -> absl::Status {
        const Box box = chunks.box(touched);
        LoanedScratch scratch;
        NDWIRE_ASSIGN_OR_RETURN(const std::span<std::byte> values,
                                scratch->Get(box.elements() * width));
        NDWIRE_RETURN_IF_ERROR(ReadBox(
            {&array, box, dtype, values.data(), chunks.strides(box.shape)}));
        const int64_t copied =
            chunks.Gather(touched, values.data(), width, out.data(), strides);
        return meter.Add(copied * width, worker);
      }));
  NDWIRE_RETURN_IF_ERROR(meter.Add(0, 0));
  return Tensor::Wrap(dtype, shape, strides, out.data(), out.owner());
}

// The text of each chunk is held until the result has its own copy.
absl::StatusOr<Tensor> GatherText(const StoredArray& array,
                                  const Selection& selection, DType dtype,
                                  const ReadOptions& options) {
  const Dims shape = selection.shape();
  const TouchedChunks chunks(array.info(), selection);
  std::vector<ArrayPart> parts;
  parts.reserve(chunks.size());
  for (size_t i = 0; i < chunks.size(); ++i) {
    parts.push_back({&array, chunks.box(i)});
  }
  NDWIRE_ASSIGN_OR_RETURN(const std::vector<Tensor> held,
                          ReadParts(parts, options));
  std::vector<std::string_view> texts(Box{{}, shape}.elements());
  for (size_t i = 0; i < chunks.size(); ++i) {
    chunks.Gather(i, held[i].data(), sizeof(std::string_view),
                  reinterpret_cast<std::byte*>(texts.data()),
                  DenseStrides(shape));
  }
  return Tensor::FromText(dtype, shape, texts);
}

// The array's, with the scales and zero points of the selection alone.
TypeParams ParamsOf(const ArrayInfo& info, const Selection& selection) {
  TypeParams params = info.params;
  const std::optional<Quantization>& all = info.params.quantization;
  if (!all || !all->axis) return params;
  const AxisSelection& axis = selection.axes()[*all->axis];
  Quantization kept = {.axis = all->axis};
  for (int64_t i = 0; i < axis.count; ++i) {
    kept.scales.push_back(all->scales[axis[i]]);
    kept.zero_points.push_back(all->zero_points[axis[i]]);
  }
  params.quantization = std::move(kept);
  return params;
}

absl::StatusOr<DType> CheckGather(const ArrayInfo& info, const Dims& shape,
                                  const ReadOptions& options) {
  NDWIRE_RETURN_IF_ERROR(info.readable);
  NDWIRE_RETURN_IF_ERROR(CheckCastType(options.dtype));
  const DType dtype = CastType(info.dtype.value_or(DType()), options.dtype);
  NDWIRE_RETURN_IF_ERROR(CheckDevice(options.device));
  NDWIRE_ASSIGN_OR_RETURN(const uint64_t count,
                          CountElements(shape, DTypeSize(dtype)));
  NDWIRE_RETURN_IF_ERROR(CheckLimit(
      "the decoded size", count * DTypeSize(dtype), MaxDecodedBytes(options)));
  return dtype;
}

absl::StatusOr<Tensor> ReadSelected(const StoredArray& array,
                                    const Selection& selection,
                                    const ReadOptions& options) {
  if (std::optional<Box> box = selection.AsBox()) {
    return ReadBoxOf(array, *std::move(box), options);
  }
  const ArrayInfo& info = array.info();
  const Dims shape = selection.shape();
  const absl::StatusOr<DType> dtype = CheckGather(info, shape, options);
  NDWIRE_RETURN_IF_ERROR(InArray(dtype.status(), info.name));
  const auto gather = IsText(*dtype) ? GatherText : GatherNumbers;
  NDWIRE_ASSIGN_OR_RETURN(Tensor selected,
                          Box{{}, shape}.elements() == 0
                              ? Tensor::Allocate(*dtype, shape)
                              : gather(array, selection, *dtype, options));
  if (options.device.gpu() && !IsText(*dtype)) {
    NDWIRE_ASSIGN_OR_RETURN(
        selected, installed_gpu<GpuIo>->Upload(selected, options.device,
                                               options.gpu.stream));
  }
  return selected.WithParams(ParamsOf(info, selection));
}

absl::StatusOr<Tensor> SliceOf(const Archive& archive, std::string_view name,
                               const std::vector<Subscript>& subscripts,
                               const ReadOptions& options) {
  NDWIRE_ASSIGN_OR_RETURN(const auto array, FindArray(archive, name));
  const absl::StatusOr<Selection> selection =
      Selection::Resolve(subscripts, array->info().shape);
  NDWIRE_RETURN_IF_ERROR(InArray(selection.status(), name));
  NDWIRE_ASSIGN_OR_RETURN(Tensor selected,
                          ReadSelected(*array, *selection, options));
  absl::StatusOr<Tensor> result = selection->Arrange(std::move(selected));
  NDWIRE_RETURN_IF_ERROR(InArray(result.status(), name));
  return result;
}

}  // namespace

absl::StatusOr<Tensor> ReadSlice(const Reader& reader, std::string_view name,
                                 const std::vector<Subscript>& subscripts,
                                 const ReadOptions& options) {
  absl::StatusOr<Tensor> result = SliceOf(
      WithBase(reader, options.base).archive(), name, subscripts, options);
  if (!result.ok()) return Annotate(result.status(), reader.archive().name());
  return result;
}

}  // namespace ndwire
