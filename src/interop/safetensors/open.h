// Opening safetensors files and sharded models. Errors name the file at fault.

#ifndef NDWIRE_SRC_INTEROP_SAFETENSORS_OPEN_H_
#define NDWIRE_SRC_INTEROP_SAFETENSORS_OPEN_H_

#include <filesystem>
#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "src/io/archive.h"
#include "src/io/source.h"

namespace ndwire::safetensors {

// `head` is the start of a file. One of 123 header bytes starts with "{" too,
// so ask LooksLikeFile first.
bool LooksLikeFile(std::string_view head);
bool LooksLikeIndex(std::string_view head);

absl::StatusOr<std::shared_ptr<const Archive>> OpenFile(
    std::shared_ptr<const Source> source);

// `source` is the index, opened at `path`.
absl::StatusOr<std::shared_ptr<const Archive>> OpenIndex(
    const Source& source, const std::filesystem::path& path);

// Takes model.safetensors.index.json, or else model.safetensors, or else the
// folder's only index, or else its only .safetensors file.
absl::StatusOr<std::shared_ptr<const Archive>> OpenFolder(
    const std::filesystem::path& folder);

}  // namespace ndwire::safetensors

#endif  // NDWIRE_SRC_INTEROP_SAFETENSORS_OPEN_H_
