// All that a file says of one array, as a plain struct.

#ifndef NDWIRE_SRC_FORMAT_DESCRIPTOR_H_
#define NDWIRE_SRC_FORMAT_DESCRIPTOR_H_

#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "ndwire/reader.h"
#include "src/codec/codec.h"
#include "src/format/chunk_grid.h"
#include "src/format/frame.h"

namespace ndwire {

// The text of a text array is cut into chunks of this size.
inline constexpr uint64_t kTextChunkBytes = uint64_t{1} << 20;

constexpr uint64_t CountTextChunks(uint64_t text_bytes) {
  return text_bytes / kTextChunkBytes + (text_bytes % kTextChunkBytes != 0);
}

// A MeasuredError, as two little-endian float64.
inline constexpr size_t kErrorChunkBytes = 16;

// The type of the values in the chunks of the grid: of text, the lengths.
constexpr DType GridType(DType dtype) {
  return IsText(dtype) ? DType::kUint64 : dtype;
}

// The distinct rows of an array, which its extra chunks hold. The chunks of its
// grid then hold a uint32_t for each of their rows.
struct RowDictionary {
  // The elements of a row, or 0 if there is no dictionary.
  uint64_t length = 0;
  uint64_t count = 0;
};

// A tie has only `info.name` and `info.tied_to`, and no chunks.
struct Descriptor {
  ArrayInfo info;
  // Of an unknown codec this says only that it is not raw.
  Codec codec;
  // Of raw elements.
  std::endian byte_order = std::endian::little;
  uint64_t alignment = 8;

  ChunkGrid grid;
  // The bytes of an element in the grid's chunks.
  uint64_t item_size = 0;
  // The bytes of all of them.
  uint64_t grid_bytes = 0;
  uint64_t extra_chunks = 0;
  // Of text: where the text of each chunk of the grid ends.
  std::vector<uint64_t> text_ends;
  RowDictionary dictionary;

  bool raw() const { return codec.kind == Codec::Kind::kRaw; }
  uint64_t chunks() const { return grid.size() + extra_chunks; }
  // A lossy array's one extra chunk, if it has it, is its MeasuredError.
  bool is_error_chunk(uint64_t chunk) const {
    return codec.lossy() && chunk == grid.size() && extra_chunks != 0;
  }
  // The chunks that lie side by side without framing. They come first.
  uint64_t raw_chunks() const { return raw() ? grid.size() : 0; }
  uint64_t text_bytes() const {
    return text_ends.empty() ? 0 : text_ends.back();
  }

  // Of the dictionary.
  uint64_t row_bytes() const { return dictionary.length * item_size; }
  uint64_t rows_per_chunk() const { return kBandBytes / row_bytes(); }
  // What the text or the dictionary takes.
  uint64_t needed_extra_chunks() const;

  // The bytes of a chunk's values, as its codec sees them.
  size_t decoded_size(uint64_t chunk) const;
  // These two are for a readable array.
  ChunkType chunk_type(uint64_t chunk) const;
  // The width of the values whose bytes differ in order between a raw chunk and
  // this host, or 0.
  size_t swap_width() const;
};

// Fills in the grid, its sizes (but an unknown item_size) and
// info.decoded_bytes, but for the text. Refuses a name, shape or chunk shape
// that a file cannot hold, with InvalidArgument or ResourceExhausted.
absl::Status CompleteDescriptor(Descriptor& descriptor);

// InvalidArgument unless a tensor of this type and shape can have `params`.
absl::Status CheckParams(DType dtype, const Dims& shape,
                         const TypeParams& params);

// The body of the Array frame, valid until this thread calls again.
absl::StatusOr<ByteSpan> EncodeDescriptor(const Descriptor& descriptor);

// `body` is aligned to 8. Something too new to read is no error, but is told in
// `info.readable`. Leaves `info.stored_bytes` 0.
absl::Status ParseDescriptor(ByteSpan body, Descriptor& descriptor);

// The name alone, as a view of `body`.
absl::StatusOr<std::string_view> ParseName(ByteSpan body);

// `array "NAME": message`. OK stays OK.
absl::Status InArray(const absl::Status& status, std::string_view name);

}  // namespace ndwire

#endif  // NDWIRE_SRC_FORMAT_DESCRIPTOR_H_
