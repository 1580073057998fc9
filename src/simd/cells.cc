#include "src/simd/cells.h"

#include <algorithm>
#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "src/simd/cells.cc"
#include "hwy/foreach_target.h"  // Must precede highway.h.
#include "hwy/highway.h"
#include "src/simd/bytes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ndwire::simd::HWY_NAMESPACE {

#if NDWIRE_VECTOR_BYTES
namespace {

// Values of either width are worked on in 32-bit lanes.
using WordTag = hn::ScalableTag<uint32_t>;
using Words = hn::Vec<WordTag>;
using WordMask = hn::Mask<WordTag>;
constexpr WordTag kWords;
constexpr hn::RebindToSigned<WordTag> kInts;
constexpr size_t kWordLanes = hn::MaxLanes(kWords);
constexpr size_t kParts = kStacks / kWordLanes;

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

// `v` with the lanes of `mask` replaced by successive words of `from`.
HWY_INLINE Words ExpandWords(Words v, WordMask mask, const uint8_t* from) {
  Words words = LoadWidened<uint32_t>(from);
#if HWY_TARGET == HWY_AVX3_DL
  asm("" : "+v"(words.raw));  // As in Expand.
  return {_mm512_mask_expand_epi32(v.raw, mask.raw, words.raw)};
#else
  alignas(64) static constexpr auto kSources = [] {
    std::array<std::array<int32_t, kWordLanes>, 1 << kWordLanes> sources{};
    for (unsigned bits = 0; bits < sources.size(); ++bits) {
      for (size_t lane = 0; lane < kWordLanes; ++lane) {
        sources[bits][lane] = std::popcount(bits & ((1U << lane) - 1));
      }
    }
    return sources;
  }();
  uint8_t bits[8] = {};
  hn::StoreMaskBits(kWords, mask, bits);
  words = hn::TableLookupLanes(
      words, hn::SetTableIndices(kWords, kSources[bits[0]].data()));
  return hn::IfThenElse(mask, words, v);
#endif
}

// Cells and BitStacks, a vector at a time.
class Coder {
 public:
  Coder(const Cells& cells, const BitStacks& stacks)
      : dead_(All(cells.dead_bits)),
        mantissa_(All(cells.mantissa_bits)),
        magnitude_bits_(All(cells.magnitude_bits)),
        exponent_(All(cells.exponent - 1)),
        zero_bits_(All(cells.zero_bits())),
        words_(stacks.words) {
    for (size_t part = 0; part < kParts; ++part) {
      top_[part] = hn::LoadU(kWords, &stacks.top[part * kWordLanes]);
      height_[part] = hn::LoadU(kWords, &stacks.height[part * kWordLanes]);
    }
  }

  HWY_INLINE void Save(BitStacks& stacks) const {
    for (size_t part = 0; part < kParts; ++part) {
      hn::StoreU(top_[part], kWords, &stacks.top[part * kWordLanes]);
      hn::StoreU(height_[part], kWords, &stacks.height[part * kWordLanes]);
    }
    stacks.words = words_;
  }

  template <typename T>
  HWY_INLINE Words Encode(size_t part, Words old, Words value,
                          uint8_t* spilled) {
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
    Push(part, LowBits(to.magnitude, bits), bits, spilled);
    return hn::IfThenElse(far, hn::Sub(move, to.sign), move);
  }

