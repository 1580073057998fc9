#include "src/io/verify.h"

#include <algorithm>
#include <limits>
#include <memory>
#include <mutex>
#include <utility>

#include "src/core/status.h"
#include "src/core/threads.h"
#include "src/format/limits.h"
#include "src/io/ndw_archive.h"
#include "src/io/ndw_array.h"
#include "src/io/pipeline.h"
#include "src/io/read_arrays.h"
#include "src/io/read_boxes.h"
#include "src/io/read_text.h"

namespace ndwire {
namespace {

// The checks of one array, in steps that may run at once.
class ArrayCheck {
 public:
  explicit ArrayCheck(absl::StatusOr<std::unique_ptr<StoredArray>> array) {
    if (!array.ok()) {
      error_ = array.status();
    } else if (!(*array)->info().tied_to) {
      array_ = *std::move(array);
      grid_ = GridOf(array_->info());
      if (!array_->info().readable.ok()) {
        too_new_ = dynamic_cast<const NdwArray*>(array_.get());
      }
    }
  }

  uint64_t held_bytes() const { return array_ ? array_->held_bytes() : 0; }

  uint64_t steps() const {
    if (array_ == nullptr) return 0;
    if (too_new_ != nullptr) return too_new_->descriptor().chunks();
    if (!array_->info().readable.ok()) return 0;
    return IsText(dtype()) ? 1 : grid_.size();
  }

  // The decoded bytes that a step stands for. The first has the most.
  uint64_t bytes(uint64_t step) const {
    if (too_new_ != nullptr || IsText(dtype())) {
      return step == 0 ? array_->info().decoded_bytes : 0;
    }
    return grid_.elements(step) * DTypeSize(dtype());
  }

  absl::Status Run(uint64_t step) const {
    if (too_new_ == nullptr && IsText(dtype())) return VerifyText(*array_);
    LoanedScratch scratch;
    NDWIRE_ASSIGN_OR_RETURN(
        const std::span<std::byte> out,
        scratch->Get(too_new_ ? too_new_->entry().chunk_sizes[step]
                              : bytes(step)));
    return too_new_ ? too_new_->ReadStored(step, out)
                    : array_->ReadChunk(step, out, Stores::kCached);
  }

  // Keeps the error of the earliest step, whichever thread was first.
  void Fail(uint64_t step, const absl::Status& error) {
    if (step > failed_step_) return;
    failed_step_ = step;
    error_ = InArray(error, array_->info().name);
  }

  absl::Status result() const {
    if (!error_.ok() || array_ == nullptr) return error_;
    return InArray(array_->info().readable, array_->info().name);
  }

 private:
  DType dtype() const { return array_->info().dtype.value_or(DType()); }

  std::unique_ptr<StoredArray> array_;
  // Set if only the checksums can be checked.
  const NdwArray* too_new_ = nullptr;
  ChunkGrid grid_;
  absl::Status error_;
  uint64_t failed_step_ = std::numeric_limits<uint64_t>::max();
};

// Fails only if it is cancelled.
absl::Status RunChecks(std::vector<ArrayCheck>& checks, int threads,
                       ProgressMeter& meter) {
  ChunkRuns runs;
  for (const ArrayCheck& check : checks) {
    const uint64_t steps = check.steps();
    runs.Add(steps,
             steps == 0 ? 0 : std::min(check.bytes(0), kMaxDecodedChunkBytes));
  }
  std::mutex mutex;
  const int workers = WorkerCount(threads, runs.size(), 2 * runs.largest());
  return ParallelFor(runs.size(), workers, [&](size_t run, int worker) {
    uint64_t done = 0;
    NDWIRE_RETURN_IF_ERROR(runs.ForEach(run, [&](size_t array, uint64_t step) {
      if (const absl::Status status = checks[array].Run(step); !status.ok()) {
        const std::scoped_lock lock(mutex);
        checks[array].Fail(step, status);
      }
      done += checks[array].bytes(step);
      return absl::OkStatus();
    }));
    return meter.Add(done, worker);
  });
}

absl::Status CheckTree(const Archive& archive) {
  NDWIRE_ASSIGN_OR_RETURN(std::optional<Tree> skeleton, archive.Skeleton());
  if (!skeleton) return absl::OkStatus();
  return ForEachLeaf(archive, *skeleton, [](Tensor&, size_t) {});
}

uint64_t ProgressTotal(const Archive& archive, const Progress& progress) {
  uint64_t total = 0;
  for (size_t i = 0; progress && i < archive.size(); ++i) {
    const auto array = archive.Array(i);
    if (array.ok() && !(*array)->info().tied_to) {
      total += (*array)->info().decoded_bytes;
    }
  }
  return total;
}

}  // namespace

std::vector<absl::Status> VerifyArchive(const Archive& archive,
                                        const ReadOptions& options) {
  std::vector<absl::Status> errors;
  const auto note = [&](const absl::Status& status) {
    if (!status.ok() && std::ranges::find(errors, status) == errors.end()) {
      errors.push_back(status);
    }
  };
  ProgressMeter meter(options.progress,
                      ProgressTotal(archive, options.progress));
  for (size_t next = 0; next < archive.size();) {
    std::vector<ArrayCheck> checks;
    uint64_t held = 0;
    while (next < archive.size() && checks.size() < kArraysAtOnce &&
           held < kHeldBytesAtOnce) {
      held += checks.emplace_back(archive.Array(next++)).held_bytes();
    }
    const absl::Status status = RunChecks(checks, options.threads, meter);
    for (const ArrayCheck& check : checks) {
      if (!check.result().ok()) errors.push_back(check.result());
    }
    note(status);
    if (!status.ok()) return errors;
  }
  // One damaged frame can fail more than one of these in the same words.
  note(archive.CheckStructure());
  note(CheckUnlistedChunks(archive));
  note(CheckTree(archive));
  note(archive.origins().status());
  note(meter.Add(0, 0));
  return errors;
}

}  // namespace ndwire
