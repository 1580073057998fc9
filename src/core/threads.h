// The process-wide pool of worker threads. It starts on first use, and again in
// a child after fork.

#ifndef NDWIRE_SRC_CORE_THREADS_H_
#define NDWIRE_SRC_CORE_THREADS_H_

#include <chrono>
#include <cstddef>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace ndwire {

// `requested`, or if that is not positive the cores this process may run on.
int ThreadCount(int requested);

// Waking a sleeping thread takes as long as a small job, so a thread watches
// for a moment before it sleeps.
template <typename Condition>
void SpinBriefly(Condition done) {
  using Clock = std::chrono::steady_clock;
  if (done()) return;
  const auto end = Clock::now() + std::chrono::microseconds(50);
  while (!done() && Clock::now() < end) {
  }
}

// Runs `task(index, worker)` for each index below `count`, on up to
// ThreadCount(threads) threads. `worker` is below that count and distinct among
// running tasks; worker 0 is the calling thread. Tasks start in order, so one
// may wait for an earlier one. After an error no more start, and the error of
// the lowest index is returned. Calls may be concurrent or nested.
absl::Status ParallelFor(
    size_t count, int threads,
    absl::FunctionRef<absl::Status(size_t index, int worker)> task);

}  // namespace ndwire

#endif  // NDWIRE_SRC_CORE_THREADS_H_
