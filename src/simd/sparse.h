// Values <-> a bitmap of those that differ from a common one, and those values.
// All are little-endian, of `width` bytes. `bitmap` and `others` need the slack
// that planes.h describes.

#ifndef NDWIRE_SRC_SIMD_SPARSE_H_
#define NDWIRE_SRC_SIMD_SPARSE_H_

#include <cstddef>
#include <cstdint>

#include "src/simd/stores.h"

namespace ndwire::simd {

// Returns the number of others. Bits of the bitmap's last byte past `count`
// are 0.
size_t GatherOthers(const std::byte* values, size_t count, int width,
                    uint64_t common, uint8_t* bitmap, uint8_t* others);

// The number of set bits among the first `count`.
size_t CountBits(const uint8_t* bitmap, size_t count);

// If the others are `all_alike`, as in a mask, kSlack bytes of them are enough.
// Call FinishStreaming before another thread reads the values.
void ScatterOthers(const uint8_t* bitmap, const uint8_t* others, bool all_alike,
                   size_t count, int width, uint64_t common, std::byte* values,
                   Stores stores);

}  // namespace ndwire::simd

#endif  // NDWIRE_SRC_SIMD_SPARSE_H_
