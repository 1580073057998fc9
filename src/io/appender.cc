#include "src/io/appender.h"

#include <algorithm>
#include <utility>

#include "src/core/status.h"
#include "src/simd/copy.h"

namespace ndwire {
namespace {

constexpr size_t kBlockBytes = size_t{512} << 10;
// A smaller piece costs less to copy than a write of its own.
constexpr size_t kLargePiece = size_t{64} << 10;

}  // namespace

absl::StatusOr<std::span<std::byte>> Appender::Room(size_t size) {
  if (size > block_.size() - used_) [[unlikely]] {
    if (in_memory()) return absl::InternalError("the size bound is too low");
    NDWIRE_RETURN_IF_ERROR(Flush());
    NDWIRE_ASSIGN_OR_RETURN(block_, scratch_.Get(std::max(size, kBlockBytes)));
  }
  return block_.subspan(used_, size);
}

absl::Status Appender::Append(ByteSpan bytes, Postponed* later) {
  if (bytes.data() == block_.data() + used_) {
    used_ += bytes.size();
    return absl::OkStatus();
  }
  if (bytes.size() < kLargePiece) {
    NDWIRE_ASSIGN_OR_RETURN(const std::span room, Room(bytes.size()));
    std::ranges::copy(bytes, room.data());
    used_ += bytes.size();
    return absl::OkStatus();
  }
  const Postponed piece = {offset(), bytes};
  if (in_memory()) {
    NDWIRE_RETURN_IF_ERROR(Room(bytes.size()).status());
    used_ += bytes.size();
  } else {
    NDWIRE_RETURN_IF_ERROR(Flush());
    block_offset_ += bytes.size();
  }
  if (later == nullptr || !seekable()) return Write(piece);
  *later = piece;
  return absl::OkStatus();
}

absl::Status Appender::Pad(uint64_t alignment) {
  const size_t size = AlignUp(offset(), alignment) - offset();
  if (size == 0) return absl::OkStatus();
  NDWIRE_ASSIGN_OR_RETURN(const std::span room, Room(size));
  std::ranges::fill(room, std::byte{0});
  return Append(room);
}

absl::Status Appender::Flush() {
  if (in_memory() || used_ == 0) return absl::OkStatus();
  const Postponed piece = {block_offset_, block_.first(used_)};
  block_offset_ += std::exchange(used_, 0);
  return Write(piece);
}

absl::Status Appender::Write(const Postponed& piece) const {
  if (piece.bytes.empty()) return absl::OkStatus();
  if (!in_memory()) return sink_->Write(piece.offset, piece.bytes);
  simd::CopyBytes(piece.bytes.data(), block_.data() + piece.offset,
                  piece.bytes.size(), StoresFor(block_.size()));
  return absl::OkStatus();
}

}  // namespace ndwire
