#ifndef NDWIRE_SRC_IO_SNAPSHOT_H_
#define NDWIRE_SRC_IO_SNAPSHOT_H_

#include <vector>

#include "absl/status/statusor.h"
#include "ndwire/base.h"
#include "ndwire/tree.h"

namespace ndwire {

// A private copy of the arrays of the latest message, as the base of the next.
// It leaves out text and what lies on a GPU, which are then sent whole.
class Snapshot {
 public:
  // Reuses the memory of the copy before, so its Base is of no more use, even
  // after an error.
  absl::StatusOr<Base> Take(const Tree& tree, int threads);

 private:
  std::vector<Tensor> copies_;
};

}  // namespace ndwire

#endif  // NDWIRE_SRC_IO_SNAPSHOT_H_
