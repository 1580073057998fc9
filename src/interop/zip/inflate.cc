#include "src/interop/zip/inflate.h"

#define ZLIB_CONST
#include <libdeflate.h>
#include <zlib.h>

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "src/core/status.h"
#include "src/io/pipeline.h"

namespace ndwire::zip {
namespace {

// libdeflate is twice as fast as zlib, but takes a stream only as a whole.
constexpr uint64_t kMostWholeBytes = uint64_t{32} << 20;
constexpr uint64_t kBlockBytes = uint64_t{1} << 20;
constexpr uint64_t kRecentBytes = uint64_t{32} << 20;
// A header is read without inflating all that follows it.
constexpr uint64_t kHeadBytes = 1024;
// Each takes 40 KB.
constexpr uint64_t kMaxRestartPoints = 256;
constexpr uint64_t kLeastRestartBlocks = 8;
constexpr uint64_t kMaxDeflateRatio = 1032;

absl::Status Damaged() {
  return absl::DataLossError("its deflate stream is damaged");
}
absl::Status NoMemory() {
  return absl::ResourceExhaustedError("there is no memory to inflate it");
}

// A position in a deflate stream.
class Cursor {
 public:
  // At the start, or where `other` is.
  static absl::StatusOr<std::unique_ptr<Cursor>> Create(Cursor* other) {
    auto cursor = std::make_unique<Cursor>();
    if ((other ? inflateCopy(&cursor->state_, &other->state_)
               : inflateInit2(&cursor->state_, -MAX_WBITS)) != Z_OK) {
      cursor->state_ = {};
      return NoMemory();
    }
    cursor->consumed_ = other ? other->consumed_ : 0;
    return cursor;
  }

  Cursor() = default;
  Cursor(const Cursor&) = delete;
  Cursor& operator=(const Cursor&) = delete;
  ~Cursor() { inflateEnd(&state_); }

  absl::Status Read(const Source& file, ByteRange stream,
                    std::span<std::byte> out) {
    LoanedScratch scratch;
    const uint64_t step = std::clamp<uint64_t>(out.size() / 4, 512, 64 << 10);
    state_.next_out = reinterpret_cast<Bytef*>(out.data());
    state_.avail_out = out.size();
    while (state_.avail_out > 0) {
      NDWIRE_ASSIGN_OR_RETURN(
          const std::span<const std::byte> in,
          file.View(stream.offset + consumed_,
                    std::min(step, stream.size - consumed_), *scratch));
      state_.next_in = reinterpret_cast<const Bytef*>(in.data());
      state_.avail_in = in.size();
      const int result = inflate(&state_, Z_NO_FLUSH);
      consumed_ += in.size() - state_.avail_in;
      if (result == Z_MEM_ERROR) return NoMemory();
      if (result != Z_OK && (result != Z_STREAM_END || state_.avail_out > 0)) {
        return Damaged();
      }
    }
    return absl::OkStatus();
  }

 private:
  z_stream state_ = {};
  uint64_t consumed_ = 0;
};

class Inflated final : public Source {
 public:
  Inflated(std::shared_ptr<const Source> file, ByteRange stream, uint64_t size,
           std::shared_ptr<RecentBlocks> recent)
      : Source(file->name(), size),
        file_(std::move(file)),
        stream_(stream),
        recent_(std::move(recent)),
        whole_(std::max(size, stream.size) <= kMostWholeBytes) {}

  absl::StatusOr<Buffer> Map(uint64_t /*offset*/, uint64_t /*size*/,
                             bool /*writable*/) const override {
    return absl::FailedPreconditionError("it is deflated");
  }

