// The option --base.

#ifndef NDWIRE_TOOLS_CLI_BASE_H_
#define NDWIRE_TOOLS_CLI_BASE_H_

#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "ndwire/base.h"
#include "ndwire/reader.h"

namespace ndwire::cli {

// Each of `paths` may be a delta on the one before. Without any, no base.
absl::StatusOr<Base> OpenBase(std::span<const std::string> paths);

// Opens `path`, which may be a delta on the last of `bases`.
absl::StatusOr<Reader> OpenWithBase(const std::string& path,
                                    std::span<const std::string> bases);

}  // namespace ndwire::cli

#endif  // NDWIRE_TOOLS_CLI_BASE_H_
