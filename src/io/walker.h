// The grammar of the container, for a reader that goes from front to back.

#ifndef NDWIRE_SRC_IO_WALKER_H_
#define NDWIRE_SRC_IO_WALKER_H_

#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "src/format/descriptor.h"
#include "src/format/frame.h"
#include "src/format/index.h"

namespace ndwire {

// Says which part comes next and how large it is, and checks its bytes when it
// is given them. It reads nothing itself, so it serves files and sockets alike.
// It adds to `index` every array that it meets, and the last of each side
// frame.
class Walker {
 public:
  enum class Part : uint8_t {
    // The start of a frame, which kFrame then includes again.
    kFrameHead,
    kFrame,
    // The parts of a payload.
    kAlignment,
    kChunkHead,
    kChunk,
    kChecksum,
    kPadding,
  };

  Walker(const Header& header, Index& index)
      : file_(header.file), offset_(header.size()), index_(index) {}

  Part part() const { return part_; }
  uint64_t offset() const { return offset_; }
  uint64_t size() const { return size_; }
  // How many bytes, from offset() on, a sound message has at the least.
  uint64_t least_left() const;

  // Of the latest frame.
  const FrameHead& head() const { return head_; }
  // Within a payload: its array, and the chunk that the part belongs to.
  bool in_payload() const { return part_ > Part::kFrame; }
  const Descriptor& descriptor() const { return descriptor_; }
  uint64_t chunk() const { return chunk_; }
  // How many End frames have passed.
  uint64_t ends() const { return ends_; }

  // Moves past the part, whose size() bytes these are. Those of a kChunk are
  // not looked at, and may be left out.
  absl::Status Pass(ByteSpan bytes);

  // Names the array, if the next part is in its payload.
  absl::Status Blame(const absl::Status& error) const {
    return in_payload() ? InArray(error, descriptor_.info.name) : error;
  }

 private:
  absl::Status PassFrame(ByteSpan frame, uint64_t offset);
  absl::Status Note(const FrameRef& found, FrameRef& ref) const;
  absl::Status Unexpected(uint64_t offset) const;
  absl::Status StartArray(ByteSpan body);
  void Expect(Part part, uint64_t size);
  void ExpectChunk();

  bool file_;
  Part part_ = Part::kFrameHead;
  uint64_t offset_;
  uint64_t size_ = kFrameHeadBytes;
  Index& index_;
  Digest digest_;
  uint64_t ends_ = 0;
  FrameHead head_ = {FrameKind::kEnd};

  Descriptor descriptor_;
  uint64_t chunk_ = 0;
  uint32_t framed_size_ = 0;
  // Where the checksums of a raw array end.
  uint64_t raw_end_ = 0;
  absl::InlinedVector<uint64_t, 32> words_;
};

}  // namespace ndwire

#endif  // NDWIRE_SRC_IO_WALKER_H_
