// Zip files, through libzip. Without NDWIRE_WITH_ZIP these give Unimplemented.

#ifndef NDWIRE_SRC_INTEROP_ZIP_ZIP_H_
#define NDWIRE_SRC_INTEROP_ZIP_ZIP_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "src/io/sink.h"
#include "src/io/source.h"

namespace ndwire::zip {

struct Directory {
  struct File {
    std::string path;
    // Read in parallel. Once all of it has been read, its CRC has been checked.
    std::shared_ptr<const Source> bytes;
  };

  // Without folders, and without what macOS adds.
  std::vector<File> files;
  // Checks the CRCs that reading has not.
  std::function<absl::Status()> check;
};

// The caller adds the source's name to an error.
absl::StatusOr<Directory> Read(const std::shared_ptr<const Source>& source);

struct NewFile {
  std::string path;
  uint64_t size;
};

// Gives the next bytes of a file, at least one, valid until the next call. The
// files are asked for in order.
using NextBytes =
    std::function<absl::StatusOr<std::span<const std::byte>>(size_t file)>;

// `sink` is seekable, and is not committed.
absl::Status Write(std::span<const NewFile> files, const NextBytes& next,
                   bool deflate, Sink& sink);

}  // namespace ndwire::zip

#endif  // NDWIRE_SRC_INTEROP_ZIP_ZIP_H_
