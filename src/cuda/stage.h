// Pinned memory, with a stream for the transfers through it. Each device has a
// bounded number of these, made when first needed and shared by all calls.

#ifndef NDWIRE_SRC_CUDA_STAGE_H_
#define NDWIRE_SRC_CUDA_STAGE_H_

#include <cstddef>
#include <memory>

#include "absl/status/statusor.h"
#include "ndwire/device.h"

namespace ndwire::cuda {

inline constexpr size_t kMaxStages = 32;
// A stage holds chunks of this many decoded bytes, and the jobs for them.
inline constexpr size_t kStagePayload = size_t{2} << 20;
inline constexpr size_t kStageBytes = kStagePayload + (size_t{256} << 10);

struct Stage {
  // Waits for the stream, so that the next borrower finds the memory idle.
  struct GiveBack {
    void operator()(Stage* stage) const;
  };

  Device device;
  void* stream = nullptr;
  std::byte* pinned = nullptr;
};

using StageLoan = std::unique_ptr<Stage, Stage::GiveBack>;

// `device` is the current one. If all are lent, waits for one or returns null.
// A thread that holds a stage must not wait.
absl::StatusOr<StageLoan> BorrowStage(Device device, bool wait);

}  // namespace ndwire::cuda

#endif  // NDWIRE_SRC_CUDA_STAGE_H_
