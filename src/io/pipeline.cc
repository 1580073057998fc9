#include "src/io/pipeline.h"

#include <algorithm>
#include <array>
#include <condition_variable>
#include <mutex>
#include <utility>
#include <vector>

#include "src/core/threads.h"

namespace ndwire {
namespace {

constexpr uint64_t kWorkingBytes = uint64_t{96} << 20;
// A run is closed at this size. Each chunk counts for some of it, however
// small, since it has a cost of its own.
constexpr uint64_t kRunBytes = uint64_t{256} << 10;
constexpr uint64_t kLeastChunkBytes = 1024;

std::vector<Scratch>& IdleScratch() {
  thread_local std::vector<Scratch> idle;
  return idle;
}

// Commits produced tasks in order. Whichever worker adds the one that is due
// commits it, and any that waited behind it.
class CommitQueue {
 public:
  // At most `slots` tasks are uncommitted at a time.
  CommitQueue(size_t slots, Stage commit) : waiting_(slots), commit_(commit) {}

  // False once a task has failed.
  bool Add(size_t index, int slot, absl::Status produced) {
    std::unique_lock lock(mutex_);
    waiting_[index % waiting_.size()] = {slot, std::move(produced)};
    for (bool due = index == turn_; due;) {
      auto [its_slot, status] =
          *std::exchange(waiting_[turn_ % waiting_.size()], std::nullopt);
      if (status_.ok()) {
        // A commit may write to a slow stream.
        lock.unlock();
        if (status.ok()) status = commit_(turn_, its_slot);
        lock.lock();
        status_ = std::move(status);
        if (status_.ok()) ++committed_;
      }
      due = waiting_[++turn_ % waiting_.size()].has_value();
      passed_.notify_all();
    }
    return status_.ok();
  }

  bool Passed(size_t index) const { return index < turn_; }

  // Waits until the task's turn has passed. True if it was committed.
  bool Await(size_t index) {
    SpinBriefly([&] { return Passed(index); });
    if (!Passed(index)) {
      std::unique_lock lock(mutex_);
      passed_.wait(lock, [&] { return Passed(index); });
    }
    return index < committed_;
  }

  // The first failure. No worker may be running.
  const absl::Status& status() const { return status_; }

 private:
  std::mutex mutex_;
  std::condition_variable passed_;
  // Each task's slot, and how its `produce` ended.
  std::vector<std::optional<std::pair<int, absl::Status>>> waiting_;
  Stage commit_;
  std::atomic<size_t> turn_ = 0;
  std::atomic<size_t> committed_ = 0;
  absl::Status status_;
};

}  // namespace

int WorkerCount(int requested, size_t count, uint64_t task_bytes) {
  if (count <= 1) return 1;
  const uint64_t affordable = kWorkingBytes / std::max<uint64_t>(task_bytes, 1);
  return static_cast<int>(std::clamp<uint64_t>(
      affordable, 1, std::min<uint64_t>(ThreadCount(requested), count)));
}

absl::Status RunInOrder(size_t count, int workers, Stage produce, Stage commit,
                        Stage finish) {
  CommitQueue queue(workers * kSlotsPerWorker, commit);
  std::atomic<size_t> next = 0;
  NDWIRE_RETURN_IF_ERROR(ParallelFor(workers, workers, [&](size_t, int worker) {
    // This worker's tasks, numbered as it takes them.
    std::array<size_t, kSlotsPerWorker> indices;
    size_t taken = 0;
    size_t finished = 0;
    const auto slot = [&](size_t task) -> int {
      return worker * kSlotsPerWorker + task % kSlotsPerWorker;
    };
    absl::Status status;
    for (bool more = true; more || finished < taken;) {
      const size_t oldest =
          finished < taken ? indices[finished % kSlotsPerWorker] : count;
      if (!more || taken - finished == kSlotsPerWorker ||
          queue.Passed(oldest)) {
        if (queue.Await(oldest) && status.ok())
          status = finish(oldest, slot(finished));
        if (!status.ok()) next = count;
        ++finished;
      } else if (const size_t index = next++; index < count) {
        indices[taken % kSlotsPerWorker] = index;
        absl::Status produced = produce(index, slot(taken));
        if (!queue.Add(index, slot(taken++), std::move(produced))) next = count;
      } else {
        more = false;
      }
    }
    return status;
  }));
  return queue.status();
}

absl::Status RunToCaller(size_t count, int workers, Stage produce,
                         Stage commit) {
  const int slots = workers * kSlotsPerWorker;
  std::vector<std::optional<absl::Status>> produced(slots);
  std::mutex mutex;
  std::condition_variable changed;
  size_t next = 0;
  size_t turn = 0;
  absl::Status status;
  const auto work = [&](size_t, int worker) {
    std::unique_lock lock(mutex);
    while (status.ok() && (worker == 0 ? turn : next) < count) {
      if (const int due = turn % slots; worker == 0 && produced[due]) {
        absl::Status result = *std::exchange(produced[due], std::nullopt);
        lock.unlock();
        if (result.ok()) result = commit(turn, due);
        lock.lock();
        status = std::move(result);
        ++turn;
      } else if (next < std::min(count, turn + slots)) {
        const size_t index = next++;
        const int slot = index % slots;
        lock.unlock();
        absl::Status result = produce(index, slot);
        lock.lock();
        produced[slot] = std::move(result);
      } else {
        changed.wait(lock);
        continue;
      }
      changed.notify_all();
    }
    return absl::OkStatus();
  };
  NDWIRE_RETURN_IF_ERROR(ParallelFor(workers, workers, work));
  // The helpers may have produced all there is before the caller got a task.
  NDWIRE_RETURN_IF_ERROR(work(0, 0));
  return status;
}

absl::Status ProgressMeter::Add(uint64_t bytes, int worker) {
  if (!progress_) return absl::OkStatus();
  const uint64_t done = done_ += bytes;
  if (worker != 0 || progress_(done, total_)) return absl::OkStatus();
  return absl::CancelledError("stopped by the progress callback");
}

Scratch& LoanedScratch::operator*() {
  if (scratch_) return *scratch_;
  std::vector<Scratch>& idle = IdleScratch();
  if (idle.empty()) return scratch_.emplace();
  Scratch& scratch = scratch_.emplace(std::move(idle.back()));
  idle.pop_back();
  return scratch;
}

void LoanedScratch::GiveBack() {
  if (!scratch_) return;
  // After a failed job, its caller is given the loans of all the workers.
  constexpr size_t kMostIdle = 8;
  std::vector<Scratch>& idle = IdleScratch();
  if (idle.size() < kMostIdle) idle.push_back(*std::move(scratch_));
  scratch_.reset();
}

void ChunkRuns::Add(uint64_t count, uint64_t chunk_bytes) {
  chunk_bytes = std::max(chunk_bytes, kLeastChunkBytes);
  for (uint64_t chunk = 0; chunk < count; ++chunk) {
    if (runs_.empty() || last_run_bytes_ + chunk_bytes > kRunBytes) {
      runs_.push_back({counts_.size(), chunk, 0});
      last_run_bytes_ = 0;
    }
    ++runs_.back().count;
    last_run_bytes_ += chunk_bytes;
    largest_ = std::max(largest_, last_run_bytes_);
  }
  counts_.push_back(count);
}

}  // namespace ndwire
