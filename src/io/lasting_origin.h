#ifndef NDWIRE_SRC_IO_LASTING_ORIGIN_H_
#define NDWIRE_SRC_IO_LASTING_ORIGIN_H_

#include <algorithm>
#include <span>

#include "src/format/strings_frame.h"

namespace ndwire {

// Whether `origins` are worth keeping once an array has changed. A GGUF header
// is, since it alone has the types of the metadata.
inline bool OutlastChanges(std::span<const Origin> origins) {
  return std::ranges::count(origins, "gguf", &Origin::format) > 0;
}

}  // namespace ndwire

#endif  // NDWIRE_SRC_IO_LASTING_ORIGIN_H_
