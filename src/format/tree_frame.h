// The body of the Tree frame: all of a tree but its arrays.

#ifndef NDWIRE_SRC_FORMAT_TREE_FRAME_H_
#define NDWIRE_SRC_FORMAT_TREE_FRAME_H_

#include <cstddef>
#include <vector>

#include "absl/status/statusor.h"
#include "ndwire/tree.h"
#include "src/format/frame.h"

namespace ndwire {

// Empty if the arrays' names say all: for a bare array, and for a dict of
// arrays with string keys that cannot be taken for one. InvalidArgument for
// what would not come back as it is.
absl::StatusOr<std::vector<std::byte>> EncodeTree(const Tree& tree);

// An empty Tensor stands in the place of each array. `body` is aligned to 8.
absl::StatusOr<Tree> ParseTree(ByteSpan body);

}  // namespace ndwire

#endif  // NDWIRE_SRC_FORMAT_TREE_FRAME_H_
