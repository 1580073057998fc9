// Messages of one small array, or a flat dict of a few, without plan, index or
// pipeline. Whatever is unusual or wrong is left to the general path, which
// alone reports errors.

#ifndef NDWIRE_SRC_IO_SHORT_PATH_H_
#define NDWIRE_SRC_IO_SHORT_PATH_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "ndwire/options.h"
#include "ndwire/tree.h"
#include "src/format/frame.h"

namespace ndwire {

using ShortBuffer = std::array<std::byte, size_t{8} << 10>;

struct ShortMessage {
  // Those that the general path would write; or none.
  ByteSpan bytes;
  uint64_t decoded_bytes = 0;
};

// Writes into `buffer`. The caller reports the progress, here and below.
ShortMessage EncodeShort(const Tree& tree, const WriteOptions& options,
                         ShortBuffer& buffer);

// Returns the decoded bytes if the general path would give the same tree, and
// otherwise 0. Every byte is checked.
uint64_t DecodeShort(ByteSpan message, const ReadOptions& options, Tree& tree);

}  // namespace ndwire

#endif  // NDWIRE_SRC_IO_SHORT_PATH_H_
