#include "src/interop/payloads.h"

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "src/core/status.h"
#include "src/core/threads.h"
#include "src/format/chunk_grid.h"
#include "src/interop/raw_array.h"
#include "src/io/read_boxes.h"

namespace ndwire {
namespace {

// For a box that is many runs of the output: the larger, the longer each run.
constexpr uint64_t kScatteredBoxBytes = uint64_t{32} << 20;
// For elements that need no decoding, and so no room in the cache.
constexpr uint64_t kReadyBoxBytes = uint64_t{16} << 20;

// One array, cut into the boxes that are decoded and written as one.
struct Job {
  const Payload* payload;
  std::unique_ptr<StoredArray> array;
  // Of the output.
  Dims strides;
  ChunkGrid boxes;
  // The elements, if they lie in memory just as they are to be written.
  const std::byte* ready;
};

// Joins small writes that follow one another into one system call.
class Joiner {
 public:
  explicit Joiner(Sink& sink) : sink_(&sink) {}

  absl::Status Write(uint64_t offset, std::span<const std::byte> bytes) {
    if (offset != offset_ + held_.size() ||
        held_.size() + bytes.size() > kBytes) {
      NDWIRE_RETURN_IF_ERROR(Flush());
    }
    if (bytes.size() > kBytes / 4) {
      NDWIRE_RETURN_IF_ERROR(Flush());
      return sink_->Write(offset, bytes);
    }
    if (held_.empty()) offset_ = offset;
    held_.insert(held_.end(), bytes.begin(), bytes.end());
    return absl::OkStatus();
  }

  absl::Status Flush() {
    if (held_.empty()) return absl::OkStatus();
    absl::Status status = sink_->Write(offset_, held_);
    held_.clear();
    return status;
  }

 private:
  static constexpr size_t kBytes = size_t{256} << 10;

