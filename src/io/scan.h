#ifndef NDWIRE_SRC_IO_SCAN_H_
#define NDWIRE_SRC_IO_SCAN_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "src/format/frame.h"
#include "src/format/index.h"
#include "src/io/source.h"

namespace ndwire {

// Walks the frames that follow `header`, and adds to `index` every array that
// it meets and the last of each side frame. Checks every byte but those inside
// chunks, which it does not read. Returns the number of End frames: 1, and one
// more for each append to a file. A file's own index, `listed`, tells whose
// frame a damaged one is.
absl::StatusOr<uint64_t> ScanFrames(const Source& source, const Header& header,
                                    Index& index,
                                    const Index* listed = nullptr);

// The size of the message or file that `source` starts with.
absl::StatusOr<uint64_t> MeasureMessage(const Source& source,
                                        const Header& header);

}  // namespace ndwire

#endif  // NDWIRE_SRC_IO_SCAN_H_
