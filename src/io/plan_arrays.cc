#include "src/io/plan_arrays.h"

#include <cstddef>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "src/core/status.h"
#include "src/io/same_view.h"

namespace ndwire {

absl::Status PlanArrays(std::span<const NamedTensor> arrays, Planner& planner,
                        std::span<ArrayJob> jobs) {
  absl::flat_hash_map<const Tensor*, std::string_view, SameView, SameView>
      first_names;
  if (arrays.size() > 1) first_names.reserve(arrays.size());
  for (size_t i = 0; i < arrays.size(); ++i) {
    const auto& [name, tensor] = arrays[i];
    if (arrays.size() > 1 && tensor.size() > 0) {
      const auto [first, is_new] = first_names.try_emplace(&tensor, name);
      if (!is_new) {
        NDWIRE_RETURN_IF_ERROR(
            planner.PlanTie(name, tensor.rank(), first->second, jobs[i]));
        continue;
      }
    }
    NDWIRE_RETURN_IF_ERROR(planner.PlanTensor(name, tensor, jobs[i]));
  }
  return absl::OkStatus();
}

}  // namespace ndwire
