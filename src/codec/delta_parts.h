// What the encoder and the decoder of delta chunks share. A chunk selects some
// values, and then codes those against the base's.

#ifndef NDWIRE_SRC_CODEC_DELTA_PARTS_H_
#define NDWIRE_SRC_CODEC_DELTA_PARTS_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "absl/status/statusor.h"
#include "ndwire/dtype.h"
#include "src/codec/sample.h"
#include "src/scalar/cells.h"

namespace ndwire::delta {

enum class Selection : uint8_t { kNone, kAll, kBitmap, kGaps };
enum class Coding : uint8_t { kValues, kDifferences, kCells };

// The selected values, and the base's at their places.
struct Changes {
  Values old;
  Values values;
};

// The cells of a type that has them, with no dead bits and exponent 1.
std::optional<Cells> CellsOf(DType dtype);
Cells WithDeadBits(Cells cells, uint32_t bits);
constexpr uint32_t HighestExponent(const Cells& cells) {
  return (1U << (cells.magnitude_bits - cells.mantissa_bits)) - 1;
}

// This thread's working memory, valid until its next call for that use. It is
// followed by the slack that kernels need.
enum class Use : uint8_t {
  kBitmap,
  kPositions,
  kOld,
  kValues,
  kSymbols,
  kSamples,
  kSwappedBase,
  kSwappedValues,
};
absl::StatusOr<std::span<std::byte>> Room(Use use, size_t size);

// `values` themselves, but on a big-endian host a swapped copy in `use`.
absl::StatusOr<std::span<const std::byte>> AsLittleEndian(
    DType dtype, std::span<const std::byte> values, Use use);

// The base is hashed in pieces, so that each can be compared while it is in the
// cache.
inline constexpr size_t kHashPieceBytes = size_t{64} << 10;

// Of little-endian values that follow whole pieces whose hash is `before`.
uint64_t HashOfBase(std::span<const std::byte> base, uint64_t before = 0);

// Copies the values at `positions` to `to`.
void GatherAt(const Values& values, std::span<const uint32_t> positions,
              std::byte* to);

}  // namespace ndwire::delta

#endif  // NDWIRE_SRC_CODEC_DELTA_PARTS_H_
