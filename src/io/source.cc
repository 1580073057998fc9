#include "src/io/source.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <mutex>

#include "ndwire/access.h"
#include "src/core/status.h"
#include "src/format/frame.h"
#include "src/io/file_descriptor.h"
#include "src/io/read_ahead.h"

namespace ndwire {
namespace {

class MemorySource final : public Source {
 public:
  MemorySource(ByteSpan bytes, std::string name)
      : Source(std::move(name), bytes.size(), bytes.data()) {}

 private:
  absl::Status Fetch(uint64_t offset, std::span<std::byte> out) const override {
    std::memcpy(out.data(), memory() + offset, out.size());
    return absl::OkStatus();
  }
};

class InputSource final : public Source {
 public:
  explicit InputSource(RandomAccess input)
      : Source(Printable(input.name), input.size),
        read_(std::move(input.read)) {}

 private:
  absl::Status Fetch(uint64_t offset, std::span<std::byte> out) const override {
    return read_ ? read_(offset, out)
                 : absl::InvalidArgumentError("the input is empty");
  }

  decltype(RandomAccess::read) read_;
};

class FileSource final : public Source {
 public:
  FileSource(std::shared_ptr<const FileDescriptor> file, std::string name,
             uint64_t size, uint64_t committed)
      : Source(std::move(name), size),
        file_(std::move(file)),
        committed_(committed) {
#ifdef POSIX_FADV_SEQUENTIAL
    // Reads further ahead, which keeps the disk busy while chunks are decoded.
    posix_fadvise(file_->get(), 0, 0, POSIX_FADV_SEQUENTIAL);
#endif
  }

#ifdef POSIX_FADV_WILLNEED
  void Prefetch(uint64_t offset, uint64_t size) const override {
    posix_fadvise(file_->get(), static_cast<off_t>(offset),
                  static_cast<off_t>(size), POSIX_FADV_WILLNEED);
  }
#endif

  absl::StatusOr<Buffer> Map(uint64_t offset, uint64_t size,
                             bool writable) const override {
    NDWIRE_RETURN_IF_ERROR(CheckRange(offset, size));
    if (offset + size > committed_) {
      return absl::FailedPreconditionError("it has not been committed");
    }
    // To touch a page past the end would kill the process.
    if (const uint64_t now = SizeNow(); now < offset + size) {
      return CutShort(now, offset + size);
    }
    // A process has some 65,000 mappings, so those that are only read share
    // one. Nobody waits for the lock: its holder may be gone after a fork.
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (writable || !lock) return MapPages(offset, size, writable);
    std::shared_ptr<std::byte> whole = mapping_.lock();
    if (whole == nullptr) {
      NDWIRE_ASSIGN_OR_RETURN(const Buffer all, MapPages(0, committed_, false));
      mapping_ = whole = all.owner();
    }
    return Buffer({whole, whole.get() + offset}, size);
  }

  std::shared_ptr<const Source> Refreshed() const override {
    const uint64_t size = SizeNow();
    return FromFile(file_, name(), size, size);
  }

 private:
  uint64_t SizeNow() const {
    return std::max<off_t>(lseek(file_->get(), 0, SEEK_END), 0);
  }

  absl::StatusOr<Buffer> MapPages(uint64_t offset, uint64_t size,
                                  bool writable) const {
    const uint64_t skipped = offset % sysconf(_SC_PAGESIZE);
    const size_t length = skipped + size;
    void* pages = mmap(nullptr, length, PROT_READ | (writable ? PROT_WRITE : 0),
                       MAP_PRIVATE | MAP_NORESERVE, file_->get(),
                       static_cast<off_t>(offset - skipped));
    if (pages == MAP_FAILED) return SystemError(errno, "cannot map");
    return Buffer({static_cast<std::byte*>(pages) + skipped,
                   [pages, length](std::byte*) { munmap(pages, length); }},
                  size);
  }

  absl::Status Fetch(uint64_t offset, std::span<std::byte> out) const override {
    return ReadAhead::Read(number_, size(), offset, out,
                           [&](uint64_t at, std::span<std::byte> room) {
                             return ReadAt(at, room);
                           });
  }

  absl::Status ReadAt(uint64_t offset, std::span<std::byte> out) const {
    while (!out.empty()) {
      const ssize_t count = Uninterrupted([&] {
        return pread(file_->get(), out.data(),
                     std::min(out.size(), kMostPerCall),
                     static_cast<off_t>(offset));
      });
      if (count < 0) return SystemError(errno, "cannot read");
      if (count == 0) return CutShort(SizeNow(), offset + out.size());
      offset += count;
      out = out.subspan(count);
    }
    return absl::OkStatus();
  }

