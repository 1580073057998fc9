#ifndef NDWIRE_SRC_IO_APPENDER_H_
#define NDWIRE_SRC_IO_APPENDER_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/status/statusor.h"
#include "src/core/allocator.h"
#include "src/format/frame.h"

#include "src/io/sink.h"

namespace ndwire {

// Puts bytes one after another into memory, or into a sink, for which it joins
// small pieces. Only Write is thread-safe.
class Appender {
 public:
  // Bytes that have their place, but are still to be written.
  struct Postponed {
    uint64_t offset = 0;
    ByteSpan bytes;
  };

  explicit Appender(Sink& sink, uint64_t offset = 0)
      : sink_(&sink), block_offset_(offset) {}
  // `memory` must have room for all that is appended.
  explicit Appender(std::span<std::byte> memory) : block_(memory) {}

  uint64_t offset() const { return block_offset_ + used_; }
  bool seekable() const { return sink_ == nullptr || sink_->seekable(); }
  bool in_memory() const { return sink_ == nullptr; }

  // Where the next `size` bytes can be made in place; Append then costs
  // nothing. Valid until the next call.
  absl::StatusOr<std::span<std::byte>> Room(size_t size);

  // With `later`, a large piece may be left there, for the caller to Write.
  absl::Status Append(ByteSpan bytes, Postponed* later = nullptr);
  // Appends zeros up to a multiple of `alignment`.
  absl::Status Pad(uint64_t alignment);
  absl::Status Flush();

  // Needs seekable(). Over bytes that were appended, it needs Flush first.
  absl::Status Write(const Postponed& piece) const;

 private:
  // Null for memory, which is then the one block.
  Sink* sink_ = nullptr;
  Scratch scratch_;
  std::span<std::byte> block_;
  uint64_t block_offset_ = 0;
  size_t used_ = 0;
};

}  // namespace ndwire

#endif  // NDWIRE_SRC_IO_APPENDER_H_
