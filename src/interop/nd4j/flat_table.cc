#include "src/interop/nd4j/flat_table.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "src/core/status.h"
#include "src/scalar/little_endian.h"

namespace ndwire::nd4j {
namespace {

constexpr size_t kOffsetBytes = sizeof(uint32_t);
// Of a vtable, and of a table: ND4J's are far smaller.
constexpr uint16_t kMaxBytes = 256;

absl::Status Malformed(uint64_t position) {
  return absl::DataLossError(
      absl::StrFormat("the FlatBuffer is malformed at byte %d", position));
}

absl::StatusOr<uint64_t> ReadOffset(Window& window, uint64_t position) {
  NDWIRE_ASSIGN_OR_RETURN(const uint32_t offset,
                          window.Number<uint32_t>(position));
  if (offset == 0 || offset >> 31 || (position | offset) % kOffsetBytes != 0) {
    return Malformed(position);
  }
  return position + offset;
}

}  // namespace

absl::StatusOr<FlatTable> FlatTable::At(Window& window, uint64_t position) {
  NDWIRE_ASSIGN_OR_RETURN(const uint32_t back,
                          window.Number<uint32_t>(position));
  const int64_t start =
      static_cast<int64_t>(position) - static_cast<int32_t>(back);
  if (start < 0 || start % 2 != 0) return Malformed(position);
  NDWIRE_ASSIGN_OR_RETURN(const uint16_t size, window.Number<uint16_t>(start));
  if (size < 4 || size > kMaxBytes || size % 2 != 0) return Malformed(start);
  NDWIRE_ASSIGN_OR_RETURN(const auto bytes, window.View(start, size));

  FlatTable table(window, position);
  Vtable& vtable = table.vtable_;
  for (size_t i = 0; i < std::min<size_t>(size / 2, vtable.size()); ++i) {
    vtable[i] = LoadLittle<uint16_t>(&bytes[2 * i]);
  }
  const uint16_t table_bytes = vtable[1];
  const auto inside = [&](uint16_t place) {
    return place == 0 || (place >= kOffsetBytes && place < table_bytes);
  };
  if (table_bytes < kOffsetBytes || table_bytes > kMaxBytes ||
      !std::all_of(vtable.begin() + 2, vtable.end(), inside)) {
    return Malformed(start);
  }
  return table;
}

absl::StatusOr<FlatTable> FlatTable::Follow(Window& window, uint64_t position) {
  NDWIRE_ASSIGN_OR_RETURN(const uint64_t target, ReadOffset(window, position));
  return At(window, target);
}

absl::StatusOr<uint64_t> FlatTable::Target(uint16_t slot) const {
  if (!Has(slot)) return Malformed(position_);
  return ReadOffset(*window_, position_ + Place(slot));
}

absl::StatusOr<FlatTable> FlatTable::Table(uint16_t slot) const {
  NDWIRE_ASSIGN_OR_RETURN(const uint64_t target, Target(slot));
  return At(*window_, target);
}

absl::StatusOr<ByteRange> FlatTable::Vector(uint16_t slot, size_t width) const {
  if (!Has(slot)) return ByteRange();
  NDWIRE_ASSIGN_OR_RETURN(const uint64_t target, Target(slot));
  NDWIRE_ASSIGN_OR_RETURN(const uint64_t count,
                          window_->Number<uint32_t>(target));
  const ByteRange elements = {target + kOffsetBytes, count * width};
  NDWIRE_RETURN_IF_ERROR(
      window_->source().CheckRange(elements.offset, elements.size));
  return elements;
}

}  // namespace ndwire::nd4j
