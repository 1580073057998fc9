// The bytes of one chunk <-> its values. Nothing here knows of files.

#ifndef NDWIRE_SRC_CODEC_CODEC_H_
#define NDWIRE_SRC_CODEC_CODEC_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "ndwire/dtype.h"
#include "src/scalar/block_format.h"
#include "src/simd/stores.h"

namespace ndwire {

struct Codec {
  enum class Kind : uint8_t {
    kRaw,
    kZstd,
    kAuto,
    kFast,
    kBits,
    kAbs,
    kRel,
    kBlocks
  };

  static Codec Blocks(BlockFormat format) {
    return {.kind = Kind::kBlocks, .format = format};
  }

  Kind kind = Kind::kAuto;
  // Of kZstd.
  int level = 0;
  // Of kBits, kAbs and kRel: the number in the spec.
  double target = 0;
  // Of kBlocks.
  BlockFormat format = BlockFormat::kQ80;

  bool lossy() const { return kind >= Kind::kBits; }
  bool operator==(const Codec&) const = default;
};

// InvalidArgument lists the valid specs.
absl::StatusOr<Codec> ParseCodec(std::string_view spec);
std::string CodecSpec(const Codec& codec);

// Of kBits, kAbs and kRel.
bool HasValidTarget(const Codec& codec);
// Unimplemented for a block format that can only be listed and copied.
absl::Status CheckDecodable(const Codec& codec);

// Whether lossy codecs apply: float16, bfloat16, float32 and float64.
constexpr bool CanBeLossy(DType dtype) {
  return IsFloat(dtype) && DTypeSize(dtype) > 1;
}

// No chunk holds more bytes of values.
inline constexpr size_t kMaxChunkBytes = size_t{64} << 20;

struct ChunkType {
  // Of fixed width. The bytes of a text array are given as kString or kBytes.
  DType dtype;
  // Elements along the fastest axis and the two fastest, or 0. They are hints
  // to the encoder only; but of kBlocks, `row` is where blocks start anew.
  size_t row = 0;
  size_t sheet = 0;
};

// These two are for exact codecs; lossy.h has the others.
//
// The room that EncodeChunk needs for `size` bytes of values.
size_t EncodedChunkBound(const Codec& codec, size_t size);

// Codes `values`, which are in host byte order and not empty, and returns how
// much of `out` they took; it may write to the rest. kRaw gives them
// little-endian. The result depends on nothing but the arguments.
absl::StatusOr<size_t> EncodeChunk(const Codec& codec, const ChunkType& type,
                                   std::span<const std::byte> values,
                                   std::span<std::byte> out);

// Fills all of `values`, or returns DataLoss, or Unimplemented for a method of
// a newer ndwire. `coded` may be untrusted. No pointer needs to be aligned.
absl::Status DecodeChunk(const Codec& codec, const ChunkType& type,
                         std::span<const std::byte> coded,
                         std::span<std::byte> values, Stores stores);

}  // namespace ndwire

#endif  // NDWIRE_SRC_CODEC_CODEC_H_
