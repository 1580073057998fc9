// Errors, memory and threads.

#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <thread>
#include <vector>

#include "src/core/allocator.h"
#include "src/core/status.h"
#include "src/core/threads.h"
#include "tests/support/status_matchers.h"

namespace ndwire {
namespace {

TEST(StatusTest, AnnotationKeepsTheErrno) {
  const absl::Status status = Annotate(SystemError(ENOSPC, "write"), "a.ndw");
  EXPECT_EQ(status.message(), "a.ndw: write: No space left on device");
  EXPECT_EQ(ErrnoOf(status), ENOSPC);
  EXPECT_EQ(ErrnoOf(absl::ResourceExhaustedError("limit")), 0);
}

TEST(StatusTest, PrintableEscapesWhatATerminalWouldObey) {
  EXPECT_EQ(Printable("w\xc3\xa9/0"), "w\xc3\xa9/0");
  EXPECT_EQ(Printable("\x1b[2J\n\\"), R"(\x1b[2J\x0a\\)");
  EXPECT_EQ(Printable("\xc2\x9b\xff\xe2\x80"), R"(\xc2\x9b\xff\xe2\x80)");
  // NOLINTNEXTLINE(misc-misleading-bidirectional)
  EXPECT_EQ(Printable("\xe2\x80\xae"), R"(\xe2\x80\xae)");
}

TEST(StatusTest, FindsInvalidUtf8) {
  EXPECT_EQ(FindInvalidUtf8("a\xf0\x9f\x98\x80"), std::string_view::npos);
  EXPECT_EQ(FindInvalidUtf8("ab\xed\xa0\x80"), 2);  // A surrogate.
  EXPECT_EQ(FindInvalidUtf8("a\xc0\x80"), 1);       // Too long a form.
  EXPECT_EQ(FindInvalidUtf8("abc\xe2\x82"), 3);     // Cut short.
}

TEST(AllocatorTest, ReleasingABufferLeavesItsNeighbours) {
  const std::vector<size_t> sizes = {100, 20'000'001, 0, 70'001,
                                     5,   15'000'000, 7};
  for (const size_t released : {0, 1}) {
    std::vector<Buffer> buffers = *AllocateBatch(sizes);
    for (size_t i = 0; i < sizes.size(); ++i) {
      ASSERT_EQ(buffers[i].size(), sizes[i]);
      EXPECT_EQ(reinterpret_cast<uintptr_t>(buffers[i].data()) % 64, 0);
      std::ranges::fill(buffers[i], static_cast<std::byte>(i + 1));
    }
    for (size_t i = released; i < sizes.size(); i += 2) buffers[i] = {};
    for (size_t i = 1 - released; i < sizes.size(); i += 2) {
      EXPECT_EQ(std::ranges::count(buffers[i], static_cast<std::byte>(i + 1)),
                sizes[i]);
    }
  }
}

TEST(ThreadsTest, RunsEachTaskOnceFromManyCallers) {
  std::vector<std::atomic<int>> runs(40 * 25);
  const auto call = [&] {
    std::vector<std::atomic<int>> busy(4);
    EXPECT_TRUE(IsOk(ParallelFor(40, 4, [&](size_t outer, int worker) {
      EXPECT_EQ(busy.at(worker)++, 0);
      absl::Status status = ParallelFor(25, 3, [&](size_t inner, int) {
        ++runs[outer * 25 + inner];
        return absl::OkStatus();
      });
      --busy[worker];
      return status;
    })));
  };
  {
    const std::jthread first(call);
    const std::jthread second(call);
    call();
  }
  EXPECT_EQ(std::count(runs.begin(), runs.end(), 3), runs.size());
}

TEST(ThreadsTest, ReturnsTheFirstErrorAndStops) {
  for (int trial = 0; trial < 50; ++trial) {
    std::atomic<int> started = 0;
    const absl::Status status = ParallelFor(100000, 4, [&](size_t i, int) {
      ++started;
      return i < 10 ? absl::OkStatus() : absl::DataLossError(std::to_string(i));
    });
    EXPECT_EQ(status.message(), "10");
    EXPECT_LE(started, 14);
  }
}

}  // namespace
}  // namespace ndwire
