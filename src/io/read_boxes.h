// From the chunks of stored arrays to the caller's memory.

#ifndef NDWIRE_SRC_IO_READ_BOXES_H_
#define NDWIRE_SRC_IO_READ_BOXES_H_

#include <cstddef>
#include <optional>
#include <span>

#include "absl/status/status.h"
#include "ndwire/device.h"
#include "ndwire/dtype.h"
#include "src/format/chunk_grid.h"
#include "src/io/archive.h"
#include "src/io/pipeline.h"

namespace ndwire {

// A box of a readable array of fixed width, and the memory that receives it.
// The box lies within the array. `dtype` is the array's, or both are floats.
struct BoxRead {
  const StoredArray* array;
  Box box;
  DType dtype;
  std::byte* out;
  Dims out_strides;
  // Where `out` is. The reads of one call share `gpu`.
  Device device;
  GpuOptions gpu;
};

// On the calling thread. Errors name the array; the caller adds the file.
absl::Status ReadBox(const BoxRead& read);

// The same for all of `reads`, in parallel. `meter` counts the bytes written.
absl::Status ReadBoxes(std::span<const BoxRead> reads, int threads,
                       ProgressMeter& meter);

// The grid of the chunks of an array.
inline ChunkGrid GridOf(const ArrayInfo& info) {
  return {info.shape, info.strides, info.chunk_shape};
}

// The type that values of `stored` take if floats are cast to `wanted`.
constexpr DType CastType(DType stored, std::optional<DType> wanted) {
  return wanted && IsFloat(stored) ? *wanted : stored;
}
// InvalidArgument unless `wanted` is a float type, or absent.
absl::Status CheckCastType(std::optional<DType> wanted);

}  // namespace ndwire

#endif  // NDWIRE_SRC_IO_READ_BOXES_H_