  // False if the words have run out.
  template <typename T>
  HWY_INLINE bool Decode(size_t part, Words old, Words symbol,
                         const uint8_t* spilled, Words& value) {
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
    Words raw = bits;
    if (!Pop(part, bits, spilled, raw)) return false;
    const Words sign = hn::And(hn::IfThenElse(far, odd, Negative(moved)),
                               All(1U << (8 * sizeof(T) - 1)));
    value = hn::Or(sign, hn::Shl(hn::Or(high, raw), dead_));
    return true;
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

  HWY_INLINE void Push(size_t part, Words raw, Words bits, uint8_t* spilled) {
    const Words height = height_[part];
    const Words low = hn::Or(top_[part], hn::Shl(raw, height));
    const Words high =
        hn::Shr(hn::ShiftRight<1>(raw), hn::Xor(height, All(31)));
    const Words sum = hn::Add(height, bits);
    const WordMask spills = Below(All(31), sum);
    StoreNarrowed<uint32_t>(hn::Compress(low, spills), spilled + 4 * words_);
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

  // Shifts by a vector are single instructions, unlike those by a register.
  Words dead_;
  Words mantissa_;
  Words magnitude_bits_;
  Words exponent_;  // Less 1, as are the exponents that it meets.
  Words zero_bits_;
  std::array<Words, kParts> top_ = {};
  std::array<Words, kParts> height_ = {};
  size_t words_;
};

}  // namespace
#endif  // NDWIRE_VECTOR_BYTES

template <typename T>
BitStacks EncodeAs(const Cells cells, const uint8_t* old, const uint8_t* values,
                   size_t count, uint8_t* symbols, uint8_t* spilled) {
  BitStacks stacks;
  const size_t vectors = NDWIRE_VECTOR_BYTES ? count / kStacks * kStacks : 0;
  for (size_t end = count; end > vectors;) {
    const size_t begin = (end - 1) / kStacks * kStacks;
    for (size_t i = begin; i < end; ++i) {
      const Cells::Code code =
          cells.Encode(LoadLittle<T>(old + i * sizeof(T)),
                       LoadLittle<T>(values + i * sizeof(T)));
      symbols[i] = code.symbol;
      stacks.Push(i - begin, code.raw, code.raw_bits, spilled);
    }
    end = begin;
  }
#if NDWIRE_VECTOR_BYTES
  Coder coder(cells, stacks);
  for (size_t end = vectors; end > 0; end -= kStacks) {
    HWY_UNROLL(4)
    for (size_t part = 0; part < kParts; ++part) {
      const size_t i = end - kStacks + part * kWordLanes;
      StoreNarrowed<uint8_t>(
          coder.Encode<T>(part, LoadWidened<T>(old + i * sizeof(T)),
                          LoadWidened<T>(values + i * sizeof(T)), spilled),
          symbols + i);
    }
  }
  coder.Save(stacks);
#endif
  return stacks;
}

template <typename T>
bool DecodeAs(const Cells cells, const uint8_t* old, const uint8_t* symbols,
              size_t count, BitStacks& stacks, const uint8_t* spilled,
              uint8_t* values, [[maybe_unused]] Stores stores) {
  size_t begin = 0;
#if NDWIRE_VECTOR_BYTES
  const bool streams = stores == Stores::kStreaming &&
                       reinterpret_cast<uintptr_t>(values) % kLanes == 0;
  Coder coder(cells, stacks);
  for (; begin + kStacks <= count; begin += kStacks) {
    HWY_UNROLL(4)
    for (size_t done = 0; done < kParts; ++done) {
      const size_t part = kParts - 1 - done;
      const size_t i = begin + part * kWordLanes;
      Words value = All(0);
      if (!coder.Decode<T>(part, LoadWidened<T>(old + i * sizeof(T)),
                           LoadWidened<uint8_t>(symbols + i), spilled, value)) {
        return false;
      }
      StoreNarrowed<T>(value, values + i * sizeof(T), streams);
    }
  }
  coder.Save(stacks);
#endif
  for (; begin < count; begin += kStacks) {
    for (size_t i = std::min(begin + kStacks, count); i-- > begin;) {
      const Cells::Known known =
          cells.Decode(LoadLittle<T>(old + i * sizeof(T)), symbols[i]);
      uint32_t raw = 0;
      if (!stacks.Pop(i - begin, known.raw_bits, spilled, raw)) return false;
      StoreLittle(static_cast<T>(known.high | raw << cells.dead_bits),
                  values + i * sizeof(T));
    }
  }
  return stacks.total_bits() == 0;
}

BitStacks EncodeCells(const Cells& cells, const std::byte* old,
                      const std::byte* values, size_t count, uint8_t* symbols,
                      uint8_t* spilled) {
  return (cells.width == 2
              ? &EncodeAs<uint16_t>
              : &EncodeAs<uint32_t>)(cells,
                                     reinterpret_cast<const uint8_t*>(old),
                                     reinterpret_cast<const uint8_t*>(values),
                                     count, symbols, spilled);
}

bool DecodeCells(const Cells& cells, const std::byte* old,
                 const uint8_t* symbols, size_t count, BitStacks stacks,
                 const uint8_t* spilled, std::byte* values, Stores stores) {
  return (
      cells.width == 2
          ? &DecodeAs<uint16_t>
          : &DecodeAs<uint32_t>)(cells, reinterpret_cast<const uint8_t*>(old),
                                 symbols, count, stacks, spilled,
                                 reinterpret_cast<uint8_t*>(values), stores);
}

}  // namespace ndwire::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ndwire::simd {

HWY_EXPORT(EncodeCells);
HWY_EXPORT(DecodeCells);

BitStacks EncodeCells(const Cells& cells, const std::byte* old,
                      const std::byte* values, size_t count, uint8_t* symbols,
                      uint8_t* spilled) {
  return HWY_DYNAMIC_DISPATCH(EncodeCells)(cells, old, values, count, symbols,
                                           spilled);
}

bool DecodeCells(const Cells& cells, const std::byte* old,
                 const uint8_t* symbols, size_t count, BitStacks stacks,
                 const uint8_t* spilled, std::byte* values, Stores stores) {
  return HWY_DYNAMIC_DISPATCH(DecodeCells)(cells, old, symbols, count, stacks,
                                           spilled, values, stores);
}

}  // namespace ndwire::simd
#endif
