#include "src/io/atomic_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <optional>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "src/core/status.h"

namespace ndwire {
namespace {

namespace fs = std::filesystem;

constexpr mode_t kNewFileMode = 0666;

// Rename would replace a link instead of its target, which need not exist.
// The caller's stat has ruled out a loop. Gives nothing for a path such as
// /dev/stdout, which stands for an open file, whatever its name is or was.
std::optional<fs::path> FollowLinks(fs::path path) {
  for (int hops = 0; hops < 64; ++hops) {
    std::error_code error;
    if (fs::equivalent(path.parent_path(), "/dev/fd", error))
      return std::nullopt;
    const fs::path target = fs::read_symlink(path, error);
    if (error) break;
    path = path.parent_path() / target;
  }
  return path;
}

std::string PathOfDescriptor(int fd) {
  return absl::StrCat("/proc/self/fd/", fd);
}

// Calls `create(name)`, a system call, with one name after another until it
// finds one that is free. Returns that name, or none with errno set.
template <typename Create>
std::string CreateWithFreeName(Create create) {
  static std::atomic<uint64_t> count = 0;
  while (true) {
    std::string name = absl::StrCat(".ndwire-", getpid(), "-", count++, ".tmp");
    if (Uninterrupted([&] { return create(name.c_str()); }) >= 0) return name;
    if (errno != EEXIST) return {};
  }
}

// The user who last named a file by its descriptor alone, as root may, and
// anyone since Linux 6.10. Others need /proc, which is slower and may be
// absent.
constexpr auto kNoUser = static_cast<uid_t>(-1);
std::atomic<uid_t> links_directly = kNoUser;

// A file without a name vanishes if the process is killed. Not every file
// system has them, and there must be a way to name it later.
FileDescriptor OpenUnnamed([[maybe_unused]] int folder,
                           [[maybe_unused]] mode_t mode) {
#ifdef O_TMPFILE
  FileDescriptor file(
      openat(folder, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, mode));
  if (file && (links_directly == geteuid() ||
               access(PathOfDescriptor(file.get()).c_str(), F_OK) == 0)) {
    return file;
  }
#endif
  return FileDescriptor();
}

// Names a file from OpenUnnamed. Returns what linkat does.
int LinkUnnamed(int file, int folder, const char* name) {
#ifdef O_TMPFILE
  if (linkat(file, "", folder, name, AT_EMPTY_PATH) == 0) {
    links_directly = geteuid();
    return 0;
  }
  if (errno == EEXIST) return -1;
  links_directly = kNoUser;
#endif
  return linkat(AT_FDCWD, PathOfDescriptor(file).c_str(), folder, name,
                AT_SYMLINK_FOLLOW);
}

}  // namespace

absl::StatusOr<std::unique_ptr<AtomicFile>> AtomicFile::Create(
    const fs::path& path, bool sync) {
  std::unique_ptr<AtomicFile> out(new AtomicFile);
  out->shown_path_ = Printable(path.native());
  out->sync_ = sync;
  if (path.native().find('\0') != std::string::npos) {
    return SystemError(EINVAL, out->shown_path_);
  }
  struct stat old = {};
  if (lstat(path.c_str(), &old) != 0 && errno == ENOENT) {
    // Nothing is there, not even a link to follow.
    NDWIRE_RETURN_IF_ERROR(out->OpenTemporary(path, kNewFileMode));
    return out;
  }
  const bool exists = stat(path.c_str(), &old) == 0;
  if (!exists && errno != ENOENT) return out->Failure("create");
  const std::optional<fs::path> target = FollowLinks(path);
  if (!target || (exists && !S_ISREG(old.st_mode))) {
    out->file_ = FileDescriptor(Uninterrupted([&] {
      // Opening it again would empty a file that >> names, and fail on a
      // socket.
      return path == "/dev/stdout"
                 ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
                 : open(path.c_str(), O_WRONLY | O_TRUNC | O_CLOEXEC);
    }));
    if (!out->file_) return out->Failure("open");
    return out;
  }
  // A replacement is private until it has the old file's owner and mode.
  NDWIRE_RETURN_IF_ERROR(
      out->OpenTemporary(*target, exists ? 0600 : kNewFileMode));
  if (exists) {
    // These fail for others' files, and where a file system has no such thing.
    const int file = out->file_.get();
    std::ignore = fchown(file, -1, old.st_gid);
    std::ignore = fchown(file, old.st_uid, -1);
    std::ignore = fchmod(file, old.st_mode & 07777);
  }
  return out;
}

bool AtomicFile::Replaces(const fs::path& path) {
  std::error_code ignored;  // Create reports the cause.
  const fs::file_status status = fs::status(path, ignored);
  return (!fs::exists(status) || fs::is_regular_file(status)) &&
         FollowLinks(path);
}

AtomicFile::~AtomicFile() {
  // A child after fork leaves its parent's work alone.
  if (temporary_.empty() || process_ != getpid()) return;
  unlinkat(folder_.get(), temporary_.c_str(), 0);
}

absl::Status AtomicFile::OpenTemporary(const fs::path& path, mode_t mode) {
  target_ = path.filename();
  if (target_.empty()) return SystemError(ENOENT, shown_path_);
  const fs::path folder = path.has_parent_path() ? path.parent_path() : ".";
  folder_ =
      FileDescriptor(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!folder_) return Failure("create");
  file_ = OpenUnnamed(folder_.get(), mode);
  if (file_) return absl::OkStatus();
  temporary_ = CreateWithFreeName([&](const char* name) {
    file_ = FileDescriptor(openat(
        folder_.get(), name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
    return file_.get();
  });
  return file_ ? absl::OkStatus() : Failure("create");
}

absl::Status AtomicFile::Write(uint64_t offset,
                               std::span<const std::byte> bytes) {
  const bool written = seekable()
                           ? file_.Write(bytes, static_cast<off_t>(offset))
                           : file_.Write(bytes);
  if (!written) return Failure("write");
  if (sync_ && seekable()) StartWriteBack(offset);
  return absl::OkStatus();
}

// Writes into blocks that exist already are about half again as fast.
void AtomicFile::Reserve([[maybe_unused]] uint64_t size) {
#ifdef FALLOC_FL_KEEP_SIZE
  constexpr uint64_t kLeastBytes = uint64_t{4} << 20;
  if (!seekable() || size < kLeastBytes) return;
  // If there is no room, a write will say so.
  std::ignore =
      fallocate(file_.get(), FALLOC_FL_KEEP_SIZE, 0, static_cast<off_t>(size));
#endif
}

// Has the disk work while the rest is coded, so that little is left for fsync.
void AtomicFile::StartWriteBack([[maybe_unused]] uint64_t end) {
#ifdef SYNC_FILE_RANGE_WRITE
  constexpr uint64_t kStep = uint64_t{4} << 20;
  end &= -kStep;
  uint64_t start = written_back_;
  if (end > start && written_back_.compare_exchange_strong(start, end)) {
    sync_file_range(file_.get(), static_cast<off_t>(start),
                    static_cast<off_t>(end - start), SYNC_FILE_RANGE_WRITE);
  }
#endif
}

absl::Status AtomicFile::Sync() {
  return !sync_ || file_.Sync() ? absl::OkStatus() : Failure("sync");
}

absl::Status AtomicFile::Commit() {
  NDWIRE_RETURN_IF_ERROR(Sync());
  const int folder = folder_.get();
  if (seekable() && temporary_.empty()) {
    const auto link = [&](const char* name) {
      return LinkUnnamed(file_.get(), folder, name);
    };
    // Linking cannot replace a file, so that takes a rename.
    if (link(target_.c_str()) != 0) {
      temporary_ = CreateWithFreeName(link);
      if (temporary_.empty()) return Failure("create");
    }
  }
  // A network file system may report a failed write only now.
  if (close(file_.release()) != 0 && errno != EINTR) return Failure("write");
  if (!temporary_.empty() &&
      renameat(folder, temporary_.c_str(), folder, target_.c_str()) != 0) {
    return Failure("replace");
  }
  temporary_.clear();
  if (sync_ && seekable() && !folder_.Sync()) return Failure("sync its folder");
  return absl::OkStatus();
}

absl::Status AtomicFile::Failure(const char* verb) const {
  const int error = errno;
  return SystemError(error, absl::StrCat(shown_path_, ": cannot ", verb));
}

}  // namespace ndwire
