#ifndef NDWIRE_SRC_INTEROP_WINDOW_H_
#define NDWIRE_SRC_INTEROP_WINDOW_H_

#include <array>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "src/core/status.h"
#include "src/io/source.h"

namespace ndwire {

// Some bytes of a source.
struct ByteRange {
  uint64_t offset = 0;
  uint64_t size = 0;

  uint64_t end() const { return offset + size; }
};

// Serves the many small reads of a parser from a few blocks of a source, so
// that it can step over payloads without reading them. For one thread.
class Window {
 public:
  static constexpr size_t kMostBytes = 8192;

  // `source` must outlive this. Nothing outside `range` is read ahead.
  Window(const Source& source, ByteRange range)
      : source_(source), range_(range) {}
  explicit Window(const Source& source)
      : Window(source, ByteRange{0, source.size()}) {}
  // `head` is the first bytes of `source`, and must outlive this too.
  Window(const Source& source, std::string_view head) : Window(source) {
    blocks_[0].range = {0, head.size()};
    blocks_[0].data = reinterpret_cast<const std::byte*>(head.data());
  }

  const Source& source() const { return source_; }

  // Up to kMostBytes, valid until the next call.
  absl::StatusOr<std::span<const std::byte>> View(uint64_t offset,
                                                  size_t size) {
    if (const Block& block = blocks_[latest_]; block.Has(offset, size)) {
      return std::span(block.data + (offset - block.range.offset), size);
    }
    return Load(offset, size);
  }

  // Any number of bytes.
  absl::Status Read(uint64_t offset, std::span<std::byte> out);
  absl::Status Append(ByteRange range, std::string& out);

  template <std::unsigned_integral T>
  absl::StatusOr<T> Number(uint64_t offset,
                           std::endian order = std::endian::little) {
    NDWIRE_ASSIGN_OR_RETURN(const auto bytes, View(offset, sizeof(T)));
    T value = 0;
    for (size_t i = 0; i < sizeof(T); ++i) {
      const size_t place = order == std::endian::little ? i : sizeof(T) - 1 - i;
      value |= static_cast<T>(static_cast<T>(bytes[i]) << 8 * place);
    }
    return value;
  }

 private:
  struct Block {
    bool Has(uint64_t offset, size_t size) const {
      const uint64_t skipped = offset - range.offset;
      return skipped < range.size && size <= range.size - skipped;
    }

    ByteRange range;
    const std::byte* data = nullptr;
    std::unique_ptr<std::byte[]> room;
    uint64_t last_use = 0;
  };

  absl::StatusOr<std::span<const std::byte>> Load(uint64_t offset, size_t size);

  const Source& source_;
  ByteRange range_;
  // A FlatBuffer is read at several places in turn.
  std::array<Block, 6> blocks_;
  size_t latest_ = 0;
  uint64_t uses_ = 0;
};

}  // namespace ndwire

#endif  // NDWIRE_SRC_INTEROP_WINDOW_H_
