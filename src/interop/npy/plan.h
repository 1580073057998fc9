// Decides every byte of npy files but the arrays' items.

#ifndef NDWIRE_SRC_INTEROP_NPY_PLAN_H_
#define NDWIRE_SRC_INTEROP_NPY_PLAN_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "src/interop/contents.h"
#include "src/interop/list_archive.h"
#include "src/interop/payloads.h"

namespace ndwire::npy {

struct Plan {
  // One npy file.
  struct File {
    std::string name;
    // Its header, and which of `items` follows.
    Payload payload;
    uint64_t item_bytes;
  };

  std::vector<File> files;
  // They point into the archive.
  std::unique_ptr<ListArchive> items;
};

// One file for each array or record of `archive`. Errors name the archive.
absl::StatusOr<Plan> MakePlan(const Archive& archive, const Target& target,
                              const ConvertOptions& options);

}  // namespace ndwire::npy

#endif  // NDWIRE_SRC_INTEROP_NPY_PLAN_H_
