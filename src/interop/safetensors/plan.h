// Decides every byte of a safetensors model but the arrays' data.

#ifndef NDWIRE_SRC_INTEROP_SAFETENSORS_PLAN_H_
#define NDWIRE_SRC_INTEROP_SAFETENSORS_PLAN_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "ndwire/ndwire.h"
#include "src/interop/safetensors/header.h"
#include "src/io/archive.h"

namespace ndwire::safetensors {

struct PlannedFile {
  // Within the model's folder.
  std::string name;
  std::string json;
  // What `json` says.
  Header header;
};

struct Plan {
  std::vector<PlannedFile> files;
  std::optional<Origin> index;
};

// The shard size of the transformers library.
inline constexpr uint64_t kShardBytes = 5'000'000'000;

// Both use the headers that `archive` came with, if they still describe it and
// no shard size is asked for.
// InvalidArgument names whatever safetensors cannot hold.
absl::StatusOr<PlannedFile> PlanFile(const Archive& archive,
                                     const ConvertOptions& options);
absl::StatusOr<Plan> PlanFolder(const Archive& archive,
                                const ConvertOptions& options);

}  // namespace ndwire::safetensors

#endif  // NDWIRE_SRC_INTEROP_SAFETENSORS_PLAN_H_
