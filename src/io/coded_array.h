#ifndef NDWIRE_SRC_IO_CODED_ARRAY_H_
#define NDWIRE_SRC_IO_CODED_ARRAY_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/status/status.h"
#include "src/codec/codec.h"
#include "src/io/archive.h"

namespace ndwire {

// An array that can hand over its chunks as they are stored, so that a copy
// need not quantize them again.
class CodedArray : public StoredArray {
 public:
  virtual const Codec& codec() const = 0;

  // Of a chunk of the grid.
  virtual size_t stored_size(uint64_t chunk) const = 0;
  // Fills `out`, of that size, with the bytes that DecodeChunk takes, and
  // checks them. Thread-safe. It serves an array that is not readable too.
  virtual absl::Status ReadStored(uint64_t chunk,
                                  std::span<std::byte> out) const = 0;
};

// Null unless `array` is stored with a lossy codec.
inline const CodedArray* AsLossy(const StoredArray& array) {
  const auto* coded = dynamic_cast<const CodedArray*>(&array);
  return coded != nullptr && coded->codec().lossy() ? coded : nullptr;
}

}  // namespace ndwire

#endif  // NDWIRE_SRC_IO_CODED_ARRAY_H_
