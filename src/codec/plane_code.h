// How each byte plane of a chunk is stored, and that description's own bytes.

#ifndef NDWIRE_SRC_CODEC_PLANE_CODE_H_
#define NDWIRE_SRC_CODEC_PLANE_CODE_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "src/codec/cursor.h"
#include "src/codec/prefix_code.h"
#include "src/scalar/planes.h"

namespace ndwire {

struct PlaneCode {
  bool whole() const { return field.bits == 8; }
  bool coded() const { return !fill; }

  // The bits that are stored as they are. Of a coded plane, the lowest.
  Field field = {.bits = 8};
  // The other bits are `fill` or, without one, a symbol of `code`.
  std::optional<uint8_t> fill = 0;
  PrefixCode code;
};

struct ChunkCode {
  // About how many planes' worth of bytes the kernels go through, either way.
  size_t Passes() const;

  Alignment alignment;
  // One for each byte of a value.
  std::array<PlaneCode, kMaxWidth> planes;
};

void WriteChunkCode(const ChunkCode& code, OutCursor& out);

// Any code that this accepts is safe to decode with.
absl::StatusOr<ChunkCode> ReadChunkCode(int width, InCursor& in);

}  // namespace ndwire

#endif  // NDWIRE_SRC_CODEC_PLANE_CODE_H_
