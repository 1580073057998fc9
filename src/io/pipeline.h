// Running the chunks of a job on many threads.

#ifndef NDWIRE_SRC_IO_PIPELINE_H_
#define NDWIRE_SRC_IO_PIPELINE_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "ndwire/options.h"
#include "src/core/allocator.h"
#include "src/core/status.h"

namespace ndwire {

// A job of bounded memory has no more arrays open than this, and opens no more
// once they hold this much.
inline constexpr size_t kArraysAtOnce = 4096;
inline constexpr uint64_t kHeldBytesAtOnce = uint64_t{8} << 20;

// How many threads to give `count` tasks that each hold `task_bytes` of working
// memory, so that together they hold a bounded amount on any machine.
int WorkerCount(int requested, size_t count, uint64_t task_bytes);

// A worker whose task must wait for an earlier one starts another meanwhile, so
// it has room for this many.
inline constexpr int kSlotsPerWorker = 2;

// `slot` is distinct among unfinished tasks, and `slot / kSlotsPerWorker` is
// the task's worker.
using Stage = absl::FunctionRef<absl::Status(size_t index, int slot)>;

// Runs three stages for each index below `count`: `produce` in parallel;
// `commit` one at a time in the order of the indices, on any worker; and
// `finish` in parallel again, on the worker that produced it. `workers` is from
// WorkerCount; worker 0 is the calling thread. Nothing is committed after a
// failed `produce` or `commit`.
absl::Status RunInOrder(size_t count, int workers, Stage produce, Stage commit,
                        Stage finish);

// The same for a `commit` that may block, as on a socket. The calling thread
// makes all the commits, so that it stays in charge of the output, and produces
// only while none is due. `slot` is below `workers * kSlotsPerWorker`.
absl::Status RunToCaller(size_t count, int workers, Stage produce,
                         Stage commit);

// Counts the bytes that workers have done, and tells `progress` from worker 0.
class ProgressMeter {
 public:
  // `progress` may be empty, and must outlive the meter.
  ProgressMeter(const Progress& progress, uint64_t total)
      : progress_(progress), total_(total) {}

  // Cancelled if the callback says so. After the last task, Add(0, 0) reports
  // the end.
  absl::Status Add(uint64_t bytes, int worker);
  // For a job whose size is learnt as it goes. No worker may be running.
  void Expect(uint64_t bytes) { total_ += bytes; }

 private:
  const Progress& progress_;
  uint64_t total_;
  std::atomic<uint64_t> done_ = 0;
};

// Scratch memory on loan from the thread that first uses it, so that its pages
// are mapped and cached already.
class LoanedScratch {
 public:
  LoanedScratch() = default;
  LoanedScratch(const LoanedScratch&) = delete;
  LoanedScratch& operator=(const LoanedScratch&) = delete;
  ~LoanedScratch() { GiveBack(); }

  Scratch& operator*();
  Scratch* operator->() { return &**this; }
  // To the calling thread. The memory may then be used by its next loan.
  void GiveBack();

 private:
  std::optional<Scratch> scratch_;
};

// Groups the chunks of many arrays into tasks: a large chunk alone, small ones
// in runs, so that neither a task's overhead nor an array's end stalls a
// worker.
class ChunkRuns {
 public:
  // Appends an array of `count` chunks, each of at most `chunk_bytes`.
  void Add(uint64_t count, uint64_t chunk_bytes);

  size_t size() const { return runs_.size(); }
  // The most bytes that any run holds.
  uint64_t largest() const { return largest_; }

  // Calls `visit(array, chunk)`, which returns a status, for each of a run's.
  template <typename Visit>
  absl::Status ForEach(size_t run, Visit visit) const {
    auto [array, chunk, count] = runs_[run];
    for (; count > 0; --count, ++chunk) {
      for (; chunk == counts_[array]; chunk = 0) ++array;
      NDWIRE_RETURN_IF_ERROR(visit(array, chunk));
    }
    return absl::OkStatus();
  }

 private:
  struct Run {
    size_t array;
    uint64_t chunk;
    uint64_t count;
  };

  absl::InlinedVector<uint64_t, 1> counts_;
  absl::InlinedVector<Run, 1> runs_;
  uint64_t last_run_bytes_ = 0;
  uint64_t largest_ = 0;
};

}  // namespace ndwire

#endif  // NDWIRE_SRC_IO_PIPELINE_H_
