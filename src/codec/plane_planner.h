// Choosing a ChunkCode from a sample.

#ifndef NDWIRE_SRC_CODEC_PLANE_PLANNER_H_
#define NDWIRE_SRC_CODEC_PLANE_PLANNER_H_

#include <cstddef>

#include "absl/status/statusor.h"
#include "ndwire/dtype.h"
#include "src/codec/effort.h"
#include "src/codec/plane_code.h"
#include "src/codec/sample.h"

namespace ndwire {

struct PlanePlan {
  ChunkCode code;
  // The expected size of a value, code included.
  float bits = 0;
};

// Plans for `count` values like those of `sample`. Unless `dtype` is a whole
// float they are taken as integers.
absl::StatusOr<PlanePlan> PlanPlanes(const Values& sample, size_t count,
                                     DType dtype, const Effort& effort);

// The same for integers whose alignment the caller knows.
absl::StatusOr<PlanePlan> PlanIntegers(const Values& sample, size_t count,
                                       const Alignment& alignment,
                                       const Effort& effort);

// About the `bits` of that plan, in less time.
absl::StatusOr<float> EstimatePlanes(const Values& sample, size_t count,
                                     DType dtype, const Effort& effort);

}  // namespace ndwire

#endif  // NDWIRE_SRC_CODEC_PLANE_PLANNER_H_
