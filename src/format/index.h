#ifndef NDWIRE_SRC_FORMAT_INDEX_H_
#define NDWIRE_SRC_FORMAT_INDEX_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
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
//
// A chained index holds only what differs from the one before it. Arrays are
// numbered and found through the whole chain.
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

  // What an edit does to the list of arrays.
  struct Changes {
    // By place in the list: the array of the same name that takes it, or none.
    std::map<uint32_t, std::optional<Array>> changed;
    std::vector<Array> added;
  };

  // `body` is aligned to 8. Looks at no descriptor, so that it is quick. If the
  // result has a previous_frame(), the index there must be given to Chain next.
  static absl::StatusOr<Index> Parse(const Buffer& body);
  const FrameRef& previous_frame() const { return previous_frame_; }
  absl::Status Chain(std::shared_ptr<const Index> previous);

  // `previous` with `changes`, and with its side frames.
  static absl::StatusOr<Index> Edited(std::shared_ptr<const Index> previous,
                                      const Changes& changes);
  // Takes in the indexes before it, until the next is over twice its size. So a
  // chain is short, and an entry is written again only a few times. With
  // `to_store` it takes in all that have no frame, and without, only those.
  absl::Status Shorten(bool to_store);

  // `descriptor` is a multiple of 8 bytes. Its `chunks` chunks are added next.
  absl::Status AddArray(uint64_t payload, ByteSpan descriptor, uint64_t chunks);
  void AddChunk(uint32_t size, uint64_t checksum);
  // After the last array, before Find or Encode. DataLoss if a name repeats.
  absl::Status SortNames();
  std::vector<std::byte> Encode() const;

  size_t size() const { return kept_ + entries_.size() - replaced_.size(); }
  Array operator[](size_t array) const;
  absl::StatusOr<std::optional<size_t>> Find(std::string_view name) const;
  // Whether Find finds every array, which Parse leaves unchecked.
  absl::Status CheckNames() const;
  // The places of the arrays that have no chunks, as ties do.
  std::vector<size_t> Chunkless() const;

  // Where the index is stored, if it is.
  FrameRef& frame() { return frame_; }
  // The edits that this index adds to its tree, and those of the whole chain.
  std::vector<std::byte>& own_tree_edits() { return tree_edits_; }
  std::vector<std::byte> TreeEdits() const;

  SideFrames& side_frames() { return side_frames_; }
  const SideFrames& side_frames() const { return side_frames_; }

 private:
  struct Entry {
    uint64_t payload = 0;
    uint32_t descriptor_end = 0;
    uint32_t chunk_end = 0;
  };

  ByteSpan descriptors() const;
  // These three are of this index's own entries.
  Array Own(size_t entry) const;
  absl::StatusOr<std::string_view> Name(size_t entry) const;
  absl::StatusOr<std::optional<size_t>> FindOwn(std::string_view name) const;
  // At most what Encode gives.
  uint64_t EncodedBytes() const;

  // From a place in the list of `previous_` that is not removed, and back.
  size_t PlaceNow(size_t before) const;
  size_t PlaceBefore(size_t now) const;
  size_t PlaceOfOwn(size_t entry) const;
  absl::Status CheckChainedNames() const;
  absl::Status TakeInPrevious();

  absl::InlinedVector<Entry, 1> entries_;
  absl::InlinedVector<uint32_t, 1> by_name_;
  absl::InlinedVector<uint32_t, 1> chunk_sizes_;
  absl::InlinedVector<uint64_t, 1> chunk_checksums_;
  // One or the other holds the descriptors.
  Buffer parsed_;
  absl::InlinedVector<uint64_t, 16> added_;
  SideFrames side_frames_;
  FrameRef frame_;
  std::vector<std::byte> tree_edits_;

  std::shared_ptr<const Index> previous_;
  FrameRef previous_frame_;
  // Rising places in its list. The first entries take those in `replaced_`.
  std::vector<uint32_t> removed_;
  std::vector<uint32_t> replaced_;
  // How many of its places remain.
  size_t kept_ = 0;
};

}  // namespace ndwire

#endif  // NDWIRE_SRC_FORMAT_INDEX_H_