  static inline std::atomic<uint64_t> count_ = 0;
  const uint64_t number_ = ++count_;
  std::shared_ptr<const FileDescriptor> file_;
  uint64_t committed_;
  mutable std::mutex mutex_;
  mutable std::weak_ptr<std::byte> mapping_;
};

// Returns the size of the copy.
absl::StatusOr<uint64_t> Spool(FileDescriptor& file) {
  std::error_code error;
  std::string path = std::filesystem::temp_directory_path(error) / "ndwXXXXXX";
  if (error) return SystemError(error.value(), "no temporary folder");
  FileDescriptor copy(mkostemp(path.data(), O_CLOEXEC));
  if (!copy) return SystemError(errno, "cannot create a temporary file");
  unlink(path.c_str());

  NDWIRE_ASSIGN_OR_RETURN(const Buffer block, Buffer::Allocate(1 << 20));
  for (uint64_t size = 0;;) {
    const ssize_t count = Uninterrupted(
        [&] { return read(file.get(), block.data(), block.size()); });
    if (count < 0) return SystemError(errno, "cannot read");
    if (count == 0) {
      file = std::move(copy);
      return size;
    }
    if (!copy.Write(block.span().first(count))) {
      return SystemError(errno, "cannot write a temporary copy");
    }
    size += count;
  }
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Source>> Source::Open(
    const std::filesystem::path& path) {
  std::string name = Printable(path.native());
  if (path.native().find('\0') != std::string::npos) {
    return SystemError(EINVAL, name);
  }
  FileDescriptor file(Uninterrupted([&] {
    // Opening it again would start a file over, and fail on a socket.
    return path == "/dev/stdin" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                : open(path.c_str(), O_RDONLY | O_CLOEXEC);
  }));
  struct stat status = {};
  if (!file || fstat(file.get(), &status) != 0) return SystemError(errno, name);
  if (S_ISDIR(status.st_mode)) return SystemError(EISDIR, name);

  const off_t end =
      lseek(file.get(), 0, SEEK_CUR) == 0 ? lseek(file.get(), 0, SEEK_END) : -1;
  const absl::StatusOr<uint64_t> size = end < 0 ? Spool(file) : end;
  if (!size.ok()) return Annotate(size.status(), name);
  return FromFile(std::make_shared<FileDescriptor>(std::move(file)),
                  std::move(name), *size, *size);
}

std::shared_ptr<const Source> Source::FromFile(
    std::shared_ptr<const FileDescriptor> file, std::string name, uint64_t size,
    uint64_t committed) {
  return std::make_shared<FileSource>(std::move(file), std::move(name), size,
                                      committed);
}

std::shared_ptr<const Source> Source::FromRandomAccess(RandomAccess input) {
  return std::make_shared<InputSource>(std::move(input));
}

std::shared_ptr<const Source> Source::FromMemory(ByteSpan bytes,
                                                 std::string name) {
  return std::make_shared<MemorySource>(bytes, std::move(name));
}

absl::StatusOr<Buffer> Source::Map(uint64_t offset, uint64_t size,
                                   bool writable) const {
  NDWIRE_RETURN_IF_ERROR(CheckRange(offset, size));
  if (memory_ == nullptr || writable) {
    return absl::FailedPreconditionError("its file was not opened by path");
  }
  return Buffer(
      {std::shared_ptr<std::byte>(), const_cast<std::byte*>(memory_) + offset},
      size);
}

absl::Status Source::CheckRange(uint64_t offset, uint64_t size) const {
  if (offset <= size_ && size <= size_ - offset) return absl::OkStatus();
  const uint64_t most = std::numeric_limits<uint64_t>::max() - offset;
  return CutShort(size_, offset + std::min(size, most));
}

absl::Status Source::Read(uint64_t offset, std::span<std::byte> out) const {
  NDWIRE_RETURN_IF_ERROR(CheckRange(offset, out.size()));
  return out.empty() ? absl::OkStatus() : Fetch(offset, out);
}

absl::StatusOr<ByteSpan> Source::View(uint64_t offset, uint64_t size,
                                      Scratch& scratch) const {
  NDWIRE_RETURN_IF_ERROR(CheckRange(offset, size));
  if (memory_ != nullptr) return ByteSpan(memory_ + offset, size);
  NDWIRE_ASSIGN_OR_RETURN(const std::span<std::byte> bytes, scratch.Get(size));
  NDWIRE_RETURN_IF_ERROR(Read(offset, bytes));
  return bytes;
}

}  // namespace ndwire
