// Reading arrays of strings or bytes. The caller adds names to the errors.

#ifndef NDWIRE_SRC_IO_READ_TEXT_H_
#define NDWIRE_SRC_IO_READ_TEXT_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "ndwire/tensor.h"
#include "src/format/chunk_grid.h"
#include "src/io/archive.h"

namespace ndwire {

// The elements of `box` in new memory, laid out by the dense `strides`. No more
// than `max_bytes` are allocated.
absl::StatusOr<Tensor> ReadText(const StoredArray& stored, const Box& box,
                                const Dims& strides, uint64_t max_bytes,
                                int threads);

// Decodes and checks the whole array, a chunk at a time.
absl::Status VerifyText(const StoredArray& stored);

}  // namespace ndwire

#endif  // NDWIRE_SRC_IO_READ_TEXT_H_
