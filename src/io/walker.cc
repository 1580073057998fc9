#include "src/io/walker.h"

#include <algorithm>
#include <span>

#include "absl/strings/str_format.h"
#include "src/core/status.h"
#include "src/scalar/little_endian.h"

namespace ndwire {
namespace {

constexpr uint64_t kLeastFrameBytes = kFrameHeadBytes + kChecksumBytes;

absl::Status CheckPadding(ByteSpan padding, uint64_t offset) {
  if (std::ranges::count(padding, std::byte{0}) == std::ssize(padding)) {
    return absl::OkStatus();
  }
  return absl::DataLossError(absl::StrFormat(
      "the padding at offset %d is damaged: it must be zero", offset));
}

}  // namespace

uint64_t Walker::least_left() const {
  if (part_ == Part::kFrameHead) return kLeastFrameBytes;
  if (part_ == Part::kFrame && head_.kind == FrameKind::kEnd) return size_;
  return std::max(offset_ + size_, raw_end_) - offset_ + kLeastFrameBytes;
}

absl::Status Walker::Pass(ByteSpan bytes) {
  const uint64_t offset = offset_;
  if (part_ != Part::kFrameHead) offset_ += size_;
  const uint64_t raw_chunks = descriptor_.raw_chunks();
  switch (part_) {
    case Part::kFrameHead:
      head_ = FrameHead::Load(bytes.data());
      Expect(Part::kFrame, head_.frame_size());
      return head_.CheckSizeAt(offset);
    case Part::kFrame:
      Expect(Part::kFrameHead, kFrameHeadBytes);
      return PassFrame(bytes, offset);
    case Part::kAlignment:
      NDWIRE_RETURN_IF_ERROR(Blame(CheckPadding(bytes, offset)));
      Expect(Part::kChunk, descriptor_.decoded_size(0));
      break;
    case Part::kChunkHead:
      framed_size_ = LoadLittle<uint32_t>(bytes.data());
      Expect(Part::kChunk, framed_size_);
      break;
    case Part::kChunk:
      // The checksums of raw chunks follow the last of them.
      if (chunk_ + 1 < raw_chunks) {
        Expect(Part::kChunk, descriptor_.decoded_size(++chunk_));
        break;
      }
      if (chunk_ < raw_chunks) chunk_ = 0;
      Expect(Part::kChecksum, kChecksumBytes);
      break;
    case Part::kChecksum: {
      const auto checksum = LoadLittle<uint64_t>(bytes.data());
      index_.AddChunk(
          chunk_ < raw_chunks ? descriptor_.decoded_size(chunk_) : framed_size_,
          checksum);
      digest_.Add(checksum);
      if (++chunk_ >= raw_chunks) ExpectChunk();
      break;
    }
    case Part::kPadding:
      NDWIRE_RETURN_IF_ERROR(Blame(CheckPadding(bytes, offset)));
      Expect(Part::kFrameHead, kFrameHeadBytes);
      break;
  }
  return absl::OkStatus();
}

absl::Status Walker::PassFrame(ByteSpan frame, uint64_t offset) {
  const bool digested = head_.kind == FrameKind::kEnd && !file_;
  NDWIRE_ASSIGN_OR_RETURN(
      const uint64_t checksum,
      CheckFrame(frame, offset, digested ? digest_.value() : offset));
  digest_.Add(checksum);

  SideFrames& side = index_.side_frames();
  switch (head_.kind) {
    case FrameKind::kArray:
      if (head_.compressed || head_.body_size % 8 != 0) break;
      return StartArray(frame.subspan(kFrameHeadBytes, head_.body_size));
    case FrameKind::kMetadata:
      return Note({offset, checksum}, side.metadata);
    case FrameKind::kTree:
      return Note({offset, checksum}, side.tree);
    case FrameKind::kOrigin:
      return Note({offset, checksum}, side.origin);
    case FrameKind::kIndex:
      if (!file_) break;
      return absl::OkStatus();
    case FrameKind::kEnd:
      if (head_.compressed || head_.body_size != (file_ ? 8 : 0)) break;
      ++ends_;
      return absl::OkStatus();
    default:
      if (head_.optional) return absl::OkStatus();
      return absl::UnimplementedError(absl::StrFormat(
          "the frame of kind %d at offset %d needs a newer ndwire",
          static_cast<int>(head_.kind), offset));
  }
  return Unexpected(offset);
}

absl::Status Walker::Note(const FrameRef& found, FrameRef& ref) const {
  if (ref.offset != 0 && ends_ == 0) return Unexpected(found.offset);
  ref = found;
  return absl::OkStatus();
}

absl::Status Walker::Unexpected(uint64_t offset) const {
  return absl::DataLossError(
      absl::StrFormat("the %s at offset %d is malformed or out of place",
                      FrameName(head_.kind), offset));
}

absl::Status Walker::StartArray(ByteSpan body) {
  // A copy, as the input may have any alignment.
  words_.resize(body.size() / 8);
  const auto aligned = std::as_writable_bytes(std::span(words_));
  std::ranges::copy(body, aligned.begin());
  descriptor_ = {};
  NDWIRE_RETURN_IF_ERROR(ParseDescriptor(aligned, descriptor_));
  NDWIRE_RETURN_IF_ERROR(
      InArray(index_.AddArray(offset_, aligned, descriptor_.chunks()),
              descriptor_.info.name));
  chunk_ = 0;
  if (descriptor_.raw_chunks() == 0) {
    ExpectChunk();
    return absl::OkStatus();
  }
  const uint64_t start = AlignUp(offset_, descriptor_.alignment);
  raw_end_ = start + descriptor_.grid_bytes +
             descriptor_.raw_chunks() * kChecksumBytes;
  Expect(Part::kAlignment, start - offset_);
  return absl::OkStatus();
}

void Walker::Expect(Part part, uint64_t size) {
  part_ = part;
  size_ = size;
}

// The next framed chunk, or the end of the payload.
void Walker::ExpectChunk() {
  if (chunk_ < descriptor_.chunks()) {
    Expect(Part::kChunkHead, kChunkHeadBytes);
  } else {
    Expect(Part::kPadding, AlignUp(offset_, 8) - offset_);
  }
}

}  // namespace ndwire
