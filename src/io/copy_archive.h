#ifndef NDWIRE_SRC_IO_COPY_ARCHIVE_H_
#define NDWIRE_SRC_IO_COPY_ARCHIVE_H_

#include <optional>

#include "absl/status/statusor.h"
#include "ndwire/options.h"
#include "src/io/archive.h"
#include "src/io/container_writer.h"
#include "src/io/plan.h"

namespace ndwire {

// Writes every array of `archive`, with floats cast to `dtype`, and returns the
// tree and origin frames that go with them. Checks all of the archive. With
// `as_stored`, which is for .ndw, descriptors and chunks are kept as they are.
absl::StatusOr<SideBodies> CopyArchive(const Archive& archive,
                                       std::optional<DType> dtype,
                                       const WriteOptions& options,
                                       Planner& planner,
                                       ContainerWriter& container,
                                       bool as_stored = false);

}  // namespace ndwire

#endif  // NDWIRE_SRC_IO_COPY_ARCHIVE_H_
