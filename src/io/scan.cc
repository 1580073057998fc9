#include "src/io/scan.h"

#include <algorithm>
#include <cstring>

#include "absl/container/inlined_vector.h"
#include "absl/strings/str_format.h"
#include "src/core/allocator.h"
#include "src/core/status.h"
#include "src/format/descriptor.h"
#include "src/format/limits.h"
#include "src/scalar/little_endian.h"

namespace ndwire {
namespace {

// Moves forward through a source. Of a file it reads more at a time for as
// long as it skips little.
class Cursor {
 public:
  // If the source is `whole`, its end has been found where it should be.
  Cursor(const Source& source, uint64_t offset, uint64_t end, bool whole)
      : source_(source), offset_(offset), end_(end), whole_(whole) {
    if (source.memory() != nullptr) window_ = ByteSpan(source.memory(), end);
  }

  uint64_t offset() const { return offset_; }
  uint64_t left() const { return end_ - offset_; }

  // Sizes are below 2^63.
  absl::Status Need(uint64_t size) const {
    if (size <= left()) return absl::OkStatus();
    if (!whole_) return CutShort(end_, offset_ + size);
    return absl::DataLossError(
        absl::StrFormat("a size is damaged: it calls for %d bytes at offset "
                        "%d, but %d are left",
                        size, offset_, left()));
  }
  absl::Status Skip(uint64_t size) {
    NDWIRE_RETURN_IF_ERROR(Need(size));
    offset_ += size;
    return absl::OkStatus();
  }
  // These two give bytes that are valid until the next call.
  absl::StatusOr<ByteSpan> Peek(uint64_t size) {
    if (offset_ + size > start_ + window_.size()) [[unlikely]] {
      NDWIRE_RETURN_IF_ERROR(Refill(size));
    }
    return window_.subspan(offset_ - start_, size);
  }
  absl::StatusOr<ByteSpan> Take(uint64_t size) {
    absl::StatusOr<ByteSpan> bytes = Peek(size);
    if (bytes.ok()) offset_ += size;
    return bytes;
  }

 private:
  static constexpr uint64_t kLeastRead = 512;
  static constexpr uint64_t kMostRead = uint64_t{64} << 10;

  absl::Status Refill(uint64_t size) {
    NDWIRE_RETURN_IF_ERROR(Need(size));
    const bool near = offset_ < start_ + window_.size() + 4096;
    ahead_ = near ? std::min(2 * ahead_, kMostRead) : kLeastRead;
    start_ = offset_;
    NDWIRE_ASSIGN_OR_RETURN(
        window_, source_.View(start_, std::min(std::max(size, ahead_), left()),
                              scratch_));
    return absl::OkStatus();
  }

  const Source& source_;
  uint64_t offset_;
  uint64_t end_;
  bool whole_;
  uint64_t start_ = 0;
  uint64_t ahead_ = kLeastRead;
  ByteSpan window_;
  Scratch scratch_;
};

class Scanner {
 public:
  Scanner(const Source& source, const Header& header, Index& index,
          const Index* listed)
      : cursor_(source, header.size(),
                header.committed != 0 ? header.committed : source.size(),
                listed != nullptr),
        file_(header.file),
        index_(index),
        listed_(listed) {}

  absl::StatusOr<uint64_t> Run() {
    while (ends_ == 0 || (file_ && cursor_.left() > 0)) {
      NDWIRE_RETURN_IF_ERROR(ScanFrame());
    }
    if (cursor_.left() == 0) return ends_;
    return absl::DataLossError(
        absl::StrFormat("the message ends after %d bytes, but %d more follow",
                        cursor_.offset(), cursor_.left()));
  }

 private:
  // Moves past a frame, checks it, and returns its checksum.
  absl::StatusOr<uint64_t> TakeFrame(ByteSpan& frame) {
    const uint64_t offset = cursor_.offset();
    NDWIRE_ASSIGN_OR_RETURN(frame, cursor_.Peek(kFrameHeadBytes));
    const FrameHead head = FrameHead::Load(frame.data());
    NDWIRE_RETURN_IF_ERROR(cursor_.Need(head.frame_size()));
    NDWIRE_RETURN_IF_ERROR(head.CheckSizeAt(offset));
    NDWIRE_ASSIGN_OR_RETURN(frame, cursor_.Take(head.frame_size()));
    const bool digested = head.kind == FrameKind::kEnd && !file_;
    return CheckFrame(frame, offset, digested ? digest_.value() : offset);
  }

  // Names the array whose frame is at `offset`, if there is one.
  absl::Status InFrame(const absl::Status& error, uint64_t offset) const {
    for (size_t i = 0; listed_ != nullptr && i < listed_->size(); ++i) {
      const Index::Array array = (*listed_)[i];
      const FrameHead head = {FrameKind::kArray, array.descriptor.size()};
      if (offset + head.frame_size() != array.payload) continue;
      NDWIRE_ASSIGN_OR_RETURN(const std::string_view name,
                              ParseName(array.descriptor));
      return InArray(error, name);
    }
    return error;
  }

