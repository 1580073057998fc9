#include "src/interop/window.h"

#include <algorithm>

namespace ndwire {

absl::StatusOr<std::span<const std::byte>> Window::Load(uint64_t offset,
                                                        size_t size) {
  NDWIRE_RETURN_IF_ERROR(source_.CheckRange(offset, size));
  if (size == 0) return std::span<const std::byte>();
  auto block = std::ranges::find_if(
      blocks_, [&](const Block& held) { return held.Has(offset, size); });
  if (block == blocks_.end()) {
    block = std::ranges::min_element(blocks_, {}, &Block::last_use);
    if (source_.memory() != nullptr) {
      block->range = {0, source_.size()};
      block->data = source_.memory();
    } else {
      // Aligned, so that reading backwards does as well as reading forwards.
      constexpr size_t kBlockBytes = 2 * kMostBytes;
      const uint64_t aligned = offset - offset % kMostBytes;
      const uint64_t start = std::clamp(range_.offset, aligned, offset);
      const uint64_t end =
          std::clamp(range_.end(), offset + size,
                     std::min(aligned + kBlockBytes, source_.size()));
      if (!block->room) block->room.reset(new std::byte[kBlockBytes]);
      block->range = {};
      NDWIRE_RETURN_IF_ERROR(
          source_.Read(start, std::span(block->room.get(), end - start)));
      block->range = {start, end - start};
      block->data = block->room.get();
    }
  }
  block->last_use = ++uses_;
  latest_ = block - blocks_.begin();
  return std::span(block->data + (offset - block->range.offset), size);
}

absl::Status Window::Read(uint64_t offset, std::span<std::byte> out) {
  if (out.size() > kMostBytes) return source_.Read(offset, out);
  NDWIRE_ASSIGN_OR_RETURN(const auto bytes, View(offset, out.size()));
  std::ranges::copy(bytes, out.begin());
  return absl::OkStatus();
}

absl::Status Window::Append(ByteRange range, std::string& out) {
  NDWIRE_RETURN_IF_ERROR(source_.CheckRange(range.offset, range.size));
  out.resize(out.size() + range.size);
  return Read(range.offset,
              std::as_writable_bytes(std::span(out)).last(range.size));
}

}  // namespace ndwire
