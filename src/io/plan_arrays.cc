#include "src/io/plan_arrays.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "src/core/status.h"
#include "src/io/same_view.h"

namespace ndwire {

ArrayJobs::ArrayJobs(std::span<const NamedTensor> arrays) : arrays_(arrays) {
  if (arrays.size() == 1) decoded_bytes_ = arrays[0].tensor.size_bytes();
  if (arrays.size() < 2) return;
  absl::flat_hash_map<const Tensor*, uint32_t, SameView, SameView> seen;
  seen.reserve(arrays.size());
  firsts_.resize(arrays.size());
  for (uint32_t i = 0; i < arrays.size(); ++i) {
    const Tensor& tensor = arrays[i].tensor;
    firsts_[i] =
        tensor.size() > 0 ? seen.try_emplace(&tensor, i).first->second : i;
    if (firsts_[i] == i) decoded_bytes_ += tensor.size_bytes();
  }
}

absl::Status ArrayJobs::Plan(Planner& planner, size_t most) {
  const size_t end = planned_ + std::min(most, arrays_.size() - planned_);
  jobs_.reserve(jobs_.size() + end - planned_);
  for (; planned_ < end; ++planned_) {
    const auto& [name, tensor] = arrays_[planned_];
    const size_t first = firsts_.empty() ? 0 : firsts_[planned_];
    ArrayJob& job = jobs_.emplace_back();
    NDWIRE_RETURN_IF_ERROR(
        first == planned_
            ? planner.PlanTensor(name, tensor, job)
            : planner.PlanTie(name, tensor.rank(), arrays_[first].name, job));
    decoded_bytes_ += job.descriptor.text_bytes();
  }
  return absl::OkStatus();
}

}  // namespace ndwire
