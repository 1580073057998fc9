#ifndef NDWIRE_SRC_CORE_RANGE_H_
#define NDWIRE_SRC_CORE_RANGE_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "ndwire/tensor.h"

namespace ndwire {

struct ResolvedRange {
  int64_t start;
  int64_t count;
};

// The indices that `range` takes of an axis, by Python's rules.
absl::StatusOr<ResolvedRange> ResolveRange(const Range& range, int64_t extent);

}  // namespace ndwire

#endif  // NDWIRE_SRC_CORE_RANGE_H_
