#include "src/io/pipeline.h"

#include <algorithm>
#include <chrono>
#include <thread>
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

// The wait is mostly shorter than waking from a sleep would take.
void AwaitTurn(const std::atomic<uint32_t>& turn, uint32_t mine) {
  using Clock = std::chrono::steady_clock;
  if (turn == mine) return;
  const auto end = Clock::now() + std::chrono::microseconds(200);
  for (uint32_t now = turn; now != mine; now = turn) {
    if (Clock::now() < end) {
      std::this_thread::yield();
    } else {
      turn.wait(now);
    }
  }
}

}  // namespace

int WorkerCount(int requested, size_t count, uint64_t task_bytes) {
  if (count <= 1) return 1;
  const uint64_t affordable = kWorkingBytes / std::max<uint64_t>(task_bytes, 1);
  return static_cast<int>(std::clamp<uint64_t>(
      affordable, 1, std::min<uint64_t>(ThreadCount(requested), count)));
}

absl::Status RunInOrder(size_t count, int workers, Stage produce, Stage commit,
                        Stage finish) {
  // Only as many tasks run as there are workers, so the low bits of an index
  // tell them apart; a word of this size is what the system can wait on.
  std::atomic<uint32_t> turn = 0;
  bool failed = false;  // Guarded by the turn.
  return ParallelFor(count, workers, [&](size_t index, int worker) {
    absl::Status status = produce(index, worker);
    AwaitTurn(turn, static_cast<uint32_t>(index));
    if (status.ok() && !failed) status = commit(index, worker);
    failed |= !status.ok();
    const bool committed = !failed;
    ++turn;
    turn.notify_all();
    return committed ? finish(index, worker) : status;
  });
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
