// The plane coder: a ChunkCode, then blocks of little-endian values coded by
// it. A value that the code cannot express is a miss, and is stored whole after
// its block, so any code can hold any values.

#ifndef NDWIRE_SRC_CODEC_PLANES_H_
#define NDWIRE_SRC_CODEC_PLANES_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/status/statusor.h"
#include "src/codec/cursor.h"
#include "src/codec/plane_code.h"
#include "src/simd/stores.h"

namespace ndwire {

// A miss takes its position in the block, and its value.
constexpr size_t MissBytes(int width) { return sizeof(uint16_t) + width; }

// Returns the number of misses. Fails `out` if it is too small; simd::kSlack
// bytes after it may be overwritten.
absl::StatusOr<size_t> EncodePlanes(const ChunkCode& code,
                                    std::span<const std::byte> values,
                                    OutCursor& out);

// Call simd::FinishStreaming before another thread reads the values.
absl::Status DecodePlanes(std::span<const uint8_t> coded, int width,
                          std::span<std::byte> values, Stores stores);

}  // namespace ndwire

#endif  // NDWIRE_SRC_CODEC_PLANES_H_
