// Byte planes -> values: the inverse of SplitPlanes. Buffers need the slack
// that planes.h describes.

#ifndef NDWIRE_SRC_SIMD_JOIN_H_
#define NDWIRE_SRC_SIMD_JOIN_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "src/scalar/planes.h"
#include "src/simd/levels.h"
#include "src/simd/read_ahead.h"
#include "src/simd/stores.h"

namespace ndwire::simd {

// Joining waits for memory, so the last steps of decoding cost nothing if they
// are left to it.
struct JoinInput {
  // The most leaves that `symbols` may have.
  static constexpr int kMaxLeaves = 16;

  std::array<const uint8_t*, kMaxWidth> planes{};

  // Unless null, the top plane still needs AscendLevel with these.
  const ByteTable* symbols = nullptr;
  const uint8_t* deeper = nullptr;

  // Unless null, this field, which must not wrap, is still to be unpacked and
  // added to the top plane if `in_top`, or else the lowest.
  const uint8_t* packed = nullptr;
  Field field;
  bool in_top = false;
};

// Call FinishStreaming before another thread reads the values.
void JoinPlanes(const JoinInput& input, size_t count,
                const Alignment& alignment, std::byte* values, Stores stores,
                ReadAhead& ahead);

}  // namespace ndwire::simd

#endif  // NDWIRE_SRC_SIMD_JOIN_H_
