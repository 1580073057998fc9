// Looking an array up by name. The caller adds the file's name to the errors.

#ifndef NDWIRE_SRC_IO_FIND_ARRAY_H_
#define NDWIRE_SRC_IO_FIND_ARRAY_H_

#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "src/io/archive.h"

namespace ndwire {

// With `suggest`, a miss reads every name, in order to tell those that are
// near.
absl::StatusOr<std::unique_ptr<StoredArray>> FindArray(const Archive& archive,
                                                       std::string_view name,
                                                       bool suggest = true);

// The NotFound of such a miss.
absl::Status Missing(const Archive& archive, std::string_view name);

}  // namespace ndwire

#endif  // NDWIRE_SRC_IO_FIND_ARRAY_H_
