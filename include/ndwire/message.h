// Messages without copies. Encode and Decode are in ndwire.h.

#ifndef NDWIRE_MESSAGE_H_
#define NDWIRE_MESSAGE_H_

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "ndwire/options.h"
#include "ndwire/tree.h"

namespace ndwire {

struct Segment {
  std::span<const std::byte> bytes;
  // Keeps them alive. Null if they lie in a tensor that borrows its memory.
  std::shared_ptr<const void> owner;
};

// The bytes of Encode in pieces, as for writev. The elements of a dense tensor
// of 64 KiB or more that is stored "raw" in the host's byte order are a segment
// that points into the tensor, which must not change until it has been sent.
// All else is copied.
absl::StatusOr<std::vector<Segment>> EncodeSegments(
    const Tree& tree, const WriteOptions& options);

// Decode, but an array that lies in `message` raw, aligned for its type and in
// the host's byte order comes as a read-only view, once it has been checked.
// The views keep `owner` alive; without one, `message` must outlive them.
absl::StatusOr<Tree> DecodeViews(std::span<const std::byte> message,
                                 const std::shared_ptr<const void>& owner = {},
                                 const ReadOptions& options = {});

}  // namespace ndwire

#endif  // NDWIRE_MESSAGE_H_
