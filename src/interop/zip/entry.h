// The bytes of one entry of a zip file, as a Source.

#ifndef NDWIRE_SRC_INTEROP_ZIP_ENTRY_H_
#define NDWIRE_SRC_INTEROP_ZIP_ENTRY_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <utility>

#include "src/io/source.h"

namespace ndwire::zip {

// A CRC covers a whole entry, but threads read parts of it in any order. The
// CRCs of the parts are joined, and the read that completes the entry compares
// the result. So reading all of an array checks it, and a slice does not.
class Entry final : public Source {
 public:
  // The `size` bytes at `offset` of `bytes`, which has them.
  Entry(std::string path, std::shared_ptr<const Source> bytes, uint64_t offset,
        uint64_t size, uint32_t crc)
      : Source(bytes->name(), size),
        path_(std::move(path)),
        bytes_(std::move(bytes)),
        offset_(offset),
        crc_(crc) {}

  // Within the zip file.
  const std::string& path() const { return path_; }

  // Reads whatever has not been read yet. DataLoss if the CRC is wrong.
  absl::Status Check() const;

  void Prefetch(uint64_t offset, uint64_t size) const override {
    bytes_->Prefetch(offset_ + offset, size);
  }

  absl::StatusOr<Buffer> Map(uint64_t offset, uint64_t size,
                             bool writable) const override;

 private:
  struct Part {
    uint64_t end;
    uint32_t crc;
  };
  using Range = std::pair<uint64_t, uint64_t>;

  absl::Status Fetch(uint64_t offset, std::span<std::byte> out) const override;

  // These need the mutex.
  // The first stretch from `start` to `end` that is in no part, perhaps empty.
  Range FirstGap(uint64_t start, uint64_t end) const;
  void AddPart(Range range, uint32_t crc) const;
  absl::Status Verdict() const;

  std::string path_;
  std::shared_ptr<const Source> bytes_;
  uint64_t offset_;
  uint32_t crc_;

  mutable std::mutex mutex_;
  // By their starts. No two touch.
  mutable std::map<uint64_t, Part> parts_;
};

}  // namespace ndwire::zip

#endif  // NDWIRE_SRC_INTEROP_ZIP_ENTRY_H_
