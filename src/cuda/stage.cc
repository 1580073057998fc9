#include "src/cuda/stage.h"

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <vector>

#include "src/core/status.h"
#include "src/cuda/runtime.h"

namespace ndwire::cuda {
namespace {

struct Stages {
  struct OfDevice {
    std::deque<Stage> all;
    std::vector<Stage*> idle;
  };

  std::mutex mutex;
  std::condition_variable returned;
  std::map<int, OfDevice> devices;
};

Stages& Shared() {
  static auto& stages = *new Stages;
  return stages;
}

Stage* Take(Device device, bool wait) {
  std::unique_lock lock(Shared().mutex);
  Stages::OfDevice& stages = Shared().devices[device.index];
  if (stages.idle.empty() && stages.all.size() < kMaxStages) {
    return &stages.all.emplace_back(Stage{device});
  }
  if (wait) Shared().returned.wait(lock, [&] { return !stages.idle.empty(); });
  if (stages.idle.empty()) return nullptr;
  Stage* const stage = stages.idle.back();
  stages.idle.pop_back();
  return stage;
}

}  // namespace

void Stage::GiveBack::operator()(Stage* stage) const {
  // A borrower that has not waited itself is returning an error already.
  if (stage->stream != nullptr) {
    Queue::Run(stage->device, {stage->stream}, [](Queue& queue) {
      return queue.Synchronize();
    }).IgnoreError();
  }
  const std::lock_guard lock(Shared().mutex);
  Shared().devices[stage->device.index].idle.push_back(stage);
  Shared().returned.notify_all();
}

absl::StatusOr<StageLoan> BorrowStage(Device device, bool wait) {
  StageLoan stage(Take(device, wait));
  if (stage != nullptr && stage->stream == nullptr) {
    NDWIRE_ASSIGN_OR_RETURN(stage->stream, CreateStream());
  }
  if (stage != nullptr && stage->pinned == nullptr) {
    NDWIRE_ASSIGN_OR_RETURN(stage->pinned, AllocatePinned(kStageBytes));
  }
  return stage;
}

}  // namespace ndwire::cuda
