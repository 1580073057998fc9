// A plain decoder of lossless chunks, a bit at a time. It follows
// docs/codecs.md and shares nothing with src/.

#ifndef NDWIRE_TESTS_CODEC_REFERENCE_DECODER_H_
#define NDWIRE_TESTS_CODEC_REFERENCE_DECODER_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace ndwire {

// `count` values of `width` bytes, or nothing if the chunk is not valid.
std::optional<std::vector<uint64_t>> ReferenceDecode(
    std::span<const std::byte> chunk, int width, size_t count);

}  // namespace ndwire

#endif  // NDWIRE_TESTS_CODEC_REFERENCE_DECODER_H_
