#ifndef NDWIRE_SRC_IO_ATOMIC_FILE_H_
#define NDWIRE_SRC_IO_ATOMIC_FILE_H_

#include <sys/types.h>
#include <unistd.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "src/io/file_descriptor.h"
#include "src/io/sink.h"

namespace ndwire {

// New content for a path, which Commit puts in place all at once. Until then
// the path is untouched, and destroying this leaves nothing behind.
//
// A symbolic link is followed. A new file respects the umask; a replaced one
// keeps its mode. A pipe, a device or /dev/fd/N is written directly, and is not
// seekable. Errors name the path.
class AtomicFile final : public Sink {
 public:
  // With `sync`, Commit returns once file and folder are on the disk.
  static absl::StatusOr<std::unique_ptr<AtomicFile>> Create(
      const std::filesystem::path& path, bool sync);
  ~AtomicFile() override;
  // Whether `path` is untouched until Commit, and not written directly.
  static bool Replaces(const std::filesystem::path& path);

  bool seekable() const override { return static_cast<bool>(folder_); }
  absl::Status Write(uint64_t offset,
                     std::span<const std::byte> bytes) override;
  absl::Status Commit() override;

  // The slow part of Commit, for a caller with a last check to make after it.
  absl::Status Sync();

  // A hint that the file will have at least `size` bytes.
  void Reserve(uint64_t size);

 private:
  AtomicFile() = default;

  absl::Status OpenTemporary(const std::filesystem::path& path, mode_t mode);
  void StartWriteBack(uint64_t end);
  // The error in errno.
  absl::Status Failure(const char* verb) const;

  std::string shown_path_;
  bool sync_ = false;
  pid_t process_ = getpid();
  FileDescriptor file_;
  FileDescriptor folder_;
  // Names within the folder. The temporary file may have none.
  std::string target_;
  std::string temporary_;
  std::atomic<uint64_t> written_back_ = 0;
};

}  // namespace ndwire

#endif  // NDWIRE_SRC_IO_ATOMIC_FILE_H_
