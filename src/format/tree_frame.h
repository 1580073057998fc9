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
// what would not come back as it is. An edit can leave the arrays in another
// order than the leaves; unless they are `in_order`, the result is not empty.
absl::StatusOr<std::vector<std::byte>> EncodeTree(const Tree& tree,
                                                  bool in_order = true);

// An empty Tensor stands in the place of each array. `body` is aligned to 8.
absl::StatusOr<Tree> ParseTree(ByteSpan body);

}  // namespace ndwire

#endif  // NDWIRE_SRC_FORMAT_TREE_FRAME_H_
