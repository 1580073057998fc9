#include "src/simd/levels.h"

#include <bit>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "src/simd/levels.cc"
#include "hwy/foreach_target.h"  // Must precede highway.h.
#include "hwy/highway.h"
#include "src/simd/bytes-inl.h"
#include "src/simd/digits-inl.h"
#include "src/simd/lookup-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ndwire::simd::HWY_NAMESPACE {

#if NDWIRE_VECTOR_BYTES

template <typename Lookup>
HWY_INLINE void RankWith(const Lookup& lookup, const uint8_t* plane,
                         size_t count, int shift, int symbols, uint8_t* ranks,
                         MissMap& misses, EncoderAhead& shared) {
  const ByteVec last = Splat(symbols - 1);
  EncoderAhead ahead = shared;
  for (size_t i = 0; i < count; i += kLanes) {
    ahead.Step(kLanes);
    ByteVec symbol = hn::LoadU(kBytes, plane + i);
    if (shift != 0) symbol = hn::ShiftRightSame(symbol, shift);
    ByteVec rank = lookup(symbol);
    if (const ByteMask known = AtLeast(last, rank);
        MarkMisses(known, i, misses)) {
      rank = hn::IfThenElseZero(known, rank);
    }
    hn::StoreU(rank, kBytes, ranks + i);
  }
  shared = ahead;
}

void RankSymbols(const uint8_t* plane, size_t count, int shift,
                 const ByteTable& table, int symbols, uint8_t* ranks,
                 MissMap& misses, EncoderAhead& ahead) {
  WithLookup(table, [&](const auto& lookup) HWY_ATTR {
    RankWith(lookup, plane, count, shift, symbols, ranks, misses, ahead);
  });
}

template <typename Lookup, typename Digits>
HWY_INLINE size_t EncodeWith(const Lookup& lookup, const Digits digits,
                             uint8_t* ranks, size_t count, int deeper,
                             uint8_t* packed, EncoderAhead& shared) {
  const ByteVec first_deeper = Splat(deeper);
  EncoderAhead ahead = shared;
  size_t kept = 0;
  uint64_t bits = 0;
  for (size_t i = 0; i < count; i += kLanes, packed += digits.step()) {
    ahead.Step(kLanes);
    const ByteVec rank = hn::LoadU(kBytes, ranks + i);
    digits.Pack(lookup(rank), packed);
    const ByteMask goes_on = AtLeast(rank, first_deeper);
    Compress(rank, goes_on, ranks + kept);
    bits = MaskBits(goes_on);
    kept += std::popcount(bits);
  }
  shared = ahead;
  return kept - std::popcount(bits ^ WithinCount(bits, count));
}

size_t EncodeLevel(uint8_t* ranks, size_t count, const ByteTable& digits,
                   int bits, int deeper, uint8_t* packed, EncoderAhead& ahead) {
  const size_t kept = WithLookup(digits, [&](const auto& lookup) HWY_ATTR {
    return bits == 1 ? EncodeWith(lookup, OneBit(), ranks, count, deeper,
                                  packed, ahead)
                     : EncodeWith(lookup, AnyBits(bits), ranks, count, deeper,
                                  packed, ahead);
  });
  ClearPadding(packed, count, bits);
  return deeper > UINT8_MAX ? 0 : kept;
}

template <bool kFromParents, bool kToParents, typename Digits>
HWY_INLINE size_t DescendWith(const Digits digits, const uint8_t* packed,
                              size_t count, const Level* above, Level level,
                              uint8_t* nodes, uint8_t* parents,
                              ReadAhead& shared) {
  const ByteVec leaves_above = Splat(kFromParents ? above->leaves : 0);
  const ByteVec leaves = Splat(level.leaves);
  ReadAhead ahead = shared;
  size_t deeper = 0;
  uint64_t bits = 0;
  for (size_t i = 0; i < count; i += kLanes, packed += digits.step()) {
    ahead.Step(kLanes);
    ByteVec node = digits.Unpack(packed);
    if constexpr (kFromParents) {
      const ByteVec parent =
          hn::Sub(hn::LoadU(kBytes, nodes + i), leaves_above);
      // A level has at most 256 nodes, so no bit crosses into the next byte.
      node = hn::Or(node, std::is_same_v<Digits, OneBit>
                              ? hn::Add(parent, parent)
                              : AsBytes(hn::ShiftLeftSame(As<uint16_t>(parent),
                                                          level.bits)));
    }
    hn::StoreU(node, kBytes, nodes + i);
    const ByteMask goes_on = AtLeast(node, leaves);
    if constexpr (kToParents) Compress(node, goes_on, parents + deeper);
    bits = MaskBits(goes_on);
    deeper += std::popcount(bits);
  }
  shared = ahead;
  return deeper - std::popcount(bits ^ WithinCount(bits, count));
}

template <bool kFromParents, bool kToParents>
size_t Descend(const uint8_t* packed, size_t count, const Level* above,
               Level level, uint8_t* nodes, uint8_t* parents,
               ReadAhead& ahead) {
  return level.bits == 1
             ? DescendWith<kFromParents, kToParents>(
                   OneBit(), packed, count, above, level, nodes, parents, ahead)
             : DescendWith<kFromParents, kToParents>(
                   AnyBits(level.bits), packed, count, above, level, nodes,
                   parents, ahead);
}

