#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <thread>

#include "tests/io/support.h"

namespace ndwire {
namespace {

namespace fs = std::filesystem;

class FilesTest : public testing::Test {
 protected:
  void SetUp() override { ASSERT_TRUE(IsOk(Save(path_, old_))); }

  void ExpectOnlyTheOldFile() {
    EXPECT_TRUE(Same(Must(OpenPath(path_)).ReadAll(), old_));
    EXPECT_EQ(folder_.CountEntries(), 1);
  }

  const TemporaryFolder folder_;
  const fs::path path_ = folder_ / "model.ndw";
  const Tree old_ = Checkpoint();
  const Tensor large_ = RandomTensor(DType::kUint8, {3 << 20});
};

TEST_F(FilesTest, RefusedCancelledAndAbandonedSavesLeaveTheOldFile) {
  EXPECT_TRUE(HasStatus(Save(path_, large_, {"gzip"}), Code::kInvalidArgument,
                        "model.ndw"));
  EXPECT_TRUE(
      HasStatus(Save(path_, large_,
                     {.progress = [](uint64_t, uint64_t) { return false; }}),
                Code::kCancelled));
  EXPECT_TRUE(IsOk(Must(Writer::Create(path_)).Add("a", large_)));
  ExpectOnlyTheOldFile();
}

TEST_F(FilesTest, AFailedWriteLeavesTheOldFile) {
  rlimit before = {};
  getrlimit(RLIMIT_FSIZE, &before);
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  for (const rlim_t size : {10, 1500000, (3 << 20) + 200}) {
    for (const int threads : {1, 3}) {
      const rlimit limit = {size, before.rlim_max};
      setrlimit(RLIMIT_FSIZE, &limit);
      const absl::Status status =
          Save(path_, large_, {.codec = "raw", .threads = threads});
      setrlimit(RLIMIT_FSIZE, &before);
      EXPECT_EQ(ErrnoOf(status), EFBIG);
      EXPECT_TRUE(HasStatus(status, status.code(), "model.ndw: cannot write"));
      ExpectOnlyTheOldFile();
    }
  }
  std::signal(SIGXFSZ, handler);
}

TEST_F(FilesTest, AKillLeavesTheOldFile) {
  const Progress kill = [](uint64_t done, uint64_t) {
    return done < 2 << 20 || std::raise(SIGKILL) != 0;
  };
  const pid_t child = fork();
  if (child == 0)
    _exit(Save(path_, large_, {.threads = 1, .progress = kill}).ok());
  int status = 0;
  waitpid(child, &status, 0);
  EXPECT_TRUE(WIFSIGNALED(status));
  EXPECT_TRUE(Same(Must(OpenPath(path_)).ReadAll(), old_));
#ifdef O_TMPFILE
  const int unnamed =
      open(path_.parent_path().c_str(), O_TMPFILE | O_WRONLY, 0600);
  if (unnamed < 0) GTEST_SKIP() << "this file system has no unnamed files";
  close(unnamed);
  EXPECT_EQ(folder_.CountEntries(), 1);
#endif
}

TEST_F(FilesTest, ReadersKeepTheOldDataEvenWhenTheyAreTheSource) {
  const Reader reader = Must(OpenPath(path_));
  Writer writer = Must(Writer::Create(path_, {"zstd"}));
  ASSERT_TRUE(IsOk(writer.AddAll(reader)));
  ASSERT_TRUE(IsOk(writer.Finish()));
  ExpectOnlyTheOldFile();
  ASSERT_TRUE(IsOk(Save(path_, large_)));
  EXPECT_TRUE(Same(reader.ReadAll(), old_));
}

TEST_F(FilesTest, RespectsTheUmaskKeepsTheModeAndFollowsLinks) {
  fs::create_symlink("new.ndw", folder_ / "link");
  const mode_t before = umask(027);
  ASSERT_TRUE(IsOk(Save(folder_ / "link", old_)));
  EXPECT_EQ(fs::status(folder_ / "new.ndw").permissions(), fs::perms{0640});
  fs::permissions(folder_ / "new.ndw", fs::perms{0664});
  ASSERT_TRUE(IsOk(Save(folder_ / "link", 1.5)));
  umask(before);
  EXPECT_EQ(fs::status(folder_ / "new.ndw").permissions(), fs::perms{0664});
  EXPECT_TRUE(fs::is_symlink(folder_ / "link"));
  EXPECT_TRUE(Same(Must(OpenPath(folder_ / "new.ndw")).ReadAll(), 1.5));
}

TEST_F(FilesTest, WritesAndReadsThroughAPipe) {
  const fs::path pipe = folder_ / "pipe";
  ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
  std::thread writer([&] { EXPECT_TRUE(IsOk(Save(pipe, large_))); });
  const absl::StatusOr<Reader> reader = OpenPath(pipe);
  writer.join();
  EXPECT_TRUE(Same(Must(reader).ReadAll(), large_));
  EXPECT_TRUE(fs::is_fifo(pipe));
}

TEST_F(FilesTest, SystemErrorsKeepTheirErrno) {
  EXPECT_EQ(ErrnoOf(Save(folder_ / "no/a.ndw", old_)), ENOENT);
  EXPECT_EQ(ErrnoOf(Save(folder_ / "", old_)), EISDIR);
  EXPECT_EQ(ErrnoOf(OpenPath(folder_ / "").status()), EISDIR);
  EXPECT_TRUE(HasStatus(OpenPath(folder_ / "no"), Code::kNotFound, "/no: "));
  EXPECT_EQ(ErrnoOf(Save(path_.native() + '\0' + "x", large_)), EINVAL);
  ExpectOnlyTheOldFile();
}

}  // namespace
}  // namespace ndwire
