// Values -> byte planes; join.h is the way back.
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

namespace ndwire::simd {

inline constexpr size_t kSlack = 64;

// Byte p of each aligned little-endian value goes to `planes[p]`. If `count` is
// a multiple of kSlack, nothing is written past a plane.
void SplitPlanes(const std::byte* values, size_t count,
                 const Alignment& alignment, uint8_t* const* planes,
                 EncoderAhead& ahead);

// For callers with nothing to read ahead.
inline void SplitPlanes(const std::byte* values, size_t count,
                        const Alignment& alignment, uint8_t* const* planes) {
  EncoderAhead ahead(values);
  SplitPlanes(values, count, alignment, planes, ahead);
}

}  // namespace ndwire::simd

#endif  // NDWIRE_SRC_SIMD_PLANES_H_