  Sink* sink_;
  uint64_t offset_ = 0;
  std::vector<std::byte> held_;
};

// The axis that is `rank`th from the slowest.
size_t AxisAt(size_t rank, const Dims& shape, Order order) {
  return order == Order::kC ? rank : shape.size() - 1 - rank;
}

// Repeats `box` along the fastest axes, as far as it stays within `bytes`.
Dims Widen(Dims box, const Dims& shape, const Payload& payload,
           uint64_t bytes) {
  for (size_t i = shape.size(); i-- > 0;) {
    const size_t axis = AxisAt(i, shape, payload.order);
    const int64_t times =
        bytes / DTypeSize(payload.dtype) / Box{{}, box}.elements();
    box[axis] = std::min(shape[axis], box[axis] * std::max<int64_t>(times, 1));
    if (box[axis] < shape[axis]) break;
  }
  return box;
}

// Whole chunks, so that none is decoded twice. A pipe leaves no choice: it
// takes bands.
ChunkGrid ChooseBoxes(const ArrayInfo& info, const Payload& payload,
                      const Dims& strides, bool seekable, bool ready) {
  if (info.decoded_bytes == 0) return {};
  const auto grid = [&](const Dims& unit, uint64_t bytes) {
    return ChunkGrid(info.shape, strides,
                     Widen(unit, info.shape, payload, bytes));
  };
  ChunkGrid bands = grid(info.chunk_shape, ready ? kReadyBoxBytes : kBandBytes);
  if (bands.banded()) return bands;
  return grid(seekable ? info.chunk_shape : Dims(info.shape.size(), 1),
              kScatteredBoxBytes);
}

const std::byte* ReadyBytes(const StoredArray& array, const Payload& payload) {
  const auto* in_memory = dynamic_cast<const TensorArray*>(&array);
  if (in_memory == nullptr || in_memory->tensor().device().gpu())
    return nullptr;
  const Tensor& tensor = in_memory->tensor();
  return tensor.dtype() == payload.dtype && tensor.contiguous(payload.order) &&
                 payload.byte_order == std::endian::native
             ? tensor.data()
             : nullptr;
}

absl::StatusOr<Job> MakeJob(const Archive& archive, const Payload& payload,
                            bool seekable) {
  auto array = archive.Array(payload.index);
  NDWIRE_RETURN_IF_ERROR(Annotate(array.status(), archive.name()));
  const ArrayInfo& info = (*array)->info();
  Dims strides = DenseStrides(info.shape, payload.order);
  const std::byte* ready = ReadyBytes(**array, payload);
  ChunkGrid boxes =
      ChooseBoxes(info, payload, strides, seekable, ready != nullptr);
  if (!boxes.banded()) ready = nullptr;
  return Job{&payload, *std::move(array), std::move(strides), std::move(boxes),
             ready};
}

// The elements of one of the job's boxes, as the output has them.
absl::StatusOr<std::span<const std::byte>> Elements(const Archive& archive,
                                                    const Job& job,
                                                    uint64_t index,
                                                    Scratch& scratch) {
  const Payload& payload = *job.payload;
  const size_t width = DTypeSize(payload.dtype);
  const size_t size = job.boxes.elements(index) * width;
  if (job.ready != nullptr) {
    return std::span(job.ready + job.boxes.first_element(index) * width, size);
  }
  const Box box = job.boxes.box(index);
  NDWIRE_ASSIGN_OR_RETURN(const std::span<std::byte> room, scratch.Get(size));
  NDWIRE_RETURN_IF_ERROR(
      Annotate(ReadBox({job.array.get(), box, payload.dtype, room.data(),
                        DenseStrides(box.shape, payload.order)}),
               archive.name()));
  SwapUnlessHost(payload.byte_order, payload.dtype, room);
  return room;
}

// Writes `bytes`, which are `box` in the output's order, to their places.
absl::Status Scatter(const Job& job, const Box& box,
                     std::span<const std::byte> bytes, Joiner& out) {
  const Payload& payload = *job.payload;
  const Dims& shape = job.array->info().shape;
  const uint64_t start = payload.offset + payload.prefix.size();
  // One run covers the axes from the `outer`th on.
  size_t outer = shape.size();
  size_t run_bytes = DTypeSize(payload.dtype);
  while (outer > 0) {
    const size_t axis = AxisAt(--outer, shape, payload.order);
    run_bytes *= box.shape[axis];
    if (box.shape[axis] != shape[axis]) break;
  }
  for (size_t run = 0; run < bytes.size() / run_bytes; ++run) {
    uint64_t element = 0;
    for (size_t i = shape.size(), rest = run; i-- > 0;) {
      const size_t axis = AxisAt(i, shape, payload.order);
      const size_t extent = i < outer ? box.shape[axis] : 1;
      element += (box.origin[axis] + rest % extent) * job.strides[axis];
      rest /= extent;
    }
    NDWIRE_RETURN_IF_ERROR(
        out.Write(start + element * DTypeSize(payload.dtype),
                  bytes.subspan(run * run_bytes, run_bytes)));
  }
  return absl::OkStatus();
}

// Returns how many bytes of elements it wrote.
absl::StatusOr<size_t> WriteBox(const Archive& archive, const Job& job,
                                uint64_t index, Scratch& scratch, Joiner& out) {
  const Payload& payload = *job.payload;
  if (index == 0) {
    NDWIRE_RETURN_IF_ERROR(
        out.Write(payload.offset, std::as_bytes(std::span(payload.prefix))));
  }
  if (job.boxes.size() == 0) return 0;
  NDWIRE_ASSIGN_OR_RETURN(const std::span<const std::byte> bytes,
                          Elements(archive, job, index, scratch));
  NDWIRE_RETURN_IF_ERROR(Scatter(job, job.boxes.box(index), bytes, out));
  return bytes.size();
}

// Writes as many of `payloads` as may be open at once, and drops them from it.
absl::Status WriteBatch(const Archive& archive,
                        std::span<const Payload>& payloads, Sink& sink,
                        int threads, ProgressMeter& meter) {
  std::vector<Job> jobs;
  jobs.reserve(std::min(payloads.size(), kArraysAtOnce));
  ChunkRuns runs;
  for (uint64_t held = 0; !payloads.empty() && jobs.size() < kArraysAtOnce &&
                          held < kHeldBytesAtOnce;
       payloads = payloads.subspan(1)) {
    NDWIRE_ASSIGN_OR_RETURN(
        Job job, MakeJob(archive, payloads.front(), sink.seekable()));
    held += job.array->held_bytes();
    // An empty array still has its prefix.
    runs.Add(std::max<uint64_t>(job.boxes.size(), 1),
             job.boxes.elements(0) * DTypeSize(job.payload->dtype));
    jobs.push_back(std::move(job));
  }
  // One thread writes to a file at a time. With nothing to decode meanwhile,
  // more only contend for it.
  const bool decodes = std::ranges::any_of(
      jobs, [](const Job& job) { return job.ready == nullptr; });
  const int workers = WorkerCount(sink.seekable() && decodes ? threads : 1,
                                  runs.size(), runs.largest());
  std::vector<Scratch> scratch(workers);
  std::vector<Joiner> out(workers, Joiner(sink));
  return ParallelFor(runs.size(), workers, [&](size_t run, int worker) {
    uint64_t done = 0;
    NDWIRE_RETURN_IF_ERROR(runs.ForEach(run, [&](size_t job, uint64_t box) {
      const absl::StatusOr<size_t> size =
          WriteBox(archive, jobs[job], box, scratch[worker], out[worker]);
      done += size.value_or(0);
      return size.status();
    }));
    NDWIRE_RETURN_IF_ERROR(out[worker].Flush());
    return meter.Add(done, worker);
  });
}

}  // namespace

absl::Status WritePayloads(const Archive& archive,
                           std::span<const Payload> payloads, Sink& sink,
                           int threads, ProgressMeter& meter) {
  while (!payloads.empty()) {
    NDWIRE_RETURN_IF_ERROR(WriteBatch(archive, payloads, sink, threads, meter));
  }
  return absl::OkStatus();
}

struct PayloadReader::Position {
  Job job;
  uint64_t next_box = 0;
};

PayloadReader::PayloadReader(const Archive& archive)
    : archive_(archive), position_(std::make_unique<Position>()) {}
PayloadReader::~PayloadReader() = default;

absl::Status PayloadReader::Start(const Payload& payload) {
  NDWIRE_ASSIGN_OR_RETURN(position_->job, MakeJob(archive_, payload, false));
  position_->next_box = 0;
  return absl::OkStatus();
}

absl::StatusOr<std::span<const std::byte>> PayloadReader::Next() {
  return Elements(archive_, position_->job, position_->next_box++, scratch_);
}

absl::Status FinishFile(const Archive& archive, Sink& sink,
                        ProgressMeter& meter) {
  // Last, when reading the arrays has done most of it.
  NDWIRE_RETURN_IF_ERROR(Annotate(archive.CheckStructure(), archive.name()));
  NDWIRE_RETURN_IF_ERROR(meter.Add(0, 0));
  return sink.Commit();
}

}  // namespace ndwire
