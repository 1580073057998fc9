// Values <-> byte planes.
//
// To need no scalar tail, these kernels and those of fields.h and levels.h work
// in whole vectors: a plane or a run of packed digits must be followed by
// kSlack bytes that may be read and, in an output, overwritten. Values need
// none.

#ifndef NDWIRE_SRC_SIMD_PLANES_H_
#define NDWIRE_SRC_SIMD_PLANES_H_

#include <cstddef>
#include <cstdint>

#include "src/scalar/planes.h"
#include "src/simd/read_ahead.h"
#include "src/simd/stores.h"

namespace ndwire::simd {

inline constexpr size_t kSlack = 64;

// Byte p of each aligned little-endian value goes to `planes[p]`. If `count` is
// a multiple of kSlack, nothing is written past a plane.
void SplitPlanes(const std::byte* values, size_t count,
                 const Alignment& alignment, uint8_t* const* planes,
                 ReadAhead& ahead);

// The inverse. Call FinishStreaming before another thread reads the values.
void JoinPlanes(const uint8_t* const* planes, size_t count,
                const Alignment& alignment, std::byte* values, Stores stores,
                ReadAhead& ahead);

// For callers with nothing to read ahead.
inline void SplitPlanes(const std::byte* values, size_t count,
                        const Alignment& alignment, uint8_t* const* planes) {
  ReadAhead ahead(values);
  SplitPlanes(values, count, alignment, planes, ahead);
}
inline void JoinPlanes(const uint8_t* const* planes, size_t count,
                       const Alignment& alignment, std::byte* values,
                       Stores stores) {
  ReadAhead ahead(planes);
  JoinPlanes(planes, count, alignment, values, stores, ahead);
}

}  // namespace ndwire::simd

#endif  // NDWIRE_SRC_SIMD_PLANES_H_
