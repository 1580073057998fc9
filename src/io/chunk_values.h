// Where the writer gets the values of an array's chunks.

#ifndef NDWIRE_SRC_IO_CHUNK_VALUES_H_
#define NDWIRE_SRC_IO_CHUNK_VALUES_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "ndwire/tensor.h"
#include "src/format/descriptor.h"

namespace ndwire {

// Gives the values of a chunk in storage order and host byte order: where they
// lie already, or else in `room`, which has their size. Thread-safe.
using ChunkValues = std::function<absl::StatusOr<ByteSpan>(
    const Descriptor& descriptor, uint64_t chunk, std::span<std::byte> room)>;

// Of a tensor of fixed width, which holds the array's rows from `first_row` on
// and must outlive the result. A GPU's are read in the order of `stream`.
ChunkValues TensorValues(const Tensor& tensor, int64_t first_row = 0,
                         void* stream = nullptr);

// Finds the chunks of such a tensor if it is on a GPU, and is empty if not.
struct GpuChunk;
using GpuChunks =
    std::function<GpuChunk(const ChunkGrid& grid, uint64_t chunk)>;
GpuChunks ChunksOnGpu(const Tensor& tensor, int64_t first_row, void* stream);

// The same for a whole tensor of text. Checks that strings are UTF-8, and fills
// in what the descriptor says of the text.
absl::StatusOr<ChunkValues> TextValues(const Tensor& tensor,
                                       Descriptor& descriptor);

// Sets `text_ends` and all that follows from it.
void SetTextEnds(std::vector<uint64_t> text_ends, Descriptor& descriptor);

}  // namespace ndwire

#endif  // NDWIRE_SRC_IO_CHUNK_VALUES_H_