size_t DescendLevel(const uint8_t* packed, size_t count, const Level* above,
                    Level level, uint8_t* nodes, uint8_t* parents,
                    ReadAhead& ahead) {
  const auto descend =
      above ? (parents ? Descend<true, true> : Descend<true, false>)
            : (parents ? Descend<false, true> : Descend<false, false>);
  const size_t deeper =
      descend(packed, count, above, level, nodes, parents, ahead);
  return level.leaves > UINT8_MAX ? 0 : deeper;
}

template <typename Lookup>
HWY_INLINE void AscendWith(const Lookup& lookup, uint8_t* nodes, size_t count,
                           int leaves, const uint8_t* deeper,
                           ReadAhead& shared) {
  const ByteVec first_deeper = Splat(leaves);
  const bool merges = deeper != nullptr;
  ReadAhead ahead = shared;
  for (size_t i = 0; i < count; i += kLanes) {
    ahead.Step(kLanes);
    const ByteVec node = hn::LoadU(kBytes, nodes + i);
    ByteVec symbol = lookup(node);
    if (merges) {
      const ByteMask went_on = AtLeast(node, first_deeper);
      symbol = Expand(symbol, went_on, deeper);
      deeper += std::popcount(MaskBits(went_on));
    }
    hn::StoreU(symbol, kBytes, nodes + i);
  }
  shared = ahead;
}

void AscendLevel(uint8_t* nodes, size_t count, const ByteTable& symbols,
                 const uint8_t* deeper, ReadAhead& ahead) {
  WithLookup(symbols, [&](const auto& lookup) HWY_ATTR {
    AscendWith(lookup, nodes, count, symbols.size(), deeper, ahead);
  });
}

#else

void RankSymbols(const uint8_t* plane, size_t count, int shift,
                 const ByteTable& table, int symbols, uint8_t* ranks,
                 MissMap& misses, EncoderAhead& /*ahead*/) {
  for (size_t i = 0; i < count; ++i) {
    ranks[i] = table.entries()[plane[i] >> shift];
    if (ranks[i] < symbols) continue;
    misses.Mark(i, 1);
    ranks[i] = 0;
  }
}

size_t EncodeLevel(uint8_t* ranks, size_t count, const ByteTable& digits,
                   int bits, int deeper, uint8_t* packed,
                   EncoderAhead& /*ahead*/) {
  size_t kept = 0;
  for (size_t i = 0; i < count; ++i) {
    const uint8_t rank = ranks[i];
    WriteDigit(digits.entries()[rank], packed, i, bits);
    ranks[kept] = rank;
    kept += rank >= deeper ? 1 : 0;
  }
  return kept;
}

size_t DescendLevel(const uint8_t* packed, size_t count, const Level* above,
                    Level level, uint8_t* nodes, uint8_t* parents,
                    ReadAhead& /*ahead*/) {
  size_t deeper = 0;
  for (size_t i = 0; i < count; ++i) {
    const uint8_t digit = ReadDigit(packed, i, level.bits);
    const uint8_t node =
        above ? ChildNode(nodes[i], *above, level, digit) : digit;
    nodes[i] = node;
    if (parents != nullptr) parents[deeper] = node;
    deeper += node >= level.leaves ? 1 : 0;
  }
  return deeper;
}

void AscendLevel(uint8_t* nodes, size_t count, const ByteTable& symbols,
                 const uint8_t* deeper, ReadAhead& /*ahead*/) {
  for (size_t i = 0; i < count; ++i) {
    nodes[i] = SymbolOf(nodes[i], symbols.entries(), symbols.size(), deeper);
  }
}

#endif

}  // namespace ndwire::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ndwire::simd {

HWY_EXPORT(RankSymbols);
HWY_EXPORT(EncodeLevel);
HWY_EXPORT(DescendLevel);
HWY_EXPORT(AscendLevel);

void RankSymbols(const uint8_t* plane, size_t count, int shift,
                 const ByteTable& table, int symbols, uint8_t* ranks,
                 MissMap& misses, EncoderAhead& ahead) {
  HWY_DYNAMIC_DISPATCH(RankSymbols)(plane, count, shift, table, symbols, ranks,
                                    misses, ahead);
}

size_t EncodeLevel(uint8_t* ranks, size_t count, const ByteTable& digits,
                   int bits, int deeper, uint8_t* packed, EncoderAhead& ahead) {
  return HWY_DYNAMIC_DISPATCH(EncodeLevel)(ranks, count, digits, bits, deeper,
                                           packed, ahead);
}

size_t DescendLevel(const uint8_t* packed, size_t count, const Level* above,
                    Level level, uint8_t* nodes, uint8_t* parents,
                    ReadAhead& ahead) {
  return HWY_DYNAMIC_DISPATCH(DescendLevel)(packed, count, above, level, nodes,
                                            parents, ahead);
}

void AscendLevel(uint8_t* nodes, size_t count, const ByteTable& symbols,
                 const uint8_t* deeper, ReadAhead& ahead) {
  HWY_DYNAMIC_DISPATCH(AscendLevel)(nodes, count, symbols, deeper, ahead);
}

}  // namespace ndwire::simd
#endif
