#ifndef NDWIRE_SRC_IO_FILE_DESCRIPTOR_H_
#define NDWIRE_SRC_IO_FILE_DESCRIPTOR_H_

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <optional>
#include <span>
#include <utility>

namespace ndwire {

// Some systems refuse to read or write 2 GiB at once.
inline constexpr size_t kMostPerCall = size_t{1} << 30;

// Repeats a system call for as long as a signal interrupts it.
template <typename Call>
auto Uninterrupted(Call call) {
  auto result = call();
  while (result < 0 && errno == EINTR) result = call();
  return result;
}

// Closes its descriptor. False if the call that gave it failed.
class FileDescriptor {
 public:
  explicit FileDescriptor(int fd = -1) : fd_(fd) {}
  FileDescriptor(FileDescriptor&& other) noexcept : fd_(other.release()) {}
  FileDescriptor& operator=(FileDescriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~FileDescriptor() {
    if (fd_ >= 0) close(fd_);
  }

  explicit operator bool() const { return fd_ >= 0; }
  int get() const { return fd_; }
  int release() { return std::exchange(fd_, -1); }

  // Writes all of `bytes`, at `offset` if there is one, or sets errno.
  bool Write(std::span<const std::byte> bytes,
             std::optional<off_t> offset = std::nullopt) const {
    while (!bytes.empty()) {
      const size_t size = std::min(bytes.size(), kMostPerCall);
      const ssize_t count = Uninterrupted([&] {
        return offset ? pwrite(fd_, bytes.data(), size, *offset)
                      : write(fd_, bytes.data(), size);
      });
      if (count < 0) return false;
      if (offset) *offset += count;
      bytes = bytes.subspan(count);
    }
    return true;
  }

  // Waits until it is on the disk, or sets errno.
  bool Sync() const {
    // EINVAL: what it names cannot be synced, like a pipe.
    return Uninterrupted([&] { return fsync(fd_); }) == 0 || errno == EINVAL;
  }

 private:
  int fd_;
};

}  // namespace ndwire

#endif  // NDWIRE_SRC_IO_FILE_DESCRIPTOR_H_
