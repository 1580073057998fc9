#ifndef NDWIRE_SRC_IO_ARRIVED_TREE_H_
#define NDWIRE_SRC_IO_ARRIVED_TREE_H_

#include <deque>
#include <optional>

#include "absl/status/statusor.h"
#include "ndwire/options.h"
#include "ndwire/tree.h"
#include "src/format/index.h"
#include "src/io/arriving_array.h"

namespace ndwire {

// Puts the complete `arrays` of a message, which `index` lists with their names
// sorted, into the `skeleton` of its Tree frame, as ReadTree does for a file.
absl::StatusOr<Tree> ArrivedTree(const std::deque<ArrivingArray>& arrays,
                                 const Index& index,
                                 std::optional<Tree> skeleton,
                                 ReadOptions options);

}  // namespace ndwire

#endif  // NDWIRE_SRC_IO_ARRIVED_TREE_H_
