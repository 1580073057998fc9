// The header, and the envelopes around frames and chunks.

#ifndef NDWIRE_SRC_FORMAT_FRAME_H_
#define NDWIRE_SRC_FORMAT_FRAME_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "absl/status/statusor.h"
#include "ndwire/buffer.h"

namespace ndwire {

using ByteSpan = std::span<const std::byte>;

inline constexpr std::string_view kMagic = "\x89NDW";
inline constexpr size_t kMessageHeaderBytes = 8;
inline constexpr size_t kFileHeaderBytes = 24;
inline constexpr size_t kFrameHeadBytes = 8;
inline constexpr size_t kChecksumBytes = 8;
// The End frame of a file, which holds the index's offset.
inline constexpr size_t kTrailerBytes = 24;
// A framed chunk is its size, its bytes and their checksum.
inline constexpr size_t kChunkHeadBytes = 4;
inline constexpr size_t kChunkFramingBytes = kChunkHeadBytes + kChecksumBytes;

// `unit` is a power of two.
constexpr uint64_t AlignUp(uint64_t offset, uint64_t unit) {
  return (offset + unit - 1) & -unit;
}

// The DataLoss for input that has `size` bytes but needs `needed`.
absl::Status CutShort(uint64_t size, uint64_t needed);
// DataLoss, saying that `what` is damaged, unless the two are equal.
absl::Status CompareChecksums(std::string_view what, uint64_t computed,
                              uint64_t stored);

struct Header {
  bool file = false;
  // Of a file: its length, or 0 if it was written without seeking.
  uint64_t committed = 0;

  // `head` is the input's first kFileHeaderBytes, or all of it, and starts with
  // as much of the magic number as fits.
  static absl::StatusOr<Header> Parse(ByteSpan head);

  size_t size() const { return file ? kFileHeaderBytes : kMessageHeaderBytes; }
  // The first size() of them are the header.
  std::array<std::byte, kFileHeaderBytes> bytes() const;
};

// Folds a message's checksums, in order, into the seed of its End frame.
class Digest {
 public:
  void Add(uint64_t checksum);
  uint64_t value() const { return value_; }

 private:
  uint64_t value_ = 0;
};

enum class FrameKind : uint8_t {
  kArray = 1,
  kMetadata,
  kTree,
  kOrigin,
  kIndex,
  kEnd,
};

// "index frame"
std::string_view FrameName(FrameKind kind);

// Where a frame lies, and which it is. Offset 0 means none.
struct FrameRef {
  uint64_t offset = 0;
  uint64_t checksum = 0;

  bool operator==(const FrameRef&) const = default;
};

struct FrameHead {
  FrameKind kind;
  uint64_t body_size = 0;
  bool compressed = false;
  // A reader that does not know the kind may skip the frame.
  bool optional = false;

  static FrameHead Load(const std::byte* frame);

  uint64_t frame_size() const {
    return kFrameHeadBytes + AlignUp(body_size, 8) + kChecksumBytes;
  }
  // ResourceExhausted if the body is larger than its kind allows.
  absl::Status CheckSize() const;
  // The same for the frame read at `offset`, where it is DataLoss: no writer
  // makes such a frame, but one flipped bit does.
  absl::Status CheckSizeAt(uint64_t offset) const;
};

// Writes the frame_size() bytes of a frame, and returns its checksum.
uint64_t StoreFrame(const FrameHead& head, ByteSpan body, uint64_t seed,
                    std::byte* out);

// Checks a whole frame, which lies at `offset`, and returns its checksum.
absl::StatusOr<uint64_t> CheckFrame(ByteSpan frame, uint64_t offset,
                                    uint64_t seed);

// The body of a compressed frame that stands for `body`, or an empty buffer if
// a frame of this kind and size is better left as it is.
absl::StatusOr<Buffer> CompressBody(FrameKind kind, ByteSpan body);

// The body of a checked frame, expanded if it is compressed.
absl::StatusOr<Buffer> FrameBody(const Buffer& frame);

// Puts size and checksum around the `size` bytes at `out + kChunkHeadBytes`.
// Returns the checksum.
uint64_t FrameChunk(uint64_t chunk, size_t size, std::byte* out);

}  // namespace ndwire

#endif  // NDWIRE_SRC_FORMAT_FRAME_H_
