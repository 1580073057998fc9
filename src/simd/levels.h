// One level of a prefix code at a time, with no serial bit reader. Buffers need
// the slack that planes.h describes.

#ifndef NDWIRE_SRC_SIMD_LEVELS_H_
#define NDWIRE_SRC_SIMD_LEVELS_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "src/scalar/planes.h"
#include "src/simd/miss_map.h"
#include "src/simd/read_ahead.h"

namespace ndwire::simd {

// A map of bytes. Short vectors look up 16 entries at a time, so it tracks
// which rows of 16 hold anything but `fill`.
class ByteTable {
 public:
  // Uninitialized, so that an array of tables costs nothing until it is used.
  ByteTable() = default;
  // No index will reach `size`.
  ByteTable(int size, uint8_t fill) : size_(size), rows_(0), fill_(fill) {
    entries_.fill(fill);
  }

  void Set(int index, uint8_t entry) {
    entries_[index] = entry;
    if (entry != fill_) rows_ |= 1U << (index / 16);
  }

  const uint8_t* entries() const { return entries_.data(); }
  int size() const { return size_; }
  uint8_t fill() const { return fill_; }
  unsigned rows() const { return rows_; }

 private:
  alignas(64) std::array<uint8_t, 256> entries_;
  int size_;
  unsigned rows_;
  uint8_t fill_;
};

// Encoding goes by rank: a symbol's place in the code, shortest first.

// Sets `ranks[i]` to the table's entry for `plane[i] >> shift`. An entry of
// `symbols` or more is a miss: it gives rank 0, and is marked as by PackField.
void RankSymbols(const uint8_t* plane, size_t count, int shift,
                 const ByteTable& table, int symbols, uint8_t* ranks,
                 MissMap& misses, EncoderAhead& ahead);

// Packs the digit of each rank. Then keeps only the ranks from `deeper` up, and
// returns their number.
size_t EncodeLevel(uint8_t* ranks, size_t count, const ByteTable& digits,
                   int bits, int deeper, uint8_t* packed, EncoderAhead& ahead);

// Decoding goes down the levels to find each value's leaf, then back up to
// merge the symbols in order.

// Finds the node of each value, and returns how many are not leaves. `nodes`
// holds their parents in the level `above`, or is only written if that is null:
// all had the same parent. Unless `parents` is null, the nodes that are not
// leaves are copied to it.
size_t DescendLevel(const uint8_t* packed, size_t count, const Level* above,
                    Level level, uint8_t* nodes, uint8_t* parents,
                    ReadAhead& ahead);

// Replaces each leaf in `nodes` by its symbol, and each other node by the next
// byte of `deeper`, which is null if all are leaves.
void AscendLevel(uint8_t* nodes, size_t count, const ByteTable& symbols,
                 const uint8_t* deeper, ReadAhead& ahead);

}  // namespace ndwire::simd

#endif  // NDWIRE_SRC_SIMD_LEVELS_H_
