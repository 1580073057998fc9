#include "src/io/lossy_job.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <mutex>
#include <optional>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "src/core/status.h"
#include "src/core/threads.h"
#include "src/format/limits.h"
#include "src/io/gpu.h"
#include "src/io/pipeline.h"
#include "src/scalar/little_endian.h"
#include "src/simd/cast.h"

namespace ndwire {
namespace {

absl::Status Refusal(const Descriptor& descriptor, uint64_t chunk,
                     ByteSpan values, size_t position) {
  const Box box = descriptor.grid.box(chunk);
  const Dims strides = descriptor.grid.strides(box.shape);
  Dims index = box.origin;
  for (size_t i = 0; i < index.size(); ++i) {
    index[i] += static_cast<int64_t>(position) / strides[i] % box.shape[i];
  }
  const DType dtype = descriptor.chunk_type(chunk).dtype;
  double value = 0;
  simd::Cast(dtype, &values[position * descriptor.item_size], DType::kFloat64,
             reinterpret_cast<std::byte*>(&value), 1, Stores::kCached);
  return absl::InvalidArgumentError(absl::StrFormat(
      "%s cannot hold the %s value %g at index [%s]; bits:B, abs:E and rel:E "
      "can",
      CodecSpec(descriptor.codec), DTypeName(dtype), value,
      absl::StrJoin(index, ", ")));
}

// Of so many equal parts of a chunk.
absl::Status FindRanges(const Descriptor& descriptor, const ChunkValues& values,
                        const GpuChunks& on_gpu, uint64_t chunk,
                        std::span<ValueRange> ranges) {
  if (on_gpu && descriptor.codec.kind == Codec::Kind::kBlocks) {
    const absl::StatusOr<bool> found = installed_gpu<GpuIo>->FindRanges(
        on_gpu(descriptor.grid, chunk), ranges);
    if (!found.ok() || *found) return found.status();
  }
  LoanedScratch scratch;
  NDWIRE_ASSIGN_OR_RETURN(const std::span<std::byte> room,
                          scratch->Get(descriptor.decoded_size(chunk)));
  NDWIRE_ASSIGN_OR_RETURN(const ByteSpan bytes,
                          values(descriptor, chunk, room));
  const size_t size = bytes.size() / ranges.size();
  for (size_t i = 0; i < ranges.size(); ++i) {
    NDWIRE_ASSIGN_OR_RETURN(
        ranges[i],
        RangeFor(descriptor.codec, descriptor.info.dtype.value_or(DType()),
                 bytes.subspan(i * size, size)));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status LossyJob::Prepare(const Descriptor& descriptor,
                               const ChunkValues& values,
                               const GpuChunks& on_gpu, uint64_t first,
                               uint64_t end, int threads) {
  const ChunkGrid& grid = descriptor.grid;
  const ArrayInfo& info = descriptor.info;
  if (descriptor.codec.kind == Codec::Kind::kBlocks) {
    // The heads of very short rows can make a chunk larger than its values.
    const size_t size = LossyBound(descriptor.codec, descriptor.chunk_type(0),
                                   descriptor.decoded_size(0));
    NDWIRE_RETURN_IF_ERROR(InArray(
        CheckLimit("the stored size of a chunk", size, kMaxStoredChunkBytes),
        info.name));
  }
  end = std::min(end, grid.size());
  errors_.resize(end);
  ranges_.clear();
  const RangeScope scope = RangeScopeOf(descriptor.codec);
  if (scope == RangeScope::kNone || grid.size() == 1) return absl::OkStatus();
  per_channel_ = scope == RangeScope::kChannel && info.shape.size() > 1;
  if (per_channel_) {
    if (std::equal(info.shape.begin() + 1, info.shape.end(),
                   info.chunk_shape.begin() + 1)) {
      return absl::OkStatus();
    }
    const Box last = grid.box(end - 1);
    first_channel_ = grid.box(first).origin[0];
    ranges_.resize(last.origin[0] + last.shape[0] - first_channel_);
  } else {
    if (end - first < grid.size()) return absl::OkStatus();
    ranges_.resize(1);
  }

  std::mutex mutex;
  const int workers =
      WorkerCount(threads, end - first, 3 * descriptor.decoded_size(0));
  return ParallelFor(
      end - first, workers, [&](size_t task, int) -> absl::Status {
        const uint64_t chunk = first + task;
        const Box box = grid.box(chunk);
        std::vector<ValueRange> found(per_channel_ ? box.shape[0] : 1);
        NDWIRE_RETURN_IF_ERROR(
            FindRanges(descriptor, values, on_gpu, chunk, found));
        const int64_t first_row =
            per_channel_ ? box.origin[0] - first_channel_ : 0;
        const std::scoped_lock lock(mutex);
        for (size_t row = 0; row < found.size(); ++row) {
          ranges_[first_row + row].Add(found[row]);
        }
        return absl::OkStatus();
      });
}

std::span<const ValueRange> LossyJob::RangesOf(const Descriptor& descriptor,
                                               uint64_t chunk) const {
  if (!per_channel_ || ranges_.empty()) return ranges_;
  return std::span(ranges_).subspan(descriptor.grid.box(chunk).origin[0] -
                                    first_channel_);
}

absl::StatusOr<size_t> LossyJob::Encode(const Descriptor& descriptor,
                                        uint64_t chunk, const GpuChunk& values,
                                        std::span<std::byte> out) {
  NDWIRE_ASSIGN_OR_RETURN(
      const std::optional<LossyChunk> coded,
      installed_gpu<GpuIo>->Quantize(values, descriptor.codec,
                                     descriptor.chunk_type(chunk),
                                     RangesOf(descriptor, chunk), out));
  if (!coded) return 0;
  errors_[chunk] = coded->errors;
  return coded->size;
}

absl::StatusOr<size_t> LossyJob::Encode(const Descriptor& descriptor,
                                        uint64_t chunk, ByteSpan values,
                                        std::span<std::byte> out) {
  const absl::StatusOr<LossyChunk> coded =
      EncodeLossy(descriptor.codec, descriptor.chunk_type(chunk),
                  RangesOf(descriptor, chunk), values, out);
  const std::string& name = descriptor.info.name;
  if (!coded.ok()) return InArray(coded.status(), name);
  if (const std::optional<size_t> refused = coded->refused) {
    return InArray(Refusal(descriptor, chunk, values, *refused), name);
  }
  errors_[chunk] = coded->errors;
  return coded->size;
}

void LossyJob::WriteError(const Descriptor& descriptor,
                          std::span<std::byte> out) const {
  ErrorSums all;
  for (const ErrorSums& errors : errors_) {
    all.max = std::max(all.max, errors.max);
    all.squares += errors.squares;
  }
  const auto count =
      static_cast<double>(Box{{}, descriptor.info.shape}.elements());
  // The squares may have overflowed, or been rounded up.
  const double rms = std::min(std::sqrt(all.squares / count), all.max);
  StoreLittle(std::bit_cast<uint64_t>(all.max), out.data());
  StoreLittle(std::bit_cast<uint64_t>(rms), &out[sizeof(double)]);
}

}  // namespace ndwire