  absl::Status ScanFrame() {
    const uint64_t offset = cursor_.offset();
    ByteSpan frame;
    const absl::StatusOr<uint64_t> taken = TakeFrame(frame);
    if (!taken.ok()) return InFrame(taken.status(), offset);
    const uint64_t checksum = *taken;
    digest_.Add(checksum);

    const FrameHead head = FrameHead::Load(frame.data());
    SideFrames& side = index_.side_frames();
    switch (head.kind) {
      case FrameKind::kArray:
        if (head.compressed || head.body_size % 8 != 0) break;
        return ScanArray(frame.subspan(kFrameHeadBytes, head.body_size));
      case FrameKind::kMetadata:
        return Note(head.kind, {offset, checksum}, side.metadata);
      case FrameKind::kTree:
        return Note(head.kind, {offset, checksum}, side.tree);
      case FrameKind::kOrigin:
        return Note(head.kind, {offset, checksum}, side.origin);
      case FrameKind::kIndex:
        if (!file_) break;
        return absl::OkStatus();
      case FrameKind::kEnd:
        if (head.compressed || head.body_size != (file_ ? 8 : 0)) break;
        ++ends_;
        return absl::OkStatus();
      default:
        if (head.optional) return absl::OkStatus();
        return absl::UnimplementedError(absl::StrFormat(
            "the frame of kind %d at offset %d needs a newer ndwire",
            static_cast<int>(head.kind), offset));
    }
    return Unexpected(head.kind, offset);
  }

  static absl::Status Unexpected(FrameKind kind, uint64_t offset) {
    return absl::DataLossError(
        absl::StrFormat("the %s at offset %d is malformed or out of place",
                        FrameName(kind), offset));
  }

  absl::Status Note(FrameKind kind, const FrameRef& found,
                    FrameRef& ref) const {
    if (ref.offset != 0 && ends_ == 0) return Unexpected(kind, found.offset);
    ref = found;
    return absl::OkStatus();
  }

  absl::Status ScanArray(ByteSpan body) {
    // A copy, as the source may have any alignment.
    words_.resize(body.size() / 8);
    const auto aligned = std::as_writable_bytes(std::span(words_));
    std::ranges::copy(body, aligned.begin());
    Descriptor descriptor;
    NDWIRE_RETURN_IF_ERROR(ParseDescriptor(aligned, descriptor));
    return InArray(ScanPayload(descriptor, aligned), descriptor.info.name);
  }

  absl::Status ScanPayload(const Descriptor& descriptor, ByteSpan body) {
    NDWIRE_RETURN_IF_ERROR(
        index_.AddArray(cursor_.offset(), body, descriptor.chunks()));
    const uint64_t raw_chunks = descriptor.raw_chunks();
    if (raw_chunks > 0) {
      NDWIRE_RETURN_IF_ERROR(ScanPadding(descriptor.alignment));
      NDWIRE_RETURN_IF_ERROR(cursor_.Skip(descriptor.grid_bytes));
    }
    for (uint64_t chunk = 0; chunk < descriptor.chunks(); ++chunk) {
      NDWIRE_ASSIGN_OR_RETURN(const uint32_t size,
                              chunk < raw_chunks
                                  ? descriptor.decoded_size(chunk)
                                  : SkipFramedBytes());
      NDWIRE_ASSIGN_OR_RETURN(const ByteSpan stored,
                              cursor_.Take(kChecksumBytes));
      const auto checksum = LoadLittle<uint64_t>(stored.data());
      index_.AddChunk(size, checksum);
      digest_.Add(checksum);
    }
    return ScanPadding(8);
  }

  absl::StatusOr<size_t> SkipFramedBytes() {
    NDWIRE_ASSIGN_OR_RETURN(const ByteSpan head, cursor_.Take(kChunkHeadBytes));
    const auto size = LoadLittle<uint32_t>(head.data());
    NDWIRE_RETURN_IF_ERROR(cursor_.Skip(size));
    return size;
  }

  absl::Status ScanPadding(uint64_t alignment) {
    const uint64_t offset = cursor_.offset();
    NDWIRE_ASSIGN_OR_RETURN(const ByteSpan padding,
                            cursor_.Take(AlignUp(offset, alignment) - offset));
    if (std::ranges::count(padding, std::byte{0}) == std::ssize(padding)) {
      return absl::OkStatus();
    }
    return absl::DataLossError(absl::StrFormat(
        "the padding at offset %d is damaged: it must be zero", offset));
  }

  Cursor cursor_;
  bool file_;
  Index& index_;
  const Index* listed_;
  Digest digest_;
  uint64_t ends_ = 0;
  absl::InlinedVector<uint64_t, 32> words_;
};

}  // namespace

absl::StatusOr<uint64_t> ScanFrames(const Source& source, const Header& header,
                                    Index& index, const Index* listed) {
  return Scanner(source, header, index, listed).Run();
}

}  // namespace ndwire
