// The tensors of ggml's block types.

#ifndef NDWIRE_SRC_INTEROP_GGUF_BLOCKS_H_
#define NDWIRE_SRC_INTEROP_GGUF_BLOCKS_H_

#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "src/interop/list_archive.h"
#include "src/scalar/block_format.h"

namespace ndwire::gguf {

// In both, the last axis is a multiple of the block, and no axis is empty.

// Opens the blocks at `offset`, which `source` has, as an array of float32.
ListArchive::Opener ReadBlocks(BlockFormat format, Dims shape,
                               std::shared_ptr<const Source> source,
                               uint64_t offset, std::endian byte_order);

// Opens the blocks of an array of `archive` as an array of uint8: the blocks
// that it has if `carry`, or else new ones from its values as `dtype`.
// `archive` must outlive the result.
ListArchive::Opener BlockBytes(const Archive& archive, size_t index,
                               BlockFormat format, bool carry, DType dtype,
                               std::endian byte_order);

}  // namespace ndwire::gguf

#endif  // NDWIRE_SRC_INTEROP_GGUF_BLOCKS_H_
