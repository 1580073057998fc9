#ifndef NDWIRE_SRC_IO_READ_TREE_H_
#define NDWIRE_SRC_IO_READ_TREE_H_

#include "absl/status/statusor.h"
#include "ndwire/options.h"
#include "ndwire/tree.h"
#include "src/io/archive.h"

namespace ndwire {

// ReadTree with ReadParts, which it may call many times. Where there are many
// small arrays, that takes less time and memory.
absl::StatusOr<Tree> ReadTreeInBatches(const Archive& archive,
                                       const ReadOptions& options);

}  // namespace ndwire

#endif  // NDWIRE_SRC_IO_READ_TREE_H_
