// How the blocks of a fixed-rate format lie in an array and its chunks.

#ifndef NDWIRE_SRC_FORMAT_BLOCK_LAYOUT_H_
#define NDWIRE_SRC_FORMAT_BLOCK_LAYOUT_H_

#include <cstddef>
#include <cstdint>

#include "absl/status/status.h"
#include "ndwire/layout.h"
#include "ndwire/reader.h"
#include "src/scalar/block_format.h"

namespace ndwire {

// A row is this axis and those after it: all of a tensor, all of a channel, or
// the fewest that fill a block.
size_t FirstRowAxis(BlockFormat format, const Dims& shape);

// The values in each row of the part `box_shape` of an array.
int64_t RowLength(BlockFormat format, const Dims& shape, const Dims& box_shape);

// `chunk_shape`, widened as far as needed so that it cuts no block.
Dims AlignToBlocks(BlockFormat format, const Dims& shape, Dims chunk_shape);

// InvalidArgument unless an array of this layout can have the format.
absl::Status CheckBlockLayout(BlockFormat format, const ArrayInfo& info);

}  // namespace ndwire

#endif  // NDWIRE_SRC_FORMAT_BLOCK_LAYOUT_H_
