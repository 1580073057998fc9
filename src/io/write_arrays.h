// From planned arrays to chunks in the container, on many threads.

#ifndef NDWIRE_SRC_IO_WRITE_ARRAYS_H_
#define NDWIRE_SRC_IO_WRITE_ARRAYS_H_

#include <cstdint>
#include <span>

#include "absl/status/status.h"
#include "src/io/container_writer.h"
#include "src/io/pipeline.h"
#include "src/io/plan.h"

namespace ndwire {

// At most how many bytes all of an array takes in the container.
uint64_t StoredBound(const ArrayJob& job);

// The bytes written do not depend on `threads`. `source_bytes` is the working
// memory that getting the values of a chunk may take.
absl::Status WriteArrays(std::span<const ArrayJob> jobs,
                         ContainerWriter& container, int threads,
                         ProgressMeter& meter, uint64_t source_bytes = 0);

}  // namespace ndwire

#endif  // NDWIRE_SRC_IO_WRITE_ARRAYS_H_
