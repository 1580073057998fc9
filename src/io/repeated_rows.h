// Storing each distinct row of an array once. Chunks are coded alone, so no
// codec sees that a row repeats one in another chunk.

#ifndef NDWIRE_SRC_IO_REPEATED_ROWS_H_
#define NDWIRE_SRC_IO_REPEATED_ROWS_H_

#include <optional>

#include "absl/status/statusor.h"
#include "src/format/descriptor.h"
#include "src/io/chunk_values.h"

namespace ndwire {

// If most rows of an array of fixed width repeat, gives its descriptor a row
// dictionary, and returns the values of the chunks that it then has. Those may
// point at what `values` gave in place. Unless `values` is `cheap` to call, few
// chunks are probed, and so none of a smaller array.
absl::StatusOr<std::optional<ChunkValues>> FindRepeatedRows(
    const ChunkValues& values, bool cheap, Descriptor& descriptor);

}  // namespace ndwire

#endif  // NDWIRE_SRC_IO_REPEATED_ROWS_H_
