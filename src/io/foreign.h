#ifndef NDWIRE_SRC_IO_FOREIGN_H_
#define NDWIRE_SRC_IO_FOREIGN_H_

#include <string_view>

#include "absl/status/status.h"
#include "src/io/source.h"

namespace ndwire {

// The DataLoss for a source that is not `expected` ("an ndw file"). It says
// what the source is instead: empty, a Git LFS pointer, an HTML page, or else
// its first bytes. The caller adds the source's name.
absl::Status ExplainForeign(const Source& source, std::string_view expected);

}  // namespace ndwire

#endif  // NDWIRE_SRC_IO_FOREIGN_H_
