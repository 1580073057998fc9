#ifndef NDWIRE_SRC_INTEROP_SAFETENSORS_FOLDER_H_
#define NDWIRE_SRC_INTEROP_SAFETENSORS_FOLDER_H_

#include <filesystem>

#include "absl/status/status.h"
#include "ndwire/options.h"
#include "src/interop/safetensors/plan.h"
#include "src/io/archive.h"

namespace ndwire::safetensors {

// Writes the files of `plan` into `folder`, which is made if it is missing.
// Nothing is replaced until all are written, and the index comes last, so an
// error leaves the old model whole and nobody ever opens a mix of the two.
absl::Status WriteFolder(const Archive& archive, const Plan& plan,
                         const std::filesystem::path& folder,
                         const WriteOptions& options);

}  // namespace ndwire::safetensors

#endif  // NDWIRE_SRC_INTEROP_SAFETENSORS_FOLDER_H_
