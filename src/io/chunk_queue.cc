#include "src/io/chunk_queue.h"

#include <algorithm>
#include <utility>

#include "src/core/threads.h"

namespace ndwire {
namespace {

// More would outrun the one thread that reads, and hold a chunk each.
constexpr int kMostThreads = 8;

}  // namespace

ChunkQueue::ChunkQueue(int threads)
    : threads_(std::min(ThreadCount(threads), kMostThreads)) {}

absl::StatusOr<std::span<std::byte>> ChunkQueue::Room(size_t size) {
  std::unique_lock lock(mutex_);
  while (current_ == nullptr) {
    if (!idle_.empty()) {
      current_ = idle_.back();
      idle_.pop_back();
    } else if (std::ssize(slots_) <= threads_) {
      current_ = slots_.emplace_back(std::make_unique<Slot>()).get();
    } else {
      // With more slots than threads, one is not running.
      RunOldest(lock);
    }
  }
  lock.unlock();
  return current_->memory->Get(size);
}

void ChunkQueue::Push(Task task) {
  current_->task = std::move(task);
  pushed_ = true;
  std::unique_lock lock(mutex_);
  waiting_.push_back(std::exchange(current_, nullptr));
  if (threads_ == 1) return RunOldest(lock);
  lock.unlock();
  changed_.notify_one();
}

absl::Status ChunkQueue::Share(absl::FunctionRef<absl::Status()> read) {
  sharing_ = true;
  absl::Status status;
  // Each helper stays in its task until `read` ends, so one is the caller's.
  ParallelFor(threads_, threads_, [&](size_t, int worker) {
    std::unique_lock lock(mutex_);
    if (worker == 0 && sharing_) {
      lock.unlock();
      status = read();
      lock.lock();
      sharing_ = false;
      changed_.notify_all();
    }
    while (true) {
      changed_.wait(lock, [&] { return !sharing_ || !waiting_.empty(); });
      if (waiting_.empty()) return absl::OkStatus();
      RunOldest(lock);
    }
  }).IgnoreError();
  return status;
}

void ChunkQueue::Drain() {
  std::unique_lock lock(mutex_);
  while (!waiting_.empty()) RunOldest(lock);
  pushed_ = false;
}

absl::Status ChunkQueue::status() {
  const std::scoped_lock lock(mutex_);
  return status_;
}

void ChunkQueue::RunOldest(std::unique_lock<std::mutex>& lock) {
  Slot* const slot = waiting_.front();
  waiting_.erase(waiting_.begin());
  if (status_.ok()) {
    lock.unlock();
    const absl::Status status = slot->task();
    lock.lock();
    status_.Update(status);
  }
  idle_.push_back(slot);
}

}  // namespace ndwire
