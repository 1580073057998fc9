#ifndef NDWIRE_SRC_INTEROP_SAFETENSORS_WRITE_H_
#define NDWIRE_SRC_INTEROP_SAFETENSORS_WRITE_H_

#include <filesystem>

#include "absl/status/status.h"
#include "ndwire/options.h"
#include "src/interop/safetensors/plan.h"
#include "src/io/archive.h"
#include "src/io/pipeline.h"

namespace ndwire::safetensors {

// Replaces `path` atomically with `file`, which was planned for `archive`.
// Memory is bounded, and each chunk of the archive is decoded once.
absl::Status WriteFile(const Archive& archive, const PlannedFile& file,
                       const std::filesystem::path& path,
                       const WriteOptions& options, ProgressMeter& meter);

// Writes a folder of shards if `out` is one or ends in "/", and else one file.
absl::Status Write(const Reader& in, const std::filesystem::path& out,
                   const ConvertOptions& options);

}  // namespace ndwire::safetensors

#endif  // NDWIRE_SRC_INTEROP_SAFETENSORS_WRITE_H_
