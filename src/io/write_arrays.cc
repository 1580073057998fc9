#include "src/io/write_arrays.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include "src/codec/delta.h"
#include "src/core/status.h"
#include "src/io/gpu.h"
#include "src/io/lossy_job.h"
#include "src/io/plan_delta.h"
#include "src/simd/checksum.h"
#include "src/simd/copy.h"

namespace ndwire {
namespace {

bool Verbatim(const ArrayJob& job) { return !job.stored_sizes.empty(); }

size_t ValueBytes(const ArrayJob& job, uint64_t chunk) {
  return Verbatim(job) ? job.stored_sizes[chunk]
                       : job.descriptor.decoded_size(chunk);
}

// This chunk can be made only after all others of its array.
bool IsErrorChunk(const ArrayJob& job, uint64_t chunk) {
  return job.lossy && job.descriptor.is_error_chunk(chunk);
}

// The room that MakeChunk needs.
size_t RoomFor(const ArrayJob& job, uint64_t chunk) {
  const size_t size = ValueBytes(job, chunk);
  if (chunk < job.descriptor.raw_chunks()) return size;
  if (Verbatim(job) || IsErrorChunk(job, chunk))
    return kChunkFramingBytes + size;
  if (job.base) return kChunkFramingBytes + DeltaBound(size);
  const Codec& codec = job.descriptor.codec;
  return kChunkFramingBytes +
         (job.lossy ? LossyBound(codec, job.descriptor.chunk_type(chunk), size)
                    : EncodedChunkBound(codec, size));
}

// The part of the array's decoded bytes that a chunk stands for.
uint64_t ProgressOf(const ArrayJob& job, uint64_t chunk) {
  const Descriptor& descriptor = job.descriptor;
  if (chunk >= descriptor.grid.size()) {
    return descriptor.text_ends.empty() ? 0 : descriptor.decoded_size(chunk);
  }
  const std::optional<DType> dtype = descriptor.info.dtype;
  return descriptor.grid.elements(chunk) *
         (dtype ? DTypeSize(*dtype) : descriptor.item_size);
}

absl::StatusOr<size_t> EncodeValues(const ArrayJob& job, uint64_t chunk,
                                    std::span<std::byte> out) {
  const Descriptor& descriptor = job.descriptor;
  if (job.on_gpu && !job.base) {
    const GpuChunk there = job.on_gpu(descriptor.grid, chunk);
    absl::StatusOr<size_t> size =
        job.lossy ? job.lossy->Encode(descriptor, chunk, there, out)
                  : installed_gpu<GpuIo>->Encode(there, descriptor.codec, out);
    if (!size.ok() || *size != 0) return size;
  }
  LoanedScratch scratch;
  NDWIRE_ASSIGN_OR_RETURN(const std::span<std::byte> gathered,
                          scratch->Get(ValueBytes(job, chunk)));
  NDWIRE_ASSIGN_OR_RETURN(const ByteSpan values,
                          job.values(descriptor, chunk, gathered));
  if (job.base) return EncodeAgainstBase(job, chunk, values, out);
  if (job.lossy) return job.lossy->Encode(descriptor, chunk, values, out);
  return EncodeChunk(descriptor.codec, descriptor.chunk_type(chunk), values,
                     out);
}

// Raw values that lie ready in the caller's memory are not copied to `room`.
absl::StatusOr<StoredChunk> MakeChunk(const ArrayJob& job, uint64_t chunk,
                                      std::span<std::byte> room) {
  const Descriptor& descriptor = job.descriptor;
  if (chunk < descriptor.raw_chunks()) {
    NDWIRE_ASSIGN_OR_RETURN(ByteSpan values,
                            job.values(descriptor, chunk, room));
    if (const size_t width = Verbatim(job) ? 0 : descriptor.swap_width()) {
      simd::SwapBytes(values.data(), room.data(), room.size() / width, width);
      values = room;
    }
    return StoredChunk{values, simd::Checksum(values, chunk)};
  }

  const std::span<std::byte> inner =
      room.subspan(kChunkHeadBytes, room.size() - kChunkFramingBytes);
  size_t size = inner.size();
  if (Verbatim(job)) {
    NDWIRE_RETURN_IF_ERROR(job.values(descriptor, chunk, inner).status());
  } else if (IsErrorChunk(job, chunk)) {
    job.lossy->WriteError(descriptor, inner);
  } else {
    NDWIRE_ASSIGN_OR_RETURN(size, EncodeValues(job, chunk, inner));
  }
  const uint64_t checksum = FrameChunk(chunk, size, room.data());
  return StoredChunk{room.first(size + kChunkFramingBytes), checksum};
}

absl::Status AddErrorChunk(const ArrayJob& job, uint64_t chunk,
                           ContainerWriter& container) {
  std::array<std::byte, kChunkFramingBytes + kErrorChunkBytes> room;
  NDWIRE_ASSIGN_OR_RETURN(const StoredChunk stored,
                          MakeChunk(job, chunk, room));
  return container.AddChunk(job.descriptor, chunk, stored, nullptr);
}

// A step is a chunk, or all of an array that has none.
class Steps {
 public:
  explicit Steps(std::span<const ArrayJob> jobs) : jobs_(jobs) {
    for (const ArrayJob& job : jobs) {
      const uint64_t count = job.end_chunk - job.first_chunk;
      uint64_t largest = count == 0 ? 0 : ValueBytes(job, 0);
      for (uint64_t chunk = Verbatim(job) ? 0 : job.descriptor.grid.size();
           chunk < job.end_chunk; ++chunk) {
        largest = std::max<uint64_t>(largest, ValueBytes(job, chunk));
      }
      runs_.Add(std::max<uint64_t>(count, 1), largest);
    }
  }