 private:
  absl::Status Fetch(uint64_t offset, std::span<std::byte> out) const override {
    if (offset + out.size() <= kHeadBytes && size() > 8 * kHeadBytes) {
      std::byte room[kHeadBytes];
      NDWIRE_ASSIGN_OR_RETURN(const auto cursor, Cursor::Create(nullptr));
      NDWIRE_RETURN_IF_ERROR(
          cursor->Read(*file_, stream_, std::span(room, offset + out.size())));
      std::memcpy(out.data(), room + offset, out.size());
      return absl::OkStatus();
    }
    const uint64_t block_bytes = whole_ ? size() : kBlockBytes;
    while (!out.empty()) {
      NDWIRE_ASSIGN_OR_RETURN(const auto block, Block(offset / block_bytes));
      const uint64_t skipped = offset % block_bytes;
      const size_t count =
          std::min<uint64_t>(out.size(), block_bytes - skipped);
      std::memcpy(out.data(), block.get() + skipped, count);
      offset += count;
      out = out.subspan(count);
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::shared_ptr<std::byte>> Block(uint64_t index) const {
    const std::scoped_lock lock(mutex_);
    if (index < blocks_.size()) {
      if (auto block = blocks_[index].lock()) return block;
    }
    if (whole_) return InflateWhole();
    absl::StatusOr<std::shared_ptr<std::byte>> block = InflateUpTo(index);
    if (!block.ok()) cursor_.reset();
    return block;
  }

  std::shared_ptr<std::byte> Keep(uint64_t index, const Buffer& block) const {
    if (blocks_.size() <= index) blocks_.resize(index + 1);
    blocks_[index] = block.owner();
    recent_->Keep(block);
    return block.owner();
  }

  absl::StatusOr<std::shared_ptr<std::byte>> InflateWhole() const {
    Scratch scratch;
    NDWIRE_ASSIGN_OR_RETURN(const std::span<const std::byte> in,
                            file_->View(stream_.offset, stream_.size, scratch));
    NDWIRE_ASSIGN_OR_RETURN(const Buffer block, Buffer::Allocate(size()));
    libdeflate_decompressor* const inflater = libdeflate_alloc_decompressor();
    if (inflater == nullptr) return NoMemory();
    const libdeflate_result result = libdeflate_deflate_decompress(
        inflater, in.data(), in.size(), block.data(), block.size(), nullptr);
    libdeflate_free_decompressor(inflater);
    if (result != LIBDEFLATE_SUCCESS) return Damaged();
    return Keep(0, block);
  }

  // Goes on from the cursor, or from the restart point that is nearer.
  absl::StatusOr<std::shared_ptr<std::byte>> InflateUpTo(uint64_t index) const {
    const uint64_t spacing = std::max(
        kLeastRestartBlocks, size() / kBlockBytes / kMaxRestartPoints + 1);
    const uint64_t point = std::min<uint64_t>(index / spacing, points_.size());
    if (!cursor_ || next_ > index || next_ < point * spacing) {
      NDWIRE_ASSIGN_OR_RETURN(
          cursor_,
          Cursor::Create(point == 0 ? nullptr : points_[point - 1].get()));
      next_ = point * spacing;
    }
    while (true) {
      NDWIRE_ASSIGN_OR_RETURN(const Buffer block,
                              Buffer::Allocate(std::min(
                                  kBlockBytes, size() - next_ * kBlockBytes)));
      NDWIRE_RETURN_IF_ERROR(cursor_->Read(*file_, stream_, block.span()));
      std::shared_ptr<std::byte> kept = Keep(next_++, block);
      if (next_ == (points_.size() + 1) * spacing) {
        NDWIRE_ASSIGN_OR_RETURN(auto copy, Cursor::Create(cursor_.get()));
        points_.push_back(std::move(copy));
      }
      if (next_ > index) return kept;
    }
  }

  std::shared_ptr<const Source> file_;
  ByteRange stream_;
  std::shared_ptr<RecentBlocks> recent_;
  // Whether it is one block.
  bool whole_;

  mutable std::mutex mutex_;
  mutable std::vector<std::weak_ptr<std::byte>> blocks_;
  // Before the block `next_`.
  mutable std::unique_ptr<Cursor> cursor_;
  mutable uint64_t next_ = 0;
  // Evenly spaced, without the one at the start.
  mutable std::vector<std::unique_ptr<Cursor>> points_;
};

}  // namespace

void RecentBlocks::Keep(Buffer block) {
  const std::scoped_lock lock(mutex_);
  bytes_ += block.size();
  blocks_.push_back(std::move(block));
  // Two, since one thread may start an entry while others finish the last.
  while (bytes_ > kRecentBytes && blocks_.size() > 2) {
    bytes_ -= blocks_.front().size();
    blocks_.pop_front();
  }
}

absl::StatusOr<std::shared_ptr<const Source>> Inflate(
    std::shared_ptr<const Source> file, ByteRange stream, uint64_t size,
    std::shared_ptr<RecentBlocks> recent) {
  if (size / kMaxDeflateRatio > stream.size) {
    return absl::DataLossError(absl::StrFormat(
        "%d deflated bytes cannot stand for %d", stream.size, size));
  }
  return std::make_shared<Inflated>(std::move(file), stream, size,
                                    std::move(recent));
}

}  // namespace ndwire::zip
