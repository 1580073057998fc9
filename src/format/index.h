#ifndef NDWIRE_SRC_FORMAT_INDEX_H_
#define NDWIRE_SRC_FORMAT_INDEX_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "ndwire/buffer.h"
#include "src/format/frame.h"

namespace ndwire {

// The frames that describe a file as a whole.
struct SideFrames {
  FrameRef metadata;
  FrameRef tree;
  FrameRef origin;

  bool operator==(const SideFrames&) const = default;
};

// Where each array and chunk lies. A file's is parsed from its Index frame; a
// writer, and the reader of a message, build one as the frames go by. That of
// one small array allocates nothing.
class Index {
 public:
  struct Array {
    // The offset that follows the array's frame.
    uint64_t payload;
    // Aligned to 8, and not verified.
    ByteSpan descriptor;
    // Without framing.
    std::span<const uint32_t> chunk_sizes;
    std::span<const uint64_t> chunk_checksums;
  };

  // `body` is aligned to 8. Looks at no descriptor, so that it is quick.
  static absl::StatusOr<Index> Parse(const Buffer& body);

  // `descriptor` is a multiple of 8 bytes. Its `chunks` chunks are added next.
  absl::Status AddArray(uint64_t payload, ByteSpan descriptor, uint64_t chunks);
  void AddChunk(uint32_t size, uint64_t checksum);
  // After the last array, before Find or Encode. DataLoss if a name repeats.
  absl::Status SortNames();
  std::vector<std::byte> Encode() const;

  size_t size() const { return entries_.size(); }
  Array operator[](size_t array) const;
  absl::StatusOr<std::optional<size_t>> Find(std::string_view name) const;
  // Whether Find finds every array, which Parse leaves unchecked.
  absl::Status CheckNames() const;

  SideFrames& side_frames() { return side_frames_; }
  const SideFrames& side_frames() const { return side_frames_; }

 private:
  struct Entry {
    uint64_t payload = 0;
    uint32_t descriptor_end = 0;
    uint32_t chunk_end = 0;
  };

  ByteSpan descriptors() const;
  absl::StatusOr<std::string_view> Name(size_t array) const;

  absl::InlinedVector<Entry, 1> entries_;
  absl::InlinedVector<uint32_t, 1> by_name_;
  absl::InlinedVector<uint32_t, 1> chunk_sizes_;
  absl::InlinedVector<uint64_t, 1> chunk_checksums_;
  // One or the other holds the descriptors.
  Buffer parsed_;
  absl::InlinedVector<uint64_t, 16> added_;
  SideFrames side_frames_;
};

}  // namespace ndwire

#endif  // NDWIRE_SRC_FORMAT_INDEX_H_
