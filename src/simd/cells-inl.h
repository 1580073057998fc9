// Cells and BitStacks of scalar/cells.h, a vector at a time.

#if defined(NDWIRE_SRC_SIMD_CELLS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef NDWIRE_SRC_SIMD_CELLS_INL_H_
#undef NDWIRE_SRC_SIMD_CELLS_INL_H_
#else
#define NDWIRE_SRC_SIMD_CELLS_INL_H_
#endif

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "hwy/highway.h"
#include "src/scalar/cells.h"
#include "src/simd/bytes-inl.h"

#if NDWIRE_VECTOR_BYTES
HWY_BEFORE_NAMESPACE();
namespace ndwire::simd::HWY_NAMESPACE {

// Values of either width are worked on in 32-bit lanes.
using WordTag = hn::ScalableTag<uint32_t>;
using Words = hn::Vec<WordTag>;
using WordMask = hn::Mask<WordTag>;
inline constexpr WordTag kWords;
inline constexpr hn::RebindToSigned<WordTag> kInts;
inline constexpr size_t kWordLanes = hn::MaxLanes(kWords);
inline constexpr size_t kParts = kStacks / kWordLanes;

// The loops are too long for the processor to look this far ahead by itself.
inline constexpr size_t kAhead = 4096;

// The offset may wrap, and lead outside of `bytes`.
HWY_INLINE void Fetch(const uint8_t* bytes, size_t offset) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): it may point at no object.
  __builtin_prefetch(reinterpret_cast<const void*>(
      reinterpret_cast<uintptr_t>(bytes) + offset));
}

HWY_INLINE Words All(uint32_t word) { return hn::Set(kWords, word); }

template <typename T>
HWY_INLINE Words LoadWidened(const uint8_t* from) {
  const hn::Rebind<T, WordTag> d;
  const auto v =
      hn::BitCast(d, hn::LoadU(hn::Repartition<uint8_t, decltype(d)>(), from));
  if constexpr (sizeof(T) == 4) {
    return v;
  } else {
    return hn::PromoteTo(kWords, v);
  }
}

template <typename T>
HWY_INLINE void StoreNarrowed(Words v, uint8_t* to, bool streams = false) {
  const hn::Rebind<T, WordTag> d;
  const hn::Repartition<uint8_t, decltype(d)> bytes;
  auto narrow = hn::Zero(bytes);
  if constexpr (sizeof(T) == 4) {
    narrow = hn::BitCast(bytes, v);
  } else if constexpr (sizeof(T) == 2) {
    narrow = hn::BitCast(bytes, hn::TruncateTo(d, v));
  } else {
    // Highway 1.0.3 gets this truncation wrong with AVX-512.
    narrow = hn::DemoteTo(d, hn::BitCast(kInts, v));
  }
  streams ? hn::Stream(narrow, bytes, to) : hn::StoreU(narrow, bytes, to);
}

// All ones where the top bit is set.
HWY_INLINE Words Negative(Words v) {
  return hn::BitCast(kWords, hn::ShiftRight<31>(hn::BitCast(kInts, v)));
}
// Both are below 2^31.
HWY_INLINE WordMask Below(Words a, Words b) {
  return hn::RebindMask(kWords,
                        hn::Lt(hn::BitCast(kInts, a), hn::BitCast(kInts, b)));
}
HWY_INLINE Words LowBits(Words v, Words bits) {
  return hn::AndNot(hn::Shl(All(~0U), bits), v);
}

#if HWY_TARGET == HWY_AVX3_DL

// As Expand and Compress, for words.
HWY_INLINE Words ExpandWords(Words v, WordMask mask, const uint8_t* from) {
  Words words = LoadWidened<uint32_t>(from);
  asm("" : "+v"(words.raw));
  return {_mm512_mask_expand_epi32(v.raw, mask.raw, words.raw)};
}
HWY_INLINE Words CompressWords(Words v, WordMask mask) {
  return {_mm512_mask_compress_epi32(v.raw, mask.raw, v.raw)};
}

#else

