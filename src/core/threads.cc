#include "src/core/threads.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <csignal>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "src/core/status.h"

namespace ndwire {
namespace {

constexpr int kMostThreads = 256;

// One call of ParallelFor.
struct Job {
  void Work(int worker) {
    for (size_t index = next++; index < count; index = next++) {
      absl::Status status = task(index, worker);
      if (status.ok()) continue;
      next = count;
      const std::scoped_lock lock(error_mutex);
      if (error.ok() || index < error_index) {
        error = std::move(status);
        error_index = index;
      }
    }
  }

  size_t count;
  int threads;
  absl::FunctionRef<absl::Status(size_t, int)> task;
  std::atomic<size_t> next = 0;
  // Changed under the pool's mutex.
  int joined = 1;
  std::atomic<int> helping = 0;

  std::mutex error_mutex;
  absl::Status error;
  size_t error_index = 0;
};

class Pool {
 public:
  // Never destroyed, as its threads outlive main. A forked child has none of
  // them, and perhaps a locked mutex, so it gets a new pool.
  static Pool& Get() {
    static Pool* pool = [] {
      pthread_atfork(nullptr, nullptr, [] { pool = new Pool; });
      return new Pool;
    }();
    return *pool;
  }

  // The caller works too, so the job ends even if no helper is free.
  void Run(Job& job) {
    std::unique_lock lock(mutex_);
    while (helpers_ < job.threads - 1 && StartHelper()) ++helpers_;
    open_.push_back(&job);
    has_open_ = true;
    lock.unlock();
    for (int i = 1; i < job.threads; ++i) opened_.notify_one();

    job.Work(0);

    lock.lock();
    Close(&job);
    lock.unlock();
    const auto finished = [&] { return job.helping == 0; };
    SpinBriefly(finished);
    if (finished()) return;
    lock.lock();
    left_.wait(lock, finished);
  }

 private:
  bool StartHelper() {
    // Helpers inherit this mask, which leaves signals to the program's threads.
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) {
      sigdelset(&blocked, fault);
    }
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    pthread_t thread;
    const auto help = [](void* pool) -> void* {
      static_cast<Pool*>(pool)->Help();
    };
    const bool started = pthread_create(&thread, nullptr, help, this) == 0;
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    if (started) pthread_detach(thread);
    return started;
  }

  [[noreturn]] void Help() {
    while (true) {
      SpinBriefly([&] { return has_open_.load(); });
      std::unique_lock lock(mutex_, std::defer_lock);
      SpinBriefly([&] { return lock.try_lock(); });
      if (!lock.owns_lock()) lock.lock();
      opened_.wait(lock, [&] { return !open_.empty(); });
      Job* const job = open_.front();
      const int worker = job->joined++;
      ++job->helping;
      if (job->joined == job->threads) Close(job);
      lock.unlock();

      job->Work(worker);

      lock.lock();
      Close(job);
      // The job may be gone as soon as this reaches 0.
      if (--job->helping == 0) left_.notify_all();
    }
  }

  void Close(Job* job) {
    std::erase(open_, job);
    has_open_ = !open_.empty();
  }

  std::mutex mutex_;
  std::condition_variable opened_;
  std::condition_variable left_;
  // The jobs that could use another helper.
  std::vector<Job*> open_;
  std::atomic<bool> has_open_ = false;
  int helpers_ = 0;
};

int CountCores() {
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof(allowed), &allowed) == 0) {
    return CPU_COUNT(&allowed);
  }
#endif
  return static_cast<int>(std::thread::hardware_concurrency());
}

}  // namespace

int ThreadCount(int requested) {
  static const int cores = CountCores();
  return std::clamp(requested > 0 ? requested : cores, 1, kMostThreads);
}

absl::Status ParallelFor(
    size_t count, int threads,
    absl::FunctionRef<absl::Status(size_t index, int worker)> task) {
  threads = static_cast<int>(std::min<size_t>(count, ThreadCount(threads)));
  if (threads <= 1) {
    for (size_t i = 0; i < count; ++i) NDWIRE_RETURN_IF_ERROR(task(i, 0));
    return absl::OkStatus();
  }
  Job job{.count = count, .threads = threads, .task = task};
  Pool::Get().Run(job);
  return job.error;
}

}  // namespace ndwire
