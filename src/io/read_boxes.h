// From the chunks of stored arrays to the caller's memory.

#ifndef NDWIRE_SRC_IO_READ_BOXES_H_
#define NDWIRE_SRC_IO_READ_BOXES_H_

#include <cstddef>
#include <span>

#include "absl/status/status.h"
#include "ndwire/options.h"
#include "ndwire/tensor.h"
#include "src/format/chunk_grid.h"
#include "src/io/archive.h"

namespace ndwire {

// A box of a readable array of fixed width, and the memory that receives it.
// The box lies within the array. `dtype` is the array's, or both are floats.
struct BoxRead {
  const StoredArray* array;
  Box box;
  DType dtype;
  std::byte* out;
  Dims out_strides;
};

// On the calling thread. Errors name the array; the caller adds the file.
absl::Status ReadBox(const BoxRead& read);

// The same for all of `reads`, with the threads and progress of `options`.
absl::Status ReadBoxes(std::span<const BoxRead> reads,
                       const ReadOptions& options);

}  // namespace ndwire

#endif  // NDWIRE_SRC_IO_READ_BOXES_H_