// Closes up the lanes of `mask`, or else spreads the first lanes out to them.
// Highway 1.0.3 would copy its table to the stack for each call of Compress.
template <bool kClosesUp>
HWY_INLINE Words MoveLanes(Words v, WordMask mask) {
  alignas(64) static constexpr auto kSources = [] {
    std::array<std::array<int32_t, kWordLanes>, 1 << kWordLanes> sources{};
    for (size_t bits = 0; bits < sources.size(); ++bits) {
      for (size_t lane = 0, rank = 0; lane < kWordLanes; ++lane) {
        if ((bits >> lane & 1) == 0) continue;
        sources[bits][kClosesUp ? rank : lane] = kClosesUp ? lane : rank;
        ++rank;
      }
    }
    return sources;
  }();
  uint8_t bits[8] = {};
  hn::StoreMaskBits(kWords, mask, bits);
  return hn::TableLookupLanes(
      v, hn::SetTableIndices(kWords, kSources[bits[0]].data()));
}

HWY_INLINE Words ExpandWords(Words v, WordMask mask, const uint8_t* from) {
  return hn::IfThenElse(mask,
                        MoveLanes<false>(LoadWidened<uint32_t>(from), mask), v);
}
HWY_INLINE Words CompressWords(Words v, WordMask mask) {
  return MoveLanes<true>(v, mask);
}

#endif

class VectorCells {
 public:
  explicit VectorCells(const Cells& cells)
      : dead_(All(cells.dead_bits)),
        mantissa_(All(cells.mantissa_bits)),
        magnitude_bits_(All(cells.magnitude_bits)),
        exponent_(All(cells.exponent - 1)),
        zero_bits_(All(cells.zero_bits())) {}

  struct Code {
    Words symbol;
    Words raw;
    Words raw_bits;
  };
  template <typename T>
  HWY_INLINE Code Encode(Words old, Words value) const {
    const Place from = Locate<T>(old);
    const Place to = Locate<T>(value);
    const Words moved =
        hn::Sub(hn::Xor(to.cell, to.sign), hn::Xor(from.cell, from.sign));
    const Words move =
        hn::Min(hn::Xor(hn::Add(moved, moved), Negative(moved)), All(kFarMove));
    const WordMask far = hn::Eq(move, All(kFarMove));
    const Words bits = hn::IfThenElse(
        far, magnitude_bits_,
        hn::IfThenElse(hn::Eq(to.cell, All(0)), zero_bits_, to.shift));
    return {hn::IfThenElse(far, hn::Sub(move, to.sign), move),
            LowBits(to.magnitude, bits), bits};
  }

  struct Known {
    Words high;
    Words raw_bits;
  };
  template <typename T>
  HWY_INLINE Known Decode(Words old, Words symbol) const {
    const Place from = Locate<T>(old);
    const Words odd = Negative(hn::ShiftLeft<31>(symbol));
    const Words moved = hn::Add(hn::Xor(from.cell, from.sign),
                                hn::Xor(hn::ShiftRight<1>(symbol), odd));
    const Words cell = hn::Xor(moved, Negative(moved));
    // A float's exponent is the place of its top bit, plus 127.
    const Words limited = hn::Min(cell, hn::Shl(All(1), mantissa_));
    const Words top = hn::ShiftRight<23>(
        hn::BitCast(kWords, hn::ConvertTo(hn::RebindToFloat<WordTag>(),
                                          hn::BitCast(kInts, limited))));
    const WordMask far = Below(All(kFarMove - 1), symbol);
    const WordMask zero = hn::Eq(cell, All(0));
    const Words bits = hn::IfThenElse(
        far, magnitude_bits_,
        hn::IfThenElse(
            zero, zero_bits_,
            hn::Min(hn::Sub(hn::Add(mantissa_, All(127)), top), exponent_)));
    const Words high = hn::IfThenZeroElse(
        hn::Or(far, zero),
        hn::Add(hn::Shl(cell, bits),
                hn::Shl(hn::Sub(exponent_, bits), mantissa_)));
    const Words sign = hn::And(hn::IfThenElse(far, odd, Negative(moved)),
                               All(1U << (8 * sizeof(T) - 1)));
    return {hn::Or(sign, hn::Shl(high, dead_)), bits};
  }

