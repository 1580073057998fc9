#ifndef NDWIRE_SRC_IO_NDW_ARCHIVE_H_
#define NDWIRE_SRC_IO_NDW_ARCHIVE_H_

#include <cstddef>
#include <memory>
#include <span>

#include "absl/status/statusor.h"
#include "src/format/frame.h"
#include "src/format/index.h"
#include "src/io/archive.h"
#include "src/io/source.h"

namespace ndwire {

// Whether bytes that start with `head` claim to be an .ndw file or message. A
// head that is cut within the magic number counts; an empty one does not.
bool LooksLikeNdw(std::span<const std::byte> head);

// Opens a file or message. Errors start with the source's name.
absl::StatusOr<std::shared_ptr<const Archive>> OpenNdw(
    std::shared_ptr<const Source> source);

// Checks the chunks that edits have left behind, if `archive` is an .ndw file.
absl::Status CheckUnlistedChunks(const Archive& archive);

// OpenNdw, with what an edit needs to know.
struct NdwFile {
  std::shared_ptr<const Archive> archive;
  std::shared_ptr<const Index> index;
  Header header;
};
absl::StatusOr<NdwFile> OpenNdwFile(std::shared_ptr<const Source> source);

}  // namespace ndwire

#endif  // NDWIRE_SRC_IO_NDW_ARCHIVE_H_
