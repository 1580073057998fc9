// The files that another file names: the shards of an index, external data.

#ifndef NDWIRE_SRC_INTEROP_SIDE_FILES_H_
#define NDWIRE_SRC_INTEROP_SIDE_FILES_H_

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "src/io/source.h"

namespace ndwire {

// Whether `path`, joined to a folder, names something inside it.
bool StaysInFolder(std::string_view path);

class SideFiles {
 public:
  // Where a symbolic link in the folder may lead.
  enum class Links : uint8_t {
    // For files whose own header must match what is asked of them.
    kAnywhere,
    // For bare bytes, which could be any file of the user's: into the folder,
    // to where the main file really lies, or to a Hugging Face cache's blobs.
    kNearby,
  };

  // Serves the folder of `main_file`.
  SideFiles(const std::filesystem::path& main_file, Links links);

  // DataLoss if `name` leaves the folder; ErrnoOf tells a missing file. Errors
  // of this, and of the source's reads, name the side file.
  //
  // There may be more side files than a process may have open, so the sources
  // close theirs in turn. One that has changed when it is needed again gives
  // DataLoss. They may outlive this.
  absl::StatusOr<std::shared_ptr<const Source>> Open(
      std::string_view name) const;

 private:
  class OpenFiles;
  class File;

  bool IsNearby(const std::filesystem::path& path) const;

  std::filesystem::path main_file_;
  Links links_;
  std::shared_ptr<OpenFiles> open_;
};

}  // namespace ndwire

#endif  // NDWIRE_SRC_INTEROP_SIDE_FILES_H_
