#ifndef NDWIRE_SRC_IO_PLAN_ARRAYS_H_
#define NDWIRE_SRC_IO_PLAN_ARRAYS_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "ndwire/tree.h"
#include "src/io/plan.h"

namespace ndwire {

// The jobs for a list of arrays, planned a batch at a time. One that views the
// same elements as an earlier one, in the same way, is tied to it.
class ArrayJobs {
 public:
  // The jobs point at `arrays`.
  explicit ArrayJobs(std::span<const NamedTensor> arrays);

  // Adds the jobs of the next arrays, and Drop takes them away.
  absl::Status Plan(Planner& planner, size_t most = SIZE_MAX);
  void Drop() { jobs_.erase(jobs_.begin(), jobs_.end()); }
  bool all_planned() const { return planned_ == arrays_.size(); }

  std::span<const ArrayJob> jobs() const { return jobs_; }
  // Of all the arrays, but for the text of those that are not planned yet.
  uint64_t decoded_bytes() const { return decoded_bytes_; }

 private:
  std::span<const NamedTensor> arrays_;
  // For each array, the first with its elements. Empty if there is only one.
  std::vector<uint32_t> firsts_;
  absl::InlinedVector<ArrayJob, 1> jobs_;
  size_t planned_ = 0;
  uint64_t decoded_bytes_ = 0;
};

}  // namespace ndwire

#endif  // NDWIRE_SRC_IO_PLAN_ARRAYS_H_
