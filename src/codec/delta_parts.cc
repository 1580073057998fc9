#include "src/codec/delta_parts.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "src/core/allocator.h"
#include "src/core/status.h"
#include "src/scalar/width.h"
#include "src/simd/checksum.h"
#include "src/simd/copy.h"
#include "src/simd/planes.h"

namespace ndwire::delta {

std::optional<Cells> CellsOf(DType dtype) {
  const DTypeInfo& type = Info(Info(dtype).component);
  if (type.kind != DTypeKind::kFloat || (type.size != 2 && type.size != 4)) {
    return std::nullopt;
  }
  return Cells{.width = type.size,
               .dead_bits = 0,
               .mantissa_bits = type.mantissa_bits,
               .magnitude_bits = type.bits - 1U,
               .exponent = 1};
}

Cells WithDeadBits(Cells cells, uint32_t bits) {
  cells.dead_bits += bits;
  cells.mantissa_bits -= bits;
  cells.magnitude_bits -= bits;
  return cells;
}

absl::StatusOr<std::span<std::byte>> Room(Use use, size_t size) {
  thread_local std::array<Scratch, 8> scratch;
  NDWIRE_ASSIGN_OR_RETURN(
      const std::span room,
      scratch[static_cast<size_t>(use)].Get(size + simd::kSlack));
  return room.first(size);
}

absl::StatusOr<std::span<const std::byte>> AsLittleEndian(
    DType dtype, std::span<const std::byte> values, Use use) {
  if (std::endian::native == std::endian::little || IsText(dtype)) {
    return values;
  }
  NDWIRE_ASSIGN_OR_RETURN(const std::span swapped, Room(use, values.size()));
  const size_t width = DTypeSize(Info(dtype).component);
  simd::SwapBytes(values.data(), swapped.data(), values.size() / width, width);
  return swapped;
}

uint64_t HashOfBase(std::span<const std::byte> base, uint64_t before) {
  for (size_t at = 0; at < base.size(); at += kHashPieceBytes) {
    before = simd::Checksum(
        base.subspan(at, std::min(kHashPieceBytes, base.size() - at)), before);
  }
  return before;
}

void GatherAt(const Values& values, std::span<const uint32_t> positions,
              std::byte* to) {
  WithUnsigned(values.width, [&]<typename T>(T) {
    const std::byte* const from = values.bytes.data();
    std::byte* next = to;
    for (const uint32_t position : positions) {
      std::memcpy(next, from + position * sizeof(T), sizeof(T));
      next += sizeof(T);
    }
  });
}

}  // namespace ndwire::delta
