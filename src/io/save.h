#ifndef NDWIRE_SRC_IO_SAVE_H_
#define NDWIRE_SRC_IO_SAVE_H_

#include "absl/status/status.h"
#include "ndwire/options.h"
#include "ndwire/tree.h"
#include "ndwire/writer.h"
#include "src/format/frame.h"

namespace ndwire {

// The bytes of Encode, in order and from the calling thread. A large raw chunk
// is given where it lies in its tensor.
absl::Status WriteMessage(const Writer::Output& output, const Tree& tree,
                          const WriteOptions& options);

}  // namespace ndwire

#endif  // NDWIRE_SRC_IO_SAVE_H_
