#ifndef NDWIRE_SRC_IO_SOURCE_H_
#define NDWIRE_SRC_IO_SOURCE_H_

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "src/core/allocator.h"

namespace ndwire {

class FileDescriptor;
struct RandomAccess;

// Random access to bytes. Thread-safe. A read that passes the end is DataLoss;
// the caller adds name() to the errors of reads.
class Source {
 public:
  // Reads by plain system calls, never by mapping. What cannot seek, such as a
  // pipe, is first copied to a temporary file without a name.
  static absl::StatusOr<std::shared_ptr<const Source>> Open(
      const std::filesystem::path& path);
  // `bytes` must outlive the source.
  static std::shared_ptr<const Source> FromMemory(
      std::span<const std::byte> bytes, std::string name = "message");
  // The first `size` bytes of `file`, of which `committed` will never change.
  static std::shared_ptr<const Source> FromFile(
      std::shared_ptr<const FileDescriptor> file, std::string name,
      uint64_t size, uint64_t committed);
  static std::shared_ptr<const Source> FromRandomAccess(RandomAccess input);

  virtual ~Source() = default;

  // Safe to print.
  const std::string& name() const { return name_; }
  uint64_t size() const { return size_; }
  // All the bytes if they are in memory, else null.
  const std::byte* memory() const { return memory_; }

  absl::Status Read(uint64_t offset, std::span<std::byte> out) const;
  // The bytes in place if they are in memory, else in `scratch`.
  absl::StatusOr<std::span<const std::byte>> View(uint64_t offset,
                                                  uint64_t size,
                                                  Scratch& scratch) const;
  absl::Status CheckRange(uint64_t offset, uint64_t size) const;

  // A hint that these bytes will be read soon.
  virtual void Prefetch(uint64_t /*offset*/, uint64_t /*size*/) const {}

  // These bytes, of which there are some, without a copy. They outlive the
  // source unless it is in memory. If `writable`, a page is copied when it is
  // first written. FailedPrecondition if the source is no file.
  virtual absl::StatusOr<Buffer> Map(uint64_t offset, uint64_t size,
                                     bool writable) const;

  // The same file with the size that it has now; null if it is no file.
  virtual std::shared_ptr<const Source> Refreshed() const { return nullptr; }

 protected:
  Source(std::string name, uint64_t size, const std::byte* memory = nullptr)
      : name_(std::move(name)), size_(size), memory_(memory) {}

 private:
  // The range is in bounds and not empty.
  virtual absl::Status Fetch(uint64_t offset,
                             std::span<std::byte> out) const = 0;

  std::string name_;
  uint64_t size_;
  const std::byte* memory_;
};

}  // namespace ndwire

#endif  // NDWIRE_SRC_IO_SOURCE_H_
