#include "src/io/pipeline.h"

#include <gtest/gtest.h>

#include <atomic>
#include <thread>
#include <vector>

namespace ndwire {
namespace {

constexpr size_t kTasks = 300;
enum class Fault { kNone, kProduce, kCommit, kFinish };

void CheckRun(int workers, Fault fault, size_t faulty) {
  const auto end = [&](Fault stage, size_t index) {
    return stage == fault && index == faulty ? absl::DataLossError("fault")
                                             : absl::OkStatus();
  };
  // Plain values: only the pipeline's own ordering keeps them from racing.
  std::vector<size_t> held(workers * kSlotsPerWorker);
  std::vector<std::thread::id> makers(kTasks);
  size_t committed = 0;
  std::atomic<size_t> finished = 0;
  const absl::Status status = RunInOrder(
      kTasks, workers,
      [&](size_t index, int slot) {
        held.at(slot) = index;
        makers[index] = std::this_thread::get_id();
        if (index % 7 == 0) std::this_thread::yield();
        return end(Fault::kProduce, index);
      },
      [&](size_t index, int slot) {
        EXPECT_EQ(index, committed++);
        EXPECT_EQ(held[slot], index);
        return end(Fault::kCommit, index);
      },
      [&](size_t index, int slot) {
        EXPECT_EQ(held[slot], index);
        EXPECT_EQ(makers[index], std::this_thread::get_id());
        ++finished;
        return end(Fault::kFinish, index);
      });
  EXPECT_EQ(status.ok(), fault == Fault::kNone);
  if (fault == Fault::kFinish) return;
  EXPECT_EQ(finished, fault == Fault::kNone ? kTasks : faulty);
  EXPECT_EQ(committed, finished + (fault == Fault::kCommit ? 1 : 0));
}

TEST(PipelineTest, CommitsInOrderAndNothingAfterAFault) {
  for (const int workers : {1, 2, 3, 8}) {
    for (const Fault fault :
         {Fault::kNone, Fault::kProduce, Fault::kCommit, Fault::kFinish}) {
      for (const size_t faulty :
           {size_t{0}, size_t{1}, size_t{57}, kTasks - 1}) {
        SCOPED_TRACE(testing::Message()
                     << workers << " workers, stage " << static_cast<int>(fault)
                     << ", task " << faulty);
        CheckRun(workers, fault, faulty);
      }
    }
  }
}

}  // namespace
}  // namespace ndwire
