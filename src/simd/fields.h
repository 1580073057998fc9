// The bits of a byte plane that are stored uncoded. Buffers need the slack that
// planes.h describes.

#ifndef NDWIRE_SRC_SIMD_FIELDS_H_
#define NDWIRE_SRC_SIMD_FIELDS_H_

#include <cstddef>
#include <cstdint>
#include <optional>

#include "src/scalar/planes.h"
#include "src/simd/miss_map.h"
#include "src/simd/read_ahead.h"

namespace ndwire::simd {

// Packs the field, of 0 to 7 bits, of each byte. Given a `fill`, marks the
// bytes whose other bits differ from it, and perhaps some in the slack.
void PackField(const uint8_t* plane, size_t count, Field field,
               std::optional<uint8_t> fill, uint8_t* packed, MissMap& misses,
               EncoderAhead& ahead);

// Unpacks the field, of 1 to 7 bits, of each byte. The other bits become
// `fill`; without one they stay, and the field must have been 0.
void UnpackField(const uint8_t* packed, size_t count, Field field,
                 std::optional<uint8_t> fill, uint8_t* plane, ReadAhead& ahead);

}  // namespace ndwire::simd

#endif  // NDWIRE_SRC_SIMD_FIELDS_H_
