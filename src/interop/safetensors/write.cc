#include "src/interop/safetensors/write.h"

#include <algorithm>
#include <array>
#include <bit>
#include <memory>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "src/core/status.h"
#include "src/core/threads.h"
#include "src/format/chunk_grid.h"
#include "src/io/atomic_file.h"
#include "src/io/read_boxes.h"
#include "src/scalar/little_endian.h"
#include "src/simd/copy.h"

namespace ndwire::safetensors {
namespace {

// For a box that is many runs of the output: the larger, the longer each run.
constexpr uint64_t kScatteredBoxBytes = uint64_t{32} << 20;

// One array, cut into the boxes that are decoded and written as one.
struct Job {
  std::unique_ptr<StoredArray> array;
  DType dtype;
  uint64_t offset;
  ChunkGrid boxes;
};

// Repeats `box` along the last axes, as far as it stays within `bytes`.
Dims Widen(Dims box, const Dims& shape, size_t item_size, uint64_t bytes) {
  for (size_t axis = shape.size(); axis-- > 0;) {
    const int64_t times = bytes / item_size / *CountElements(box);
    box[axis] = std::min(shape[axis], box[axis] * std::max<int64_t>(times, 1));
    if (box[axis] < shape[axis]) break;
  }
  return box;
}

// Whole chunks, so that none is decoded twice. A pipe leaves no choice: it
// takes bands in C order.
ChunkGrid ChooseBoxes(const ArrayInfo& info, size_t item_size, bool seekable) {
  const auto grid = [&](const Dims& unit, uint64_t bytes) {
    return ChunkGrid(info.shape, DenseStrides(info.shape),
                     Widen(unit, info.shape, item_size, bytes));
  };
  ChunkGrid bands = grid(info.chunk_shape, kBandBytes);
  if (bands.banded()) return bands;
  return grid(seekable ? info.chunk_shape : Dims(info.shape.size(), 1),
              kScatteredBoxBytes);
}

// Writes `bytes`, which are `box` in C order, to their places in the array.
absl::Status Scatter(const Job& job, const Box& box,
                     std::span<const std::byte> bytes, Sink& sink) {
  const Dims& shape = job.array->info().shape;
  const Dims strides = DenseStrides(shape);
  // One run covers the axes from `outer` on.
  size_t outer = shape.size();
  size_t run_bytes = DTypeSize(job.dtype);
  while (outer > 0) {
    run_bytes *= box.shape[--outer];
    if (box.shape[outer] != shape[outer]) break;
  }
  for (size_t run = 0; run < bytes.size() / run_bytes; ++run) {
    uint64_t element = 0;
    for (size_t axis = shape.size(), rest = run; axis-- > 0;) {
      const size_t extent = axis < outer ? box.shape[axis] : 1;
      element += (box.origin[axis] + rest % extent) * strides[axis];
      rest /= extent;
    }
    NDWIRE_RETURN_IF_ERROR(
        sink.Write(job.offset + element * DTypeSize(job.dtype),
                   bytes.subspan(run * run_bytes, run_bytes)));
  }
  return absl::OkStatus();
}

// Returns how many bytes it wrote.
absl::StatusOr<size_t> WriteBox(const Archive& archive, const Job& job,
                                uint64_t index, Scratch& scratch, Sink& sink) {
  const Box box = job.boxes.box(index);
  NDWIRE_ASSIGN_OR_RETURN(
      const std::span<std::byte> bytes,
      scratch.Get(job.boxes.elements(index) * DTypeSize(job.dtype)));
  NDWIRE_RETURN_IF_ERROR(
      Annotate(ReadBox({job.array.get(), box, job.dtype, bytes.data(),
                        DenseStrides(box.shape)}),
               archive.name()));
  if constexpr (std::endian::native == std::endian::big) {
    const size_t width = DTypeSize(Info(job.dtype).component);
    simd::SwapBytes(bytes.data(), bytes.data(), bytes.size() / width, width);
  }
  NDWIRE_RETURN_IF_ERROR(Scatter(job, box, bytes, sink));
  return bytes.size();
}

absl::StatusOr<std::unique_ptr<StoredArray>> OpenArray(const Archive& archive,
                                                       const Entry& entry) {
  NDWIRE_ASSIGN_OR_RETURN(const std::optional<size_t> index,
                          archive.Find(entry.name));
  if (index) {
    NDWIRE_ASSIGN_OR_RETURN(auto array, archive.Array(*index));
    if (array->info().shape == entry.shape) return array;
  }
  return absl::DataLossError(
      absl::StrFormat("%s: array %s is listed, but not found by its name",
                      archive.name(), Quoted(entry.name)));
}

// Writes as many arrays from `next` on as may be open at once.
absl::Status WriteBatch(const Archive& archive, const PlannedFile& file,
                        size_t& next, int threads, ProgressMeter& meter,
                        Sink& sink) {
  std::vector<Job> jobs;
  ChunkRuns runs;
  uint64_t held = 0;
  while (next < file.header.entries.size() && jobs.size() < kArraysAtOnce &&
         held < kHeldBytesAtOnce) {
    const Entry& entry = file.header.entries[next++];
    if (entry.size == 0) continue;
    NDWIRE_ASSIGN_OR_RETURN(auto array, OpenArray(archive, entry));
    held += array->held_bytes();
    const DType dtype = entry.type->dtype;
    ChunkGrid boxes =
        ChooseBoxes(array->info(), DTypeSize(dtype), sink.seekable());
    runs.Add(boxes.size(), boxes.elements(0) * DTypeSize(dtype));
    jobs.push_back({std::move(array), dtype,
                    kLengthBytes + file.json.size() + entry.offset,
                    std::move(boxes)});
  }
  const int workers =
      WorkerCount(sink.seekable() ? threads : 1, runs.size(), runs.largest());
  std::vector<Scratch> scratch(workers);
  return ParallelFor(runs.size(), workers, [&](size_t run, int worker) {
    return runs.ForEach(run, [&](size_t job, uint64_t box) -> absl::Status {
      NDWIRE_ASSIGN_OR_RETURN(
          const size_t size,
          WriteBox(archive, jobs[job], box, scratch[worker], sink));
      return meter.Add(size, worker);
    });
  });
}

}  // namespace

absl::Status WriteFile(const Archive& archive, const PlannedFile& file,
                       const std::filesystem::path& path,
                       const WriteOptions& options, ProgressMeter& meter) {
  NDWIRE_ASSIGN_OR_RETURN(const std::unique_ptr<AtomicFile> out,
                          AtomicFile::Create(path, options.sync));
  std::array<std::byte, kLengthBytes> length;
  StoreLittle<uint64_t>(file.json.size(), length.data());
  NDWIRE_RETURN_IF_ERROR(out->Write(0, length));
  NDWIRE_RETURN_IF_ERROR(
      out->Write(kLengthBytes, std::as_bytes(std::span(file.json))));
  for (size_t next = 0; next < file.header.entries.size();) {
    NDWIRE_RETURN_IF_ERROR(
        WriteBatch(archive, file, next, options.threads, meter, *out));
  }
  NDWIRE_RETURN_IF_ERROR(meter.Add(0, 0));
  return out->Commit();
}

}  // namespace ndwire::safetensors
