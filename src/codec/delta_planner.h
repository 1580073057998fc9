// Choosing from a sample how a delta chunk is coded.

#ifndef NDWIRE_SRC_CODEC_DELTA_PLANNER_H_
#define NDWIRE_SRC_CODEC_DELTA_PLANNER_H_

#include "absl/status/statusor.h"
#include "ndwire/dtype.h"
#include "src/codec/delta_parts.h"
#include "src/codec/effort.h"

namespace ndwire::delta {

// Whether so few values have stayed that selecting the others does not pay.
absl::StatusOr<bool> LooksDense(const Changes& chunk);

struct Plan {
  Coding coding;
  // Of kCells.
  Cells cells = {};
};

// `dtype` is that of one value.
absl::StatusOr<Plan> PlanCoding(const Changes& changes, DType dtype,
                                const Effort& effort);

}  // namespace ndwire::delta

#endif  // NDWIRE_SRC_CODEC_DELTA_PLANNER_H_
