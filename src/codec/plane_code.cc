#include "src/codec/plane_code.h"

#include <algorithm>
#include <bit>

#include "absl/strings/str_format.h"

namespace ndwire {
namespace {

// The level of each symbol counted from 1, or 0 for one that has no code. Only
// the rows of 16 symbols that are in use are stored.
using Depths = std::array<uint8_t, 256>;
constexpr size_t kRow = 16;

void WriteCode(const PrefixCode& code, OutCursor& out) {
  Depths depths{};
  unsigned rows = 0;
  const uint8_t* symbol = code.symbols.data();
  for (size_t depth = 0; depth < code.levels.size(); ++depth) {
    out.Put(code.levels[depth].bits, 1);
    for (int leaf = 0; leaf < code.levels[depth].leaves; ++leaf, ++symbol) {
      depths[*symbol] = depth + 1;
      rows |= 1U << *symbol / kRow;
    }
  }
  out.Put(rows, sizeof(uint16_t));
  for (; rows != 0; rows &= rows - 1) {
    uint64_t row = 0;
    for (size_t i = 0; i < kRow; ++i) {
      row |= uint64_t{depths[std::countr_zero(rows) * kRow + i]} << 4 * i;
    }
    out.Put(row, sizeof(row));
  }
}

void WritePlane(const PlaneCode& plane, OutCursor& out) {
  out.Put(plane.code.levels.size() << 4 | plane.field.bits, 1);
  if (plane.coded()) {
    WriteCode(plane.code, out);
  } else if (!plane.whole()) {
    out.Put(plane.field.shift, 1);
    out.Put(*plane.fill, 1);
  }
}

bool ReadCode(size_t levels, InCursor& in, PrefixCode& code) {
  const uint8_t* const bits = in.Take(levels);
  // In order of symbol, each with its depth above it.
  std::array<uint16_t, 256> found;
  size_t count = 0;
  std::array<int, kMaxLevels + 1> leaves{};
  for (uint64_t rows = in.Get(sizeof(uint16_t)); rows != 0; rows &= rows - 1) {
    uint64_t row = in.Get(sizeof(row));
    for (size_t i = 0; i < kRow; ++i, row >>= 4) {
      found[count] = (row & 15) << 8 | (std::countr_zero(rows) * kRow + i);
      count += (row & 15) != 0 ? 1 : 0;
      ++leaves[row & 15];
    }
  }
  if (!in.ok() || count == 0) return false;

  std::array<size_t, kMaxLevels + 1> next_rank{};
  size_t placed = 0;
  int open = 1;
  for (size_t depth = 1; depth <= levels; ++depth) {
    const Level level = {bits[depth - 1], leaves[depth]};
    if (open <= 0 || level.bits < 1 || level.bits > kMaxDigitBits ||
        open << level.bits > kMaxNodes) {
      return false;
    }
    open = (open << level.bits) - level.leaves;
    code.levels.push_back(level);
    next_rank[depth] = placed;
    placed += level.leaves;
  }
  if (open < 0 || placed != count) return false;
  code.symbols.resize(count);
  for (size_t i = 0; i < count; ++i) {
    code.symbols[next_rank[found[i] >> 8]++] = found[i] & 255;
  }
  return true;
}

bool ReadPlane(InCursor& in, PlaneCode& plane) {
  const uint64_t head = in.Get(1);
  plane.field.bits = static_cast<int>(head & 15);
  if (const size_t levels = head >> 4; levels > 0) {
    plane.fill.reset();
    return plane.field.bits < 8 && ReadCode(levels, in, plane.code) &&
           std::ranges::max(plane.code.symbols) < 256 >> plane.field.bits;
  }
  if (plane.field.bits >= 8) return plane.field.bits == 8;
  plane.field.shift = static_cast<int>(in.Get(1));
  plane.fill = in.Get(1);
  return plane.field.shift < 8 && (*plane.fill & plane.field.mask()) == 0;
}

}  // namespace

size_t ChunkCode::Passes() const {
  size_t passes = alignment.width;
  for (int p = 0; p < alignment.width; ++p) {
    passes +=
        (planes[p].field.bits % 8 != 0 ? 1 : 0) + (planes[p].coded() ? 2 : 0);
  }
  return passes;
}

void WriteChunkCode(const ChunkCode& code, OutCursor& out) {
  const int width = code.alignment.width;
  out.Put(code.alignment.rotation, 1);
  out.Put(code.alignment.sign_drop, 1);
  out.Put(code.alignment.bias, width);
  for (int p = 0; p < width; ++p) WritePlane(code.planes[p], out);
}

absl::StatusOr<ChunkCode> ReadChunkCode(int width, InCursor& in) {
  ChunkCode code;
  code.alignment.width = width;
  code.alignment.rotation = static_cast<int>(in.Get(1));
  code.alignment.sign_drop = static_cast<int>(in.Get(1));
  code.alignment.bias = in.Get(width);
  if (const int shift =
          std::max(code.alignment.rotation, code.alignment.sign_drop);
      shift >= 8 * width) {
    return absl::DataLossError(
        absl::StrFormat("it shifts values of %d bits by %d", 8 * width, shift));
  }
  for (int p = 0; p < width; ++p) {
    if (!ReadPlane(in, code.planes[p]) || !in.ok()) {
      return absl::DataLossError(
          absl::StrFormat("the code of byte plane %d is not valid", p));
    }
  }
  return code;
}

}  // namespace ndwire
