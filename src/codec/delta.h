// The bytes of one chunk <-> its values, given the values of a base at the same
// places. docs/deltas.md has the bytes.

#ifndef NDWIRE_SRC_CODEC_DELTA_H_
#define NDWIRE_SRC_CODEC_DELTA_H_

#include <cstddef>
#include <span>

#include "absl/status/statusor.h"
#include "src/codec/codec.h"
#include "src/simd/stores.h"

namespace ndwire {

// The room that EncodeDelta needs for `size` bytes of values.
size_t DeltaBound(size_t size);

// As EncodeChunk, under `auto` or `fast`. `base` has the size of `values`. The
// result is at most 10 bytes larger than they are.
absl::StatusOr<size_t> EncodeDelta(const ChunkType& type, bool fast,
                                   std::span<const std::byte> base,
                                   std::span<const std::byte> values,
                                   std::span<std::byte> out);

// Whether `base` has the hash that `coded` starts with.
absl::StatusOr<bool> IsBaseOf(std::span<const std::byte> coded, DType dtype,
                              std::span<const std::byte> base);

// Whether `coded` changes every value. Decoding then has work to do while the
// base comes from memory, and is best done before IsBaseOf.
bool IsDenseDelta(std::span<const std::byte> coded);

// As DecodeChunk. It does not look at the hash. `values` may be `base` itself,
// or empty to find out only whether the chunk would decode.
absl::Status DecodeDelta(DType dtype, std::span<const std::byte> coded,
                         std::span<const std::byte> base,
                         std::span<std::byte> values, Stores stores);

}  // namespace ndwire

#endif  // NDWIRE_SRC_CODEC_DELTA_H_