  const ChunkRuns& runs() const { return runs_; }

  // Calls `start(job)` for each array that starts in the run, and
  // `visit(job, chunk)` for each chunk, in order.
  template <typename Start, typename Visit>
  absl::Status ForEach(size_t run, Start start, Visit visit) const {
    return runs_.ForEach(run, [&](size_t array, uint64_t step) {
      const ArrayJob& job = jobs_[array];
      const uint64_t chunk = job.first_chunk + step;
      if (chunk == 0) NDWIRE_RETURN_IF_ERROR(start(job));
      return chunk < job.end_chunk ? visit(job, chunk) : absl::OkStatus();
    });
  }
  template <typename Visit>
  absl::Status ForEach(size_t run, Visit visit) const {
    return ForEach(
        run, [](const ArrayJob&) { return absl::OkStatus(); }, visit);
  }

 private:
  std::span<const ArrayJob> jobs_;
  ChunkRuns runs_;
};

// One thread codes each chunk where it belongs.
absl::Status WriteInPlace(const Steps& steps, ContainerWriter& container,
                          ProgressMeter& meter) {
  const auto start = [&](const ArrayJob& job) {
    return container.StartArray(job.descriptor, job.body);
  };
  for (size_t run = 0; run < steps.runs().size(); ++run) {
    uint64_t done = 0;
    NDWIRE_RETURN_IF_ERROR(steps.ForEach(
        run, start, [&](const ArrayJob& job, uint64_t chunk) -> absl::Status {
          NDWIRE_ASSIGN_OR_RETURN(const std::span<std::byte> room,
                                  container.out().Room(RoomFor(job, chunk)));
          NDWIRE_ASSIGN_OR_RETURN(const StoredChunk stored,
                                  MakeChunk(job, chunk, room));
          done += ProgressOf(job, chunk);
          return container.AddChunk(job.descriptor, chunk, stored, nullptr);
        }));
    NDWIRE_RETURN_IF_ERROR(meter.Add(done, 0));
  }
  return absl::OkStatus();
}

// Carries one run at a time through the stages of RunInOrder.
class alignas(64) Slot {
 public:
  absl::Status Produce(const Steps& steps, size_t run) {
    chunks_.clear();
    postponed_.clear();
    done_ = 0;
    size_t size = 0;
    NDWIRE_RETURN_IF_ERROR(
        steps.ForEach(run, [&](const ArrayJob& job, uint64_t chunk) {
          size += RoomFor(job, chunk);
          done_ += ProgressOf(job, chunk);
          return absl::OkStatus();
        }));
    NDWIRE_ASSIGN_OR_RETURN(std::span<std::byte> rest, scratch_->Get(size));
    return steps.ForEach(
        run, [&](const ArrayJob& job, uint64_t chunk) -> absl::Status {
          const std::span<std::byte> room = rest.first(RoomFor(job, chunk));
          rest = rest.subspan(room.size());
          StoredChunk& stored = chunks_.emplace_back();
          if (IsErrorChunk(job, chunk)) return absl::OkStatus();
          NDWIRE_ASSIGN_OR_RETURN(stored, MakeChunk(job, chunk, room));
          return absl::OkStatus();
        });
  }

