// Opening safetensors files and sharded models. Errors name the file at fault.

#ifndef NDWIRE_SRC_INTEROP_SAFETENSORS_OPEN_H_
#define NDWIRE_SRC_INTEROP_SAFETENSORS_OPEN_H_

#include <filesystem>
#include <memory>

#include "absl/status/statusor.h"
#include "src/interop/formats.h"
#include "src/io/archive.h"

namespace ndwire::safetensors {

// A file, or the index of shards.
bool Recognize(const Input& input);
absl::StatusOr<std::shared_ptr<const Archive>> Open(const Input& input);

// Takes model.safetensors.index.json, or else model.safetensors, or else the
// folder's only index, or else its only .safetensors file.
absl::StatusOr<std::shared_ptr<const Archive>> OpenFolder(
    const std::filesystem::path& folder);

}  // namespace ndwire::safetensors

#endif  // NDWIRE_SRC_INTEROP_SAFETENSORS_OPEN_H_
