// A plain decoder of delta chunks. It follows docs/deltas.md and shares nothing
// with src/.

#ifndef NDWIRE_TESTS_CODEC_REFERENCE_DELTA_H_
#define NDWIRE_TESTS_CODEC_REFERENCE_DELTA_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace ndwire {

// The new values, or nothing if the chunk is not valid. `mantissa_bits` is of a
// float of 2 or 4 bytes, else 0. The base's hash is not looked at.
std::optional<std::vector<uint64_t>> ReferenceDecodeDelta(
    std::span<const std::byte> chunk, int width, int mantissa_bits,
    std::vector<uint64_t> base);

}  // namespace ndwire

#endif  // NDWIRE_TESTS_CODEC_REFERENCE_DELTA_H_
