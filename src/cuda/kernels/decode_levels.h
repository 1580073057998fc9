// Decoding the prefix code of one plane of a block (docs/codecs.md).

#ifndef NDWIRE_SRC_CUDA_KERNELS_DECODE_LEVELS_H_
#define NDWIRE_SRC_CUDA_KERNELS_DECODE_LEVELS_H_

#include <cstddef>
#include <cstdint>

#include "src/cuda/jobs.h"
#include "src/cuda/kernels/block.h"
#include "src/cuda/kernels/plane_rows.h"
#include "src/scalar/planes.h"

namespace ndwire::cuda {

// The bytes of a block, read as aligned words. Positions count bits. Every read
// starts within a part that Take has granted, or less than kReadSlack after it.
class CodedBlock {
 public:
  NDWIRE_DEVICE CodedBlock(const std::byte* bytes, uint32_t size) {
    const auto skew =
        static_cast<uint32_t>(reinterpret_cast<uintptr_t>(bytes) % 4);
    words_ = reinterpret_cast<const uint32_t*>(bytes - skew);
    next_ = 8 * skew;
    end_ = next_ + 8 * size;
  }

  NDWIRE_DEVICE bool ok() const { return next_ <= end_; }
  NDWIRE_DEVICE uint32_t bytes_left() const { return (end_ - next_) / 8; }

  // The position of the next run of digits, which is there if ok() still holds.
  NDWIRE_DEVICE uint32_t Take(uint32_t count, int bits) {
    const uint32_t position = next_;
    next_ += 8 * static_cast<uint32_t>(PackedSize(count, bits));
    return position;
  }

  template <int kCount>
  NDWIRE_DEVICE void ReadWords(uint32_t position, uint32_t* out) const {
    uint32_t words[kCount + 1];
    NDWIRE_UNROLL
    for (int i = 0; i <= kCount; ++i) {
      words[i] = Read<uint32_t>(words_ + position / 32 + i);
    }
    NDWIRE_UNROLL
    for (int i = 0; i < kCount; ++i) {
      out[i] = FunnelRight(words[i], words[i + 1], position);
    }
  }

  NDWIRE_DEVICE uint32_t WordAt(uint32_t position) const {
    uint32_t word;
    ReadWords<1>(position, &word);
    return word;
  }

 private:
  const uint32_t* words_;
  uint32_t next_;
  uint32_t end_;
};

struct LevelTables {
  // A first level of at most this many bits is decoded two values at a time.
  static constexpr int kPairBits = 4;

  // For even and odd levels. A leaf gives its symbol, and any other node its
  // number as a parent.
  uint8_t nodes[2][256];
  // The entries of two nodes, and in the top bits whether each goes on.
  uint32_t pairs[1 << 2 * kPairBits];
};

// Goes down the levels. A value's byte holds its parent until it has a symbol.
class LevelDecoder {
 public:
  NDWIRE_DEVICE LevelDecoder(const DecodeCode& code, LevelTables& tables,
                             PlaneRows& plane)
      : code_(code), tables_(tables), plane_(plane) {}

  // Stops, and leaves `in` not ok, at a level that is cut short.
  NDWIRE_DEVICE void Decode(uint32_t count, CodedBlock& in, Block& block) {
    PerThread<RowSet> open;
    PerThread<uint32_t> before;
    const bool by_pairs = code_.levels[0].bits <= LevelTables::kPairBits;
    block.ForEach([&](int thread) {
      open[thread] = RowSet::All(count, thread);
      before[thread] = thread * kRowValues;
      tables_.nodes[0][thread] = Entry(0, 0, thread);
      if (by_pairs) tables_.pairs[thread] = PairEntry(thread);
    });
    uint32_t rank = 0;
    for (uint32_t depth = 0; depth < code_.depth && count > 0; ++depth) {
      const LevelForm level = code_.levels[depth];
      const uint32_t start = in.Take(count, level.bits);
      if (!in.ok()) return;
      rank += level.leaves;
      count = block.ExclusiveSum(before, [&](int thread) {
        const uint32_t position = start + before[thread] * level.bits;
        RowSet& set = open[thread];
        if (depth == 0 && by_pairs) {
          DescendByPairs(in, position, level.bits, plane_.words[thread], set);
        } else if (level.one_parent) {
          Descend<true>(in, position, depth, plane_.row(thread), set);
        } else {
          Descend<false>(in, position, depth, plane_.row(thread), set);
        }
        if (depth + 1 < code_.depth) {
          tables_.nodes[~depth & 1][thread] = Entry(depth + 1, rank, thread);
        }
        return set.size();
      });
    }
  }

