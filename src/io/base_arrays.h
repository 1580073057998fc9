// Finding an array's counterpart in a base, whether a tree or a file.

#ifndef NDWIRE_SRC_IO_BASE_ARRAYS_H_
#define NDWIRE_SRC_IO_BASE_ARRAYS_H_

#include <cstdint>
#include <filesystem>
#include <string>

#include "absl/status/statusor.h"
#include "ndwire/base.h"
#include "ndwire/tensor.h"
#include "src/format/descriptor.h"
#include "src/io/chunk_values.h"
#include "src/io/file_id.h"

namespace ndwire {

// Keeps the base alive.
struct BaseArray {
  // The base's values, cut into the chunks of the other array. Empty if there
  // is no counterpart.
  ChunkValues values;
  // Then, why not.
  std::string mismatch;
  // Null if the base is a file.
  const Tensor* tensor = nullptr;
  // As StoredArray::held_bytes.
  uint64_t held_bytes = 0;
};

// Thread-safe.
class BaseArrays {
 public:
  virtual ~BaseArrays() = default;

  // The array of `name`, if it has the descriptor's dtype and shape and, of
  // text, its `text_ends`. An error says that the base cannot be read.
  virtual absl::StatusOr<BaseArray> Find(
      const std::string& name, const Descriptor& descriptor) const = 0;

  // Whether its values depend on `file`.
  virtual bool Needs(const FileId& /*file*/) const { return false; }
};

// InvalidArgument if writing a delta to `path` would destroy its base.
absl::Status CheckKeepsBase(const Base& base,
                            const std::filesystem::path& path);

}  // namespace ndwire

#endif  // NDWIRE_SRC_IO_BASE_ARRAYS_H_
