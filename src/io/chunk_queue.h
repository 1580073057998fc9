// Decoding chunks on other threads while the calling one reads the next.

#ifndef NDWIRE_SRC_IO_CHUNK_QUEUE_H_
#define NDWIRE_SRC_IO_CHUNK_QUEUE_H_

#include <condition_variable>
#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "src/io/pipeline.h"

namespace ndwire {

// It holds one chunk more than it has threads. All calls are from one thread.
class ChunkQueue {
 public:
  using Task = std::function<absl::Status()>;

  explicit ChunkQueue(int threads);

  // Memory for the next chunk, valid until the next call, or until the task
  // that is pushed before then has run. While all are in use, it runs tasks.
  absl::StatusOr<std::span<std::byte>> Room(size_t size);
  void Push(Task task);
  bool empty() const { return !pushed_; }

  // Calls `read` on this thread while the others run what it pushes.
  absl::Status Share(absl::FunctionRef<absl::Status()> read);
  // Runs all that waits. No task is running afterwards.
  void Drain();

  // The first error of a task. Those that follow it are not run.
  absl::Status status();

 private:
  struct Slot {
    LoanedScratch memory;
    Task task;
  };

  // `lock` is held before and after, and a task waits.
  void RunOldest(std::unique_lock<std::mutex>& lock);

  int threads_;
  std::vector<std::unique_ptr<Slot>> slots_;
  // The one that the reader fills.
  Slot* current_ = nullptr;
  bool pushed_ = false;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Slot*> idle_;
  std::vector<Slot*> waiting_;
  bool sharing_ = false;
  absl::Status status_;
};

}  // namespace ndwire

#endif  // NDWIRE_SRC_IO_CHUNK_QUEUE_H_
