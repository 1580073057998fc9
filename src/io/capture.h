#ifndef NDWIRE_SRC_IO_CAPTURE_H_
#define NDWIRE_SRC_IO_CAPTURE_H_

#include <memory>

#include "absl/status/statusor.h"
#include "src/io/archive.h"
#include "src/io/source.h"

namespace ndwire {

// OpenNdw, but several messages or files one after another, as a captured
// stream has them, open as a list of their trees. The names of message 3 and
// the keys of its metadata then start with "3/".
absl::StatusOr<std::shared_ptr<const Archive>> OpenNdwOrCapture(
    std::shared_ptr<const Source> source);

}  // namespace ndwire

#endif  // NDWIRE_SRC_IO_CAPTURE_H_
