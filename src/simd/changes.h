// Finding the values that differ from older ones, and putting them back. All
// are little-endian, of `width` bytes. A bitmap is as in sparse.h; it and the
// `marked` values need the slack that planes.h describes.

#ifndef NDWIRE_SRC_SIMD_CHANGES_H_
#define NDWIRE_SRC_SIMD_CHANGES_H_

#include <cstddef>
#include <cstdint>

#include "src/simd/stores.h"

namespace ndwire::simd {

// Marks the values that differ, and returns their number. The bitmap is filled
// up with zeros to a whole number of 64 bits.
size_t MarkChanges(const std::byte* old, const std::byte* values, size_t count,
                   int width, uint8_t* bitmap);

// Lists their positions instead. `positions` needs slack too. Meanwhile it
// fetches as many values again from after both, for the next call.
size_t ListChanges(const std::byte* old, const std::byte* values, size_t count,
                   int width, uint32_t* positions);

// Copies the marked values to `marked`.
void GatherMarked(const std::byte* values, const uint8_t* bitmap, size_t count,
                  int width, std::byte* marked);

// `values` become `old`, which they may be, but with `marked` at the marks.
// Call FinishStreaming before another thread reads them.
void ScatterMarked(const std::byte* old, const uint8_t* bitmap,
                   const std::byte* marked, size_t count, int width,
                   std::byte* values, Stores stores);

// ZigZag(value - old), and back. The output may be either input.
void SubtractOld(const std::byte* old, const std::byte* values, size_t count,
                 int width, std::byte* differences);
void AddOld(const std::byte* old, const std::byte* differences, size_t count,
            int width, std::byte* values);

}  // namespace ndwire::simd

#endif  // NDWIRE_SRC_SIMD_CHANGES_H_