  absl::Status Commit(const Steps& steps, size_t run,
                      ContainerWriter& container) {
    return steps.ForEach(
        run,
        [&](const ArrayJob& job) {
          return container.StartArray(job.descriptor, job.body);
        },
        [&](const ArrayJob& job, uint64_t chunk) {
          const StoredChunk& stored = chunks_[postponed_.size()];
          Appender::Postponed& later = postponed_.emplace_back();
          return IsErrorChunk(job, chunk)
                     ? AddErrorChunk(job, chunk, container)
                     : container.AddChunk(job.descriptor, chunk, stored,
                                          &later);
        });
  }

  // Takes its memory from the calling thread, and keeps it for all its runs.
  void Borrow() { *scratch_; }
  uint64_t done() const { return done_; }

  // Returns the decoded bytes of the run.
  absl::StatusOr<uint64_t> Finish(const Appender& out) {
    for (const Appender::Postponed& piece : postponed_) {
      NDWIRE_RETURN_IF_ERROR(out.Write(piece));
    }
    scratch_.GiveBack();
    return done_;
  }

 private:
  LoanedScratch scratch_;
  std::vector<StoredChunk> chunks_;
  std::vector<Appender::Postponed> postponed_;
  uint64_t done_ = 0;
};

}  // namespace

uint64_t StoredBound(const ArrayJob& job) {
  uint64_t bound =
      ContainerWriter::ArrayOverhead(job.descriptor, job.body.size());
  for (uint64_t chunk = 0; chunk < job.descriptor.chunks(); ++chunk) {
    bound += RoomFor(job, chunk);
  }
  return bound;
}

absl::Status WriteArrays(std::span<const ArrayJob> jobs,
                         ContainerWriter& container, int threads,
                         ProgressMeter& meter, uint64_t source_bytes) {
  for (const ArrayJob& job : jobs) {
    if (!job.lossy) continue;
    NDWIRE_RETURN_IF_ERROR(job.lossy->Prepare(job.descriptor, job.values,
                                              job.on_gpu, job.first_chunk,
                                              job.end_chunk, threads));
  }
  const Steps steps(jobs);
  // Values, the code of each slot, and the codec's own working memory.
  const int count = WorkerCount(threads, steps.runs().size(),
                                5 * steps.runs().largest() + source_bytes);
  if (count == 1) return WriteInPlace(steps, container, meter);
  std::vector<Slot> slots(count * kSlotsPerWorker);
  const auto produce = [&](size_t run, int slot) {
    return slots[slot].Produce(steps, run);
  };
  if (!container.out().seekable()) {
    for (Slot& slot : slots) slot.Borrow();
    return RunToCaller(
        steps.runs().size(), count, produce, [&](size_t run, int slot) {
          NDWIRE_RETURN_IF_ERROR(slots[slot].Commit(steps, run, container));
          return meter.Add(slots[slot].done(), 0);
        });
  }
  return RunInOrder(
      steps.runs().size(), count, produce,
      [&](size_t run, int slot) {
        return slots[slot].Commit(steps, run, container);
      },
      [&](size_t, int slot) -> absl::Status {
        NDWIRE_ASSIGN_OR_RETURN(const uint64_t done,
                                slots[slot].Finish(container.out()));
        return meter.Add(done, slot / kSlotsPerWorker);
      });
}

}  // namespace ndwire