 private:
  // The nodes from this number up go on to the next level.
  NDWIRE_DEVICE uint32_t FirstParent(uint32_t depth) const {
    return depth + 1 < code_.depth ? code_.levels[depth].leaves : 256;
  }

  // `rank` is that of the level's first leaf.
  NDWIRE_DEVICE uint8_t Entry(uint32_t depth, uint32_t rank,
                              uint32_t node) const {
    const uint32_t leaves = code_.levels[depth].leaves;
    if (node < leaves) return code_.symbols[rank + node];
    return node < FirstParent(depth) ? 0 : node - leaves;
  }

  NDWIRE_DEVICE uint32_t PairEntry(uint32_t digits) const {
    const int bits = code_.levels[0].bits;
    const uint32_t first = digits & ((1U << bits) - 1);
    const uint32_t second = digits >> bits;
    return Entry(0, 0, first) | Entry(0, 0, second) << 8 |
           uint32_t{first >= FirstParent(0)} << 31 |
           uint32_t{second >= FirstParent(0)} << 30;
  }

  NDWIRE_DEVICE void DescendByPairs(const CodedBlock& in, uint32_t position,
                                    int bits, uint32_t* row,
                                    RowSet& open) const {
    if (open.halves[0] == 0) return;
    const uint32_t mask = (1U << 2 * bits) - 1;
    NDWIRE_UNROLL
    for (int half = 0; half < 2; ++half) {
      uint32_t going_on = 0;
      NDWIRE_UNROLL
      for (int eight = 4 * half; eight < 4 * half + 4; ++eight) {
        const uint32_t digits = in.WordAt(position + 8 * eight * bits);
        uint32_t pairs[4];
        NDWIRE_UNROLL
        for (int i = 0; i < 4; ++i) {
          pairs[i] = tables_.pairs[digits >> 2 * i * bits & mask];
          going_on = FunnelLeft(pairs[i], going_on, 2);
        }
        row[2 * eight] = Permute(pairs[0], pairs[1], 0x5410);
        row[2 * eight + 1] = Permute(pairs[2], pairs[3], 0x5410);
      }
      open.halves[half] &= going_on;
    }
  }

  template <bool kOneParent>
  NDWIRE_DEVICE void Descend(const CodedBlock& in, uint32_t position,
                             uint32_t depth, uint8_t* row, RowSet& open) const {
    const int bits = code_.levels[depth].bits;
    const uint32_t mask = (1U << bits) - 1;
    const uint32_t first_parent = FirstParent(depth);
    const uint8_t* const table = tables_.nodes[depth & 1];
    NDWIRE_UNROLL
    for (int half = 0; half < 2; ++half) {
      uint32_t left = open.halves[half];
      const uint32_t end = position + CountOnes(left) * bits;
      uint32_t going_on = 0;
      // Four digits always fit a word. Steps past the last value store nothing,
      // which costs a warp less than branching around them.
      for (; left != 0; position += 4 * bits) {
        uint32_t digits = in.WordAt(position);
        uint8_t* places[4];
        uint32_t ones[4];
        uint8_t entries[4];
        NDWIRE_UNROLL
        for (int i = 0; i < 4; ++i, digits >>= bits) {
          const int bit = HighestBit(left);
          places[i] = &row[32 * half + 31 - bit];
          ones[i] = BitAt(bit);
          left ^= ones[i];
          const uint32_t node =
              (kOneParent ? 0 : *places[i] << bits & 255) | (digits & mask);
          entries[i] = table[node];
          going_on |= node >= first_parent ? ones[i] : 0;
        }
        NDWIRE_UNROLL
        for (int i = 0; i < 4; ++i) {
          if (ones[i] != 0) *places[i] = entries[i];
        }
      }
      position = end;
      open.halves[half] = going_on;
    }
  }

  const DecodeCode& code_;
  LevelTables& tables_;
  PlaneRows& plane_;
};

}  // namespace ndwire::cuda

#endif  // NDWIRE_SRC_CUDA_KERNELS_DECODE_LEVELS_H_
