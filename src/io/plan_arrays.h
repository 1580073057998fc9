#ifndef NDWIRE_SRC_IO_PLAN_ARRAYS_H_
#define NDWIRE_SRC_IO_PLAN_ARRAYS_H_

#include <span>

#include "absl/status/status.h"
#include "ndwire/tree.h"
#include "src/io/plan.h"

namespace ndwire {

// Fills a job for each of `arrays`, and points at them. One that views the same
// elements as an earlier one, in the same way, is tied to it.
absl::Status PlanArrays(std::span<const NamedTensor> arrays, Planner& planner,
                        std::span<ArrayJob> jobs);

}  // namespace ndwire

#endif  // NDWIRE_SRC_IO_PLAN_ARRAYS_H_