  HWY_INLINE Words Join(Words high, Words raw) const {
    return hn::Or(high, hn::Shl(raw, dead_));
  }

 private:
  struct Place {
    Words sign;  // All ones if negative.
    Words magnitude;
    Words cell;
    Words shift;
  };

  template <typename T>
  HWY_INLINE Place Locate(Words value) const {
    constexpr int kBits = 8 * sizeof(T);
    const Words magnitude =
        hn::Shr(hn::And(value, All((1U << (kBits - 1)) - 1)), dead_);
    const Words own =
        hn::Min(hn::Sub(hn::Max(hn::Shr(magnitude, mantissa_), All(1)), All(1)),
                exponent_);
    const Words shift = hn::Min(hn::Sub(exponent_, own), All(31));
    return {Negative(hn::ShiftLeft<32 - kBits>(value)), magnitude,
            hn::Shr(hn::Sub(magnitude, hn::Shl(own, mantissa_)), shift), shift};
  }

  // Shifts by a vector are single instructions, unlike those by a register.
  Words dead_;
  Words mantissa_;
  Words magnitude_bits_;
  Words exponent_;  // Less 1, as are the exponents that it meets.
  Words zero_bits_;
};

// A vector holds one `part` of the stacks.
class VectorStacks {
 public:
  explicit VectorStacks(const BitStacks& stacks) : words_(stacks.words) {
    for (size_t part = 0; part < kParts; ++part) {
      top_[part] = hn::LoadU(kWords, &stacks.top[part * kWordLanes]);
      height_[part] = hn::LoadU(kWords, &stacks.height[part * kWordLanes]);
    }
  }

  size_t words() const { return words_; }

  HWY_INLINE void Save(BitStacks& stacks, bool tops) const {
    for (size_t part = 0; part < kParts; ++part) {
      if (tops) hn::StoreU(top_[part], kWords, &stacks.top[part * kWordLanes]);
      hn::StoreU(height_[part], kWords, &stacks.height[part * kWordLanes]);
    }
    stacks.words = words_;
  }

  HWY_INLINE void Push(size_t part, Words raw, Words bits, uint8_t* spilled) {
    const Words height = height_[part];
    const Words low = hn::Or(top_[part], hn::Shl(raw, height));
    const Words high =
        hn::Shr(hn::ShiftRight<1>(raw), hn::Xor(height, All(31)));
    const Words sum = hn::Add(height, bits);
    const WordMask spills = Below(All(31), sum);
    StoreNarrowed<uint32_t>(CompressWords(low, spills), spilled + 4 * words_);
    words_ += hn::CountTrue(kWords, spills);
    top_[part] = hn::IfThenElse(spills, high, low);
    height_[part] = hn::And(sum, All(31));
  }

  HWY_INLINE bool Pop(size_t part, Words bits, const uint8_t* spilled,
                      Words& raw) {
    const WordMask refills = Below(height_[part], bits);
    const size_t count = hn::CountTrue(kWords, refills);
    if (HWY_UNLIKELY(count > words_)) return false;
    words_ -= count;
    const Words height = hn::And(hn::Sub(height_[part], bits), All(31));
    const Words low = ExpandWords(top_[part], refills, spilled + 4 * words_);
    const Words high =
        hn::IfThenElseZero(refills, hn::Add(top_[part], top_[part]));
    raw = hn::Or(hn::Shr(low, height), hn::Shl(high, hn::Xor(height, All(31))));
    top_[part] = LowBits(low, height);
    height_[part] = height;
    return true;
  }

 private:
  std::array<Words, kParts> top_ = {};
  std::array<Words, kParts> height_ = {};
  size_t words_;
};

}  // namespace ndwire::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif  // NDWIRE_VECTOR_BYTES

#endif  // NDWIRE_SRC_SIMD_CELLS_INL_H_
