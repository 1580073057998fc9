#ifndef NDWIRE_SRC_IO_LOCKED_FILE_H_
#define NDWIRE_SRC_IO_LOCKED_FILE_H_

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "ndwire/editor.h"
#include "src/io/file_descriptor.h"
#include "src/io/ndw_archive.h"
#include "src/io/sink.h"
#include "src/io/source.h"

namespace ndwire {

// An .ndw file that nobody else edits or compacts, and the steps of an append
// to it. Destroying it takes back all that was not committed. Errors name the
// path.
class LockedFile final : public Sink {
 public:
  // With `begin`, a file that is missing or has no bytes becomes an empty one.
  static absl::StatusOr<std::unique_ptr<LockedFile>> Open(
      const std::filesystem::path& path, const WriteOptions& options,
      WhenBusy when_busy, bool begin);
  ~LockedFile() override;

  const std::string& name() const { return name_; }
  // As it was opened.
  const NdwFile& contents() const { return contents_; }
  uint64_t committed() const { return committed_; }
  // Its first `size` bytes, committed or not.
  std::shared_ptr<const Source> source(uint64_t size) const;

  // FailedPrecondition in a child after fork.
  absl::Status CheckProcess() const;
  // Aborted if the path names another file by now, or none.
  absl::Status CheckPath() const;

  // Before the first Write.
  absl::Status StartAppend();
  bool seekable() const override { return true; }
  absl::Status Write(uint64_t offset,
                     std::span<const std::byte> bytes) override;
  // Makes the first `end` bytes the file.
  absl::Status CommitAt(uint64_t end);

 private:
  LockedFile() = default;

  absl::Status OpenAndLock(const WriteOptions& options, WhenBusy when_busy,
                           bool begin);
  absl::Status Lock(const Progress& progress, WhenBusy when_busy);
  absl::Status ReadContents(bool begin);
  absl::Status WriteCommitRecord(uint64_t end);
  // The error in errno.
  absl::Status Failure(const char* verb) const;

  std::string name_;
  std::filesystem::path path_;
  bool sync_ = false;
  std::shared_ptr<FileDescriptor> file_;
  // That holds the lock, or 0.
  pid_t process_ = 0;
  NdwFile contents_;
  uint64_t committed_ = 0;
  // What there is to take back: the name, all bytes, or those not committed.
  bool created_ = false;
  bool begun_ = false;
  bool appending_ = false;
};

}  // namespace ndwire

#endif  // NDWIRE_SRC_IO_LOCKED_FILE_H_
