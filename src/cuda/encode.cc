// Coding a chunk before it leaves the GPU. The host plans, as for its own
// encoder, and the kernels do the work.

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#include "src/codec/blocks.h"
#include "src/codec/method_writers.h"
#include "src/core/status.h"
#include "src/cuda/forms.h"
#include "src/cuda/io.h"
#include "src/cuda/map.h"
#include "src/cuda/ops.h"
#include "src/cuda/stage.h"
#include "src/scalar/dequantize.h"

namespace ndwire::cuda {
namespace {

// A smaller chunk is not worth two launches.
constexpr size_t kLeastEncodedBytes = 16 << 10;
// More than this many have too few values each.
constexpr size_t kMostRows = 16 << 10;

// Small results follow the payload of a stage.
template <typename T>
T* AfterPayload(const StagedQueue& stage) {
  return reinterpret_cast<T*>(stage.pinned + kStagePayload);
}

// As TakeSample. It lies in the stage.
absl::StatusOr<Values> Sample(StagedQueue stage, const Values& values,
                              size_t most) {
  const std::vector<uint32_t> starts = SampleLines(values.bytes.size(), most);
  std::ranges::copy(starts, AfterPayload<uint32_t>(stage));
  const SampleJob job = {values.bytes.data(), AfterPayload<uint32_t>(stage),
                         static_cast<uint32_t>(starts.size()), stage.pinned};
  const size_t size = starts.size() * SampleJob::kLineBytes;
  NDWIRE_RETURN_IF_ERROR(
      Check(Launch(job, stage.queue.grid(CeilDivide(size, kThreads))),
            "take a sample"));
  NDWIRE_RETURN_IF_ERROR(stage.queue.Synchronize());
  return Values{{stage.pinned, size}, values.width};
}

// Those in the heads that the ranges give.
std::vector<float> ScalesOf(BlockFormat format,
                            std::span<const ValueRange> ranges) {
  std::vector<float> scales;
  for (const ValueRange& range : ranges) {
    uint8_t head[8];
    WriteBlocksHead(format, range, head);
    scales.push_back(format == BlockFormat::kMinMax8
                         ? blocks::MinMax8::Scale(head)
                         : blocks::LoadFloat(head));
  }
  return scales;
}

}  // namespace

absl::Status Download(StagedQueue stage, const GpuChunk& chunk,
                      std::span<std::byte> out) {
  std::byte* const to = stage.pinned != nullptr && out.size() <= kStageBytes
                            ? stage.pinned
                            : out.data();
  NDWIRE_RETURN_IF_ERROR(Transfer(
      stage.queue,
      {chunk.dtype, const_cast<std::byte*>(chunk.data), chunk.shape,
       chunk.strides},
      {chunk.dtype, to, chunk.shape, chunk.stored_strides, /*on_host=*/true}));
  if (to != out.data()) std::memcpy(out.data(), to, out.size());
  return absl::OkStatus();
}

absl::StatusOr<size_t> Encode(StagedQueue stage, const Codec& codec,
                              DType dtype, std::span<const std::byte> values,
                              std::span<std::byte> out) {
  const DType part = Info(dtype).component;
  if (!IsWholeFloat(part) || values.size() < kLeastEncodedBytes) return 0;
  const int width = ValueWidth(dtype);
  const Chunk chunk = {{values, width},
                       {part},
                       &EffortFor(dtype, codec.kind == Codec::Kind::kFast)};
  NDWIRE_ASSIGN_OR_RETURN(
      const Values sample,
      Sample(stage, chunk.values, chunk.effort->sample_bytes));
  NDWIRE_ASSIGN_OR_RETURN(const std::optional<PlanePlan> plan,
                          PlanWeights(chunk, sample));
  const size_t count = chunk.values.count();
  EncodeJob job = {.values = values.data(),
                   .count = static_cast<uint32_t>(count),
                   .room = static_cast<uint32_t>(kBlockValues * width),
                   .out = stage.pinned,
                   .results = AfterPayload<EncodeJob::Result>(stage)};
  if (!plan || !SetCode(plan->code, job)) return 0;
  const std::span results(job.results, CeilDivide(count, kBlockValues));
  NDWIRE_RETURN_IF_ERROR(Check(Launch(job, stage.queue.grid(results.size())),
                               "launch the encoder"));
  NDWIRE_RETURN_IF_ERROR(stage.queue.Synchronize());

  OutCursor cursor(AsOctets(out.first(values.size())));
  cursor.Put(static_cast<uint8_t>(Method::kPlanes), 1);
  WriteChunkCode(plan->code, cursor);
  for (const EncodeJob::Result& result : results.first(results.size() - 1)) {
    cursor.Put(result.size, sizeof(uint32_t));
  }
  size_t misses = 0;
  for (size_t i = 0; i < results.size(); ++i) {
    uint8_t* const block = cursor.Take(results[i].size);
    if (results[i].size == 0 || block == nullptr) return 0;
    std::memcpy(block, stage.pinned + i * job.room, results[i].size);
    misses += results[i].misses;
  }
  const size_t size = values.size() - cursor.rest().size();
  return Misled(*plan, count, misses, size) ? 0 : size;
}

absl::Status FindRanges(Queue& queue, DType dtype,
                        std::span<const std::byte> values,
                        std::span<ValueRange> ranges) {
  const int64_t length = values.size() / DTypeSize(dtype) / ranges.size();
  std::vector<Moments> rows(ranges.size());
  NDWIRE_RETURN_IF_ERROR(Summarize(queue, {dtype, values.data()},
                                   {{std::ssize(rows), {length}}},
                                   {{length, {1}}}, rows));
  std::ranges::transform(rows, ranges.begin(), [](const Moments& row) {
    return row.finite > 0 ? ValueRange{row.min, row.max} : ValueRange();
  });
  return absl::OkStatus();
}

absl::StatusOr<std::optional<LossyChunk>> Quantize(
    StagedQueue stage, BlockFormat format, const ChunkType& type,
    std::span<const ValueRange> ranges, std::span<const std::byte> values,
    std::span<std::byte> out) {
  const BlockFormatInfo& info = Info(format);
  const size_t count = values.size() / DTypeSize(type.dtype);
  const std::optional<FloatType> floats = FloatTypeOf(type.dtype);
  const BlockRows layout = RowsOf(format, count, type.row);
  if (!floats || layout.rows > kMostRows) return std::nullopt;
  const bool has_blocks = info.values > 1;
  std::vector<ValueRange> own(has_blocks ? info.chunk_head() != 0
                                         : layout.rows);
  if (ranges.empty() && !own.empty()) {
    NDWIRE_RETURN_IF_ERROR(FindRanges(stage.queue, type.dtype, values, own));
    ranges = own;
  }
  const std::vector<float> scales = ScalesOf(format, ranges.first(own.size()));

  LossyChunk result = {info.chunk_bytes(count, type.row)};
  const size_t scale_bytes = scales.size() * sizeof(float);
  NDWIRE_ASSIGN_OR_RETURN(std::byte* const memory,
                          stage.queue.Temporary(scale_bytes + result.size));
  if (!scales.empty()) {
    NDWIRE_RETURN_IF_ERROR(
        stage.queue.Copy(scales.data(), memory, scale_bytes));
  }
  const QuantizeJob job = {values.data(),
                           *floats,
                           layout,
                           reinterpret_cast<const float*>(memory),
                           memory + scale_bytes,
                           AfterPayload<QuantizeJob::Errors>(stage)};
  const size_t runs =
      layout.rows *
      CeilDivide(layout.columns, has_blocks ? info.values : job.kRunValues);
  const std::span errors(job.errors, CeilDivide(runs, kThreads));
  NDWIRE_RETURN_IF_ERROR(Check(Launch(job, stage.queue.grid(errors.size())),
                               "launch the quantizer"));
  NDWIRE_RETURN_IF_ERROR(stage.queue.Copy(job.out, stage.pinned, result.size));
  NDWIRE_RETURN_IF_ERROR(stage.queue.Synchronize());
  for (const auto& [max, squares] : errors) {
    // The host finds the value, and names it.
    if (!std::isfinite(max)) return std::nullopt;
    result.errors = {std::max(result.errors.max, max),
                     result.errors.squares + squares};
  }
  std::memcpy(out.data(), stage.pinned, result.size);
  for (size_t i = 0; i < scales.size(); ++i) {
    WriteBlocksHead(format, ranges[i], &AsOctets(out)[i * layout.row_bytes]);
  }
  return result;
}

}  // namespace ndwire::cuda
