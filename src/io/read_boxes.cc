#include "src/io/read_boxes.h"

#include <algorithm>
#include <atomic>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/strings/str_format.h"
#include "src/core/status.h"
#include "src/core/threads.h"
#include "src/format/descriptor.h"
#include "src/io/gpu.h"
#include "src/simd/cast.h"
#include "src/simd/copy.h"

namespace ndwire {
namespace {

// How many tasks ahead of the workers the disk is asked to be.
constexpr size_t kPrefetchedRuns = 32;
// A smaller chunk is not worth a system call.
constexpr uint64_t kLeastPrefetchedBytes = uint64_t{64} << 10;
// Of chunks that follow one another.
constexpr uint64_t kLongStretchBytes = uint64_t{1} << 20;

DType StoredType(const BoxRead& read) {
  return read.array->info().dtype.value_or(read.dtype);
}

// Returns how many bytes of the box the chunk fills.
absl::StatusOr<uint64_t> ReadChunkOfBox(const BoxRead& read,
                                        const ChunkGrid& grid, uint64_t chunk,
                                        Stores stores) {
  const DType stored = StoredType(read);
  const auto width = static_cast<int64_t>(DTypeSize(read.dtype));
  const Box whole = grid.box(chunk);
  const Box part = whole.Intersect(read.box);
  const Dims strides = grid.strides(whole.shape);
  const size_t count = whole.elements();
  const uint64_t filled = part.elements() * width;
  std::byte* const out =
      read.out + read.box.Offset(part.origin, read.out_strides) * width;
  const bool in_place =
      part.shape == whole.shape && whole.SameLayout(strides, read.out_strides);
  if (in_place && stored == read.dtype) {
    NDWIRE_RETURN_IF_ERROR(read.array->ReadChunk(chunk, {out, filled}, stores));
    return filled;
  }

  LoanedScratch decoded;
  LoanedScratch cast;
  NDWIRE_ASSIGN_OR_RETURN(std::span<std::byte> values,
                          decoded->Get(count * DTypeSize(stored)));
  NDWIRE_RETURN_IF_ERROR(read.array->ReadChunk(chunk, values, Stores::kCached));
  if (in_place) {
    simd::Cast(stored, values.data(), read.dtype, out, count, stores);
    return filled;
  }
  if (stored != read.dtype) {
    const std::byte* const from = values.data();
    NDWIRE_ASSIGN_OR_RETURN(values, cast->Get(count * width));
    simd::Cast(stored, from, read.dtype, values.data(), count, Stores::kCached);
  }
  simd::CopyStrided(part.shape, width,
                    values.data() + whole.Offset(part.origin, strides) * width,
                    strides, out, read.out_strides);
  return filled;
}

uint64_t ChunkBytes(const BoxRead& read) {
  return Box{{}, read.array->info().chunk_shape}.elements() *
         std::max(DTypeSize(StoredType(read)), DTypeSize(read.dtype));
}

// Whole arrays and long stretches are read in the order of the file. There the
// system's own read-ahead is faster, and leaves larger pages in the cache, from
// which later reads are faster too.
bool NeedsPrefetch(const BoxRead& read, const ChunkGrid& grid) {
  if (read.box.shape == read.array->info().shape) return false;
  const uint64_t bytes = ChunkBytes(read);
  if (bytes < kLeastPrefetchedBytes) return false;
  // The stretches of a box are all as long as its first.
  const uint64_t more = std::max<uint64_t>(kLongStretchBytes / bytes, 1);
  return grid.CountTouched(read.box) <= more ||
         grid.Touched(read.box, more) != grid.Touched(read.box, 0) + more;
}

bool IsOnGpu(const BoxRead& read) { return read.device.gpu(); }

// Those of the first GPU, and then the others.
absl::Status ReadByDevice(std::span<const BoxRead> reads, int threads,
                          ProgressMeter& meter) {
  const Device device = std::ranges::find_if(reads, IsOnGpu)->device;
  std::vector<BoxRead> there;
  std::vector<BoxRead> elsewhere;
  for (const BoxRead& read : reads) {
    (read.device == device ? there : elsewhere).push_back(read);
  }
  NDWIRE_RETURN_IF_ERROR(
      installed_gpu<GpuIo>->ReadBoxes(there, threads, meter));
  return ReadBoxes(elsewhere, threads, meter);
}

}  // namespace

absl::Status ReadBox(const BoxRead& read) {
  const Progress none;
  ProgressMeter meter(none, 0);
  return ReadBoxes({&read, 1}, 1, meter);
}

absl::Status ReadBoxes(std::span<const BoxRead> reads, int threads,
                       ProgressMeter& meter) {
  if (std::ranges::any_of(reads, IsOnGpu)) {
    return ReadByDevice(reads, threads, meter);
  }
  absl::InlinedVector<ChunkGrid, 1> grids;
  grids.reserve(reads.size());
  ChunkRuns runs;
  uint64_t total = 0;
  for (const BoxRead& read : reads) {
    grids.push_back(GridOf(read.array->info()));
    runs.Add(grids.back().CountTouched(read.box), ChunkBytes(read));
    total += read.box.elements() * DTypeSize(read.dtype);
  }
  const Stores stores = StoresFor(total);
  const int workers = WorkerCount(threads, runs.size(), 2 * runs.largest());

  std::atomic<size_t> prefetched = 1;
  const auto prefetch = [&](size_t array, uint64_t touched) {
    const BoxRead& read = reads[array];
    if (NeedsPrefetch(read, grids[array])) {
      read.array->Prefetch(grids[array].Touched(read.box, touched));
    }
    return absl::OkStatus();
  };
  return ParallelFor(runs.size(), workers, [&](size_t run, int worker) {
    const size_t wanted =
        std::min(runs.size(), run + workers + kPrefetchedRuns);
    for (size_t next = prefetched; next < wanted;) {
      if (prefetched.compare_exchange_weak(next, next + 1)) {
        runs.ForEach(next++, prefetch).IgnoreError();
      }
    }
    uint64_t done = 0;
    NDWIRE_RETURN_IF_ERROR(runs.ForEach(run, [&](size_t array,
                                                 uint64_t touched) {
      const BoxRead& read = reads[array];
      const absl::StatusOr<uint64_t> filled = ReadChunkOfBox(
          read, grids[array], grids[array].Touched(read.box, touched), stores);
      done += filled.value_or(0);
      return InArray(filled.status(), read.array->info().name);
    }));
    return meter.Add(done, worker);
  });
}

absl::Status CheckCastType(std::optional<DType> wanted) {
  if (!wanted || IsFloat(*wanted)) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrFormat(
      "floats can be cast to another float type only, not to %s",
      DTypeName(*wanted)));
}

}  // namespace ndwire
