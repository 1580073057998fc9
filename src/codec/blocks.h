// Chunks of the fixed-rate formats. Values are in host byte order, in rows of
// `type.row`.

#ifndef NDWIRE_SRC_CODEC_BLOCKS_H_
#define NDWIRE_SRC_CODEC_BLOCKS_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/status/status.h"
#include "src/codec/codec.h"
#include "src/codec/lossy.h"

namespace ndwire {

// As EncodeLossy, for a writable format. Only `ranges` of rows may be left out.
LossyChunk EncodeBlocks(BlockFormat format, const ChunkType& type,
                        std::span<const ValueRange> ranges,
                        std::span<const std::byte> values,
                        std::span<std::byte> out);

// The head of a row, or of a chunk of nvfp4, whose values have `range`.
void WriteBlocksHead(BlockFormat format, const ValueRange& range,
                     uint8_t* head);

// DataLoss unless a chunk of `count` values takes `size` bytes. Any bytes of
// the right size decode.
absl::Status CheckBlocksSize(BlockFormat format, size_t count, size_t row,
                             size_t size);

// As DecodeChunk, for a readable format.
absl::Status DecodeBlocks(BlockFormat format, const ChunkType& type,
                          std::span<const std::byte> coded,
                          std::span<std::byte> values, Stores stores);

}  // namespace ndwire

#endif  // NDWIRE_SRC_CODEC_BLOCKS_H_
