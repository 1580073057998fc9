#ifndef NDWIRE_SRC_IO_READ_AHEAD_H_
#define NDWIRE_SRC_IO_READ_AHEAD_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include "absl/status/status.h"
#include "src/core/allocator.h"
#include "src/core/status.h"

namespace ndwire {

// While it lives, its thread's small reads of a file that closely follow one
// another are served from a few large ones.
class ReadAhead {
 public:
  ReadAhead() : outer_(std::exchange(current_, this)) {}
  ReadAhead(const ReadAhead&) = delete;
  ReadAhead& operator=(const ReadAhead&) = delete;
  ~ReadAhead() { current_ = outer_; }

  // Fills `out` through `fetch(offset, out)`, from a file of `size` bytes. No
  // other file ever has the number `file`.
  template <typename Fetch>
  static absl::Status Read(uint64_t file, uint64_t size, uint64_t offset,
                           std::span<std::byte> out, Fetch fetch) {
    if (current_ == nullptr) return fetch(offset, out);
    ReadAhead& self = *current_;
    const bool same = std::exchange(self.file_, file) == file;
    const uint64_t gap = offset - std::exchange(self.end_, offset + out.size());
    if (!same || offset < self.start_ ||
        self.end_ > self.start_ + self.held_.size()) {
      self.held_ = {};
      if (!same || gap > kNear || out.size() > kAhead)
        return fetch(offset, out);
      NDWIRE_ASSIGN_OR_RETURN(
          const std::span<std::byte> room,
          self.scratch_.Get(std::min(kAhead, size - offset)));
      // What lies further on may be gone, like an append that was given up.
      if (!fetch(offset, room).ok()) return fetch(offset, out);
      self.start_ = offset;
      self.held_ = room;
    }
    std::ranges::copy(self.held_.subspan(offset - self.start_, out.size()),
                      out.begin());
    return absl::OkStatus();
  }

 private:
  static constexpr uint64_t kNear = 4096;
  static constexpr uint64_t kAhead = uint64_t{64} << 10;
  static inline thread_local ReadAhead* current_ = nullptr;

  ReadAhead* outer_;
  uint64_t file_ = 0;
  // Of the last read.
  uint64_t end_ = 0;
  uint64_t start_ = 0;
  std::span<std::byte> held_;
  Scratch scratch_;
};

}  // namespace ndwire

#endif  // NDWIRE_SRC_IO_READ_AHEAD_H_
