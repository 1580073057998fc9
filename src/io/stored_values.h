#ifndef NDWIRE_SRC_IO_STORED_VALUES_H_
#define NDWIRE_SRC_IO_STORED_VALUES_H_

#include <cstdint>

#include "src/format/descriptor.h"
#include "src/io/archive.h"
#include "src/io/chunk_values.h"

namespace ndwire {

// The values of `array`, which must outlive the result, in the chunks and the
// dtype of `descriptor`. Errors name the array.
//
// Where these chunks cut across the array's own, each of those would be decoded
// many times. Runs of chunks are then read together and held, up to 256 MiB.
ChunkValues StoredValues(const StoredArray& array,
                         const Descriptor& descriptor);

}  // namespace ndwire

#endif  // NDWIRE_SRC_IO_STORED_VALUES_H_
