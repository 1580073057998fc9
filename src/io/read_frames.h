// Reading the frames of a file that are not arrays. The caller adds the file's
// name to the errors.

#ifndef NDWIRE_SRC_IO_READ_FRAMES_H_
#define NDWIRE_SRC_IO_READ_FRAMES_H_

#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "ndwire/buffer.h"
#include "ndwire/tree.h"
#include "src/format/frame.h"
#include "src/format/index.h"
#include "src/io/source.h"

namespace ndwire {

// If an edit has been committed since `source` was opened, it is replaced by
// one that reaches the new end.
absl::StatusOr<Header> ReadHeader(std::shared_ptr<const Source>& source);

// The last index of a file, with those that it is chained to.
absl::StatusOr<Index> ReadIndex(const Source& source, const Header& header);

// Of a frame that must lie before `end`, checked and expanded.
absl::StatusOr<Buffer> ReadFrameBody(const Source& source, uint64_t end,
                                     FrameKind kind, const FrameRef& ref);

struct StoredTree {
  // With all edits made.
  Tree tree;
  uint64_t body_bytes = 0;
  uint64_t edit_bytes = 0;
};
// Of an index that has a Tree frame.
absl::StatusOr<StoredTree> ReadStoredTree(const Source& source, uint64_t end,
                                          const Index& index);

}  // namespace ndwire

#endif  // NDWIRE_SRC_IO_READ_FRAMES_H_
