// Takes the place of this folder's other files in a build without libzip.

#include "src/interop/zip/zip.h"

namespace ndwire::zip {
namespace {

absl::Status Absent() {
  return absl::UnimplementedError(
      "npz files and PyTorch checkpoints are zip files, and this ndwire was "
      "built with NDWIRE_WITH_ZIP off");
}

}  // namespace

absl::StatusOr<Directory> Read(
    const std::shared_ptr<const Source>& /*source*/) {
  return Absent();
}

absl::Status Write(std::span<const NewFile> /*files*/,
                   const NextBytes& /*next*/, bool /*deflate*/,
                   Sink& /*sink*/) {
  return Absent();
}

}  // namespace ndwire::zip
