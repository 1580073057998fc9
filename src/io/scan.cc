#include "src/io/scan.h"

#include <algorithm>
#include <string_view>

#include "absl/strings/str_format.h"
#include "src/core/allocator.h"
#include "src/core/status.h"
#include "src/format/descriptor.h"
#include "src/io/walker.h"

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

// Names the array whose frame is at `offset`, if `listed` has one.
absl::Status InFrame(const absl::Status& error, uint64_t offset,
                     const Index* listed) {
  for (size_t i = 0; listed != nullptr && i < listed->size(); ++i) {
    const Index::Array array = (*listed)[i];
    const FrameHead head = {FrameKind::kArray, array.descriptor.size()};
    if (offset + head.frame_size() != array.payload) continue;
    NDWIRE_ASSIGN_OR_RETURN(const std::string_view name,
                            ParseName(array.descriptor));
    return InArray(error, name);
  }
  return error;
}

absl::Status PassPart(Cursor& cursor, Walker& walker) {
  using enum Walker::Part;
  const Walker::Part part = walker.part();
  if (part == kChunk) {
    NDWIRE_RETURN_IF_ERROR(walker.Blame(cursor.Skip(walker.size())));
    return walker.Pass({});
  }
  const absl::StatusOr<ByteSpan> bytes = part == kFrameHead
                                             ? cursor.Peek(walker.size())
                                             : cursor.Take(walker.size());
  if (!bytes.ok()) return walker.Blame(bytes.status());
  NDWIRE_RETURN_IF_ERROR(walker.Pass(*bytes));
  if (part != kAlignment) return absl::OkStatus();
  // So that the error for a cut gives the size of all the elements.
  return walker.Blame(cursor.Need(walker.descriptor().grid_bytes));
}

absl::Status PassFrame(Cursor& cursor, Walker& walker, const Index* listed) {
  const uint64_t offset = cursor.offset();
  absl::Status status = PassPart(cursor, walker);
  if (status.ok()) status = PassPart(cursor, walker);
  if (!status.ok()) return InFrame(status, offset, listed);
  while (walker.in_payload()) NDWIRE_RETURN_IF_ERROR(PassPart(cursor, walker));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<uint64_t> ScanFrames(const Source& source, const Header& header,
                                    Index& index, const Index* listed) {
  Cursor cursor(source, header.size(),
                header.committed != 0 ? header.committed : source.size(),
                listed != nullptr);
  Walker walker(header, index);
  while (walker.ends() == 0 || (header.file && cursor.left() > 0)) {
    NDWIRE_RETURN_IF_ERROR(PassFrame(cursor, walker, listed));
  }
  if (cursor.left() == 0) return walker.ends();
  return absl::DataLossError(
      absl::StrFormat("the message ends after %d bytes, but %d more follow",
                      cursor.offset(), cursor.left()));
}

absl::StatusOr<uint64_t> MeasureMessage(const Source& source,
                                        const Header& header) {
  if (header.committed != 0) return header.committed;
  Cursor cursor(source, header.size(), source.size(), /*whole=*/false);
  Index index;
  Walker walker(header, index);
  while (walker.ends() == 0) {
    NDWIRE_RETURN_IF_ERROR(PassFrame(cursor, walker, nullptr));
  }
  return cursor.offset();
}

}  // namespace ndwire
