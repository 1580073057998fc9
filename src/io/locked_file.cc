#include "src/io/locked_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <system_error>
#include <thread>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "src/core/status.h"
#include "src/io/container_writer.h"

namespace ndwire {

namespace fs = std::filesystem;

absl::StatusOr<std::unique_ptr<LockedFile>> LockedFile::Open(
    const fs::path& path, const WriteOptions& options, WhenBusy when_busy,
    bool begin) {
  std::unique_ptr<LockedFile> file(new LockedFile);
  file->name_ = Printable(path.native());
  file->sync_ = options.sync;
  if (path.native().find('\0') != std::string::npos) {
    return SystemError(EINVAL, file->name_);
  }
  // The working folder may change before the commit.
  std::error_code error;
  file->path_ = fs::absolute(path, error);
  if (error) return SystemError(error.value(), file->name_);
  NDWIRE_RETURN_IF_ERROR(file->OpenAndLock(options, when_busy, begin));
  NDWIRE_RETURN_IF_ERROR(file->ReadContents(begin));
  return file;
}

LockedFile::~LockedFile() {
  // A child after fork shares the parent's lock, and must leave it alone.
  if (process_ != getpid()) return;
  if (begun_ || appending_) {
    std::ignore =
        ftruncate(file_->get(), begun_ ? 0 : static_cast<off_t>(committed_));
  }
  if (begun_ && created_ && CheckPath().ok()) {
    std::error_code ignored;
    fs::remove(fs::canonical(path_, ignored), ignored);
  }
  // Readers and mappings may keep the file open for longer.
  flock(file_->get(), LOCK_UN);
}

absl::Status LockedFile::OpenAndLock(const WriteOptions& options,
                                     WhenBusy when_busy, bool begin) {
  const auto open_with = [&](int flags) {
    file_ = std::make_shared<FileDescriptor>(Uninterrupted(
        [&] { return open(path_.c_str(), O_RDWR | O_CLOEXEC | flags, 0666); }));
    return static_cast<bool>(*file_);
  };
  // Whoever held the lock may have put another file in the place of this one.
  do {
    process_ = 0;
    created_ = !open_with(0) && errno == ENOENT && begin && open_with(O_CREAT);
    struct stat status = {};
    if (!*file_ || fstat(file_->get(), &status) != 0) {
      return SystemError(errno, name_);
    }
    if (!S_ISREG(status.st_mode)) {
      return absl::InvalidArgumentError(
          name_ + ": only a regular file can be changed in place");
    }
    NDWIRE_RETURN_IF_ERROR(Lock(options.progress, when_busy));
  } while (absl::IsAborted(CheckPath()));
  return absl::OkStatus();
}

absl::Status LockedFile::Lock(const Progress& progress, WhenBusy when_busy) {
  using std::chrono::microseconds;
  // Polling, so that the wait can be cancelled.
  for (microseconds pause(100); flock(file_->get(), LOCK_EX | LOCK_NB) != 0;
       pause = std::min(2 * pause, microseconds(10000))) {
    if (errno != EWOULDBLOCK && errno != EINTR) return Failure("lock");
    if (when_busy == WhenBusy::kRefuse) {
      return SystemError(EWOULDBLOCK,
                         name_ + ": another writer is changing it");
    }
    if (progress && !progress(0, 1)) {
      return absl::CancelledError(name_ + ": cancelled");
    }
    std::this_thread::sleep_for(pause);
  }
  process_ = getpid();
  return absl::OkStatus();
}

absl::Status LockedFile::ReadContents(bool begin) {
  const off_t size = lseek(file_->get(), 0, SEEK_END);
  if (size < 0) return Failure("read");
  committed_ = size;
  if (size == 0 && begin) {
    begun_ = true;
    Appender out(*this);
    ContainerWriter container(out, /*file=*/true);
    NDWIRE_RETURN_IF_ERROR(container.Start());
    NDWIRE_RETURN_IF_ERROR(container.Finish({}));
    committed_ = out.offset();
  }
  std::array<std::byte, kMagic.size()> magic = {};
  const std::shared_ptr<const Source> all = source(committed_);
  if (all->Read(0, magic).ok() && !LooksLikeNdw(magic)) {
    return absl::InvalidArgumentError(
        name_ + ": only an ndw file can be changed in place; convert it first");
  }
  NDWIRE_ASSIGN_OR_RETURN(contents_, OpenNdwFile(all));
  const Header& header = contents_.header;
  if (!header.file) {
    return absl::InvalidArgumentError(
        name_ + ": it is a message, which has no index; convert it first");
  }
  if (header.committed != 0) committed_ = header.committed;
  // What else follows is an append that failed, and is written over.
  if (all->Read(committed_, magic).ok() && LooksLikeNdw(magic)) {
    return absl::InvalidArgumentError(
        name_ + ": it holds several files in a row; convert it first");
  }
  return absl::OkStatus();
}

std::shared_ptr<const Source> LockedFile::source(uint64_t size) const {
  return Source::FromFile(file_, name_, size, committed_);
}

absl::Status LockedFile::CheckProcess() const {
  if (process_ == getpid()) return absl::OkStatus();
  return absl::FailedPreconditionError(
      name_ + ": the edit belongs to the process that began it");
}

absl::Status LockedFile::CheckPath() const {
  struct stat held = {};
  struct stat named = {};
  if (fstat(file_->get(), &held) != 0) return Failure("read");
  const bool exists = stat(path_.c_str(), &named) == 0;
  if (!exists && errno != ENOENT) return Failure("open");
  if (exists && named.st_dev == held.st_dev && named.st_ino == held.st_ino) {
    return absl::OkStatus();
  }
  return absl::AbortedError(
      name_ + ": it was replaced or removed meanwhile, so nothing was changed");
}

absl::Status LockedFile::StartAppend() {
  if (appending_) return absl::OkStatus();
  // Without a length in its header, a file ends where its bytes do.
  if (contents_.header.committed == 0) {
    NDWIRE_RETURN_IF_ERROR(WriteCommitRecord(committed_));
  }
  appending_ = true;
  return absl::OkStatus();
}

absl::Status LockedFile::Write(uint64_t offset,
                               std::span<const std::byte> bytes) {
  return file_->Write(bytes, static_cast<off_t>(offset)) ? absl::OkStatus()
                                                         : Failure("write");
}

absl::Status LockedFile::WriteCommitRecord(uint64_t end) {
  NDWIRE_RETURN_IF_ERROR(Write(0, Header{true, end}.bytes()));
  return !sync_ || file_->Sync() ? absl::OkStatus() : Failure("sync");
}

absl::Status LockedFile::CommitAt(uint64_t end) {
  if (!begun_ && !appending_) return absl::OkStatus();
  // An earlier edit that failed may have reached further.
  if (ftruncate(file_->get(), static_cast<off_t>(end)) != 0) {
    return Failure("write");
  }
  if (sync_ && !file_->Sync()) return Failure("sync");
  NDWIRE_RETURN_IF_ERROR(CheckPath());
  // From here on a reader may have seen the new bytes, so they stay.
  begun_ = appending_ = false;
  NDWIRE_RETURN_IF_ERROR(WriteCommitRecord(end));
  if (!sync_ || !created_) return absl::OkStatus();
  std::error_code ignored;  // The empty path then fails to open.
  const FileDescriptor folder(
      open(fs::canonical(path_, ignored).parent_path().c_str(),
           O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  return folder && folder.Sync() ? absl::OkStatus()
                                 : Failure("sync its folder");
}

absl::Status LockedFile::Failure(const char* verb) const {
  const int error = errno;
  return SystemError(error, absl::StrCat(name_, ": cannot ", verb));
}

}  // namespace ndwire
