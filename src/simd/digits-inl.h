// One vector of digits <-> their packed bits, as ReadDigit and WriteDigit.

#if defined(NDWIRE_SRC_SIMD_DIGITS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef NDWIRE_SRC_SIMD_DIGITS_INL_H_
#undef NDWIRE_SRC_SIMD_DIGITS_INL_H_
#else
#define NDWIRE_SRC_SIMD_DIGITS_INL_H_
#endif

#include <array>
#include <cstdint>
#include <cstring>

#include "hwy/highway.h"
#include "src/simd/bytes-inl.h"

#if NDWIRE_VECTOR_BYTES
HWY_BEFORE_NAMESPACE();
namespace ndwire::simd::HWY_NAMESPACE {

// A constant vector for each digit width, whose lane i is `kMake(bits, i)`.
template <typename T, auto kMake>
HWY_INLINE hn::Vec<hn::ScalableTag<T>> ForWidth(int bits) {
  alignas(64) static constexpr auto kVectors = [] {
    std::array<std::array<T, kLanes / sizeof(T)>, 8> vectors{};
    for (size_t width = 1; width < 8; ++width) {
      for (size_t i = 0; i < vectors[0].size(); ++i) {
        vectors[width][i] = static_cast<T>(kMake(width, i));
      }
    }
    return vectors;
  }();
  return hn::Load(hn::ScalableTag<T>(), kVectors[bits].data());
}

// Most levels have digits of one bit, which are a mask as they stand.
struct OneBit {
  static constexpr size_t step() { return kLanes / 8; }

  HWY_INLINE ByteVec Unpack(const uint8_t* packed) const {
    return hn::IfThenElseZero(hn::LoadMaskBits(kBytes, packed), Splat(1));
  }
  HWY_INLINE void Pack(ByteVec digits, uint8_t* packed) const {
    const uint64_t bits = MaskBits(hn::Eq(digits, Splat(1)));
    std::memcpy(packed, &bits, step());
  }
};

class AnyBits {
 public:
  explicit AnyBits(int bits)
      : bits_(bits),
        mask_(Splat((1 << bits) - 1)),
        close_up_(ForWidth<uint8_t, CloseUp>(bits)),
#if HWY_TARGET == HWY_AVX3_DL
        spread_(ForWidth<uint8_t, Spread>(bits)),
        offsets_(ForWidth<uint8_t, Offset>(bits)) {
#else
        even_(ForWidth<uint16_t, Pair<0>>(bits)),
        odd_(ForWidth<uint16_t, Pair<1>>(bits)),
        even_factors_(ForWidth<uint16_t, Factor<0>>(bits)),
        odd_factors_(ForWidth<uint16_t, Factor<1>>(bits)) {
#endif
  }

  size_t step() const { return kLanes / 8 * bits_; }

  HWY_INLINE ByteVec Unpack(const uint8_t* packed) const {
#if HWY_TARGET == HWY_AVX3_DL
    const ByteVec words = Permute(hn::LoadU(kBytes, packed), spread_);
    return hn::And(
        ByteVec{_mm512_multishift_epi64_epi8(offsets_.raw, words.raw)}, mask_);
#else
    // Each digit's two bytes go to a 16-bit lane, where a multiplication
    // shifts it to the high byte.
    const ByteVec bytes = LoadBlocks(packed, packed + 2 * bits_);
    const Words even =
        hn::Mul(hn::TableLookupBytesOr0(bytes, even_), even_factors_);
    const Words odd =
        hn::Mul(hn::TableLookupBytesOr0(bytes, odd_), odd_factors_);
    const Words high = As<uint16_t>(mask_);
    return AsBytes(
        hn::Or(hn::And(hn::ShiftRight<8>(even), hn::ShiftRight<8>(high)),
               hn::And(odd, hn::ShiftLeft<8>(high))));
#endif
  }

  // No digit may have a bit set beyond its width.
  HWY_INLINE void Pack(ByteVec digits, uint8_t* packed) const {
    digits = JoinHalves<uint64_t>(JoinPairs(digits), 4 * bits_);
#if HWY_TARGET == HWY_AVX3_DL
    hn::StoreU(Permute(digits, close_up_), kBytes, packed);
#else
    digits = hn::TableLookupBytesOr0(digits, close_up_);
    const hn::Full128<uint8_t> block;
#if HWY_TARGET == HWY_AVX2
    hn::StoreU(hn::LowerHalf(block, digits), block, packed);
    hn::StoreU(hn::UpperHalf(block, digits), block, packed + 2 * bits_);
#else
    hn::StoreU(digits, block, packed);
#endif
#endif
  }

 private:
  using Words = hn::Vec<hn::ScalableTag<uint16_t>>;
  // A shuffle reaches this many bytes.
  static constexpr size_t kReach = kLanes == 64 ? 64 : 16;

  // Eight digits fill the low `bits` bytes of a 64-bit lane.
  static constexpr size_t CloseUp(size_t bits, size_t i) {
    return (i % kReach / bits * 8 + i % kReach % bits) % kReach;
  }
  static constexpr size_t Spread(size_t bits, size_t i) {
    return i / 8 * bits + i % 8;
  }
  static constexpr size_t Offset(size_t bits, size_t i) { return i % 8 * bits; }
  template <size_t kOdd>
  static constexpr size_t Pair(size_t bits, size_t i) {
    const size_t first = (i % 8 * 2 + kOdd) * bits / 8;
    return first | (first + 1) % 16 << 8;
  }
  template <size_t kOdd>
  static constexpr size_t Factor(size_t bits, size_t i) {
    return 256 >> (i % 8 * 2 + kOdd) * bits % 8;
  }

  // Moves the high half of each lane down to bit `position`.
  template <typename T>
  static HWY_INLINE ByteVec JoinHalves(ByteVec v, int position) {
    constexpr int kHalf = 4 * sizeof(T);
    const auto low = hn::Set(hn::ScalableTag<T>(), (T{1} << kHalf) - 1);
    return AsBytes(hn::Or(
        hn::And(As<T>(v), low),
        hn::ShiftRightSame(hn::AndNot(low, As<T>(v)), kHalf - position)));
  }

  // Closes up each four digits.
  HWY_INLINE ByteVec JoinPairs(ByteVec v) const {
#if HWY_TARGET == HWY_AVX3_DL
    const auto pairs =
        _mm512_maddubs_epi16(_mm512_set1_epi16(1 | 256 << bits_), v.raw);
    return {
        _mm512_madd_epi16(pairs, _mm512_set1_epi32(1 | 65536 << 2 * bits_))};
#elif HWY_TARGET == HWY_AVX2
    const auto pairs =
        _mm256_maddubs_epi16(_mm256_set1_epi16(1 | 256 << bits_), v.raw);
    return {
        _mm256_madd_epi16(pairs, _mm256_set1_epi32(1 | 65536 << 2 * bits_))};
#else
  return JoinHalves<uint32_t>(JoinHalves<uint16_t>(v, bits_), 2 * bits_);
#endif
  }

  int bits_;
  ByteVec mask_;
  ByteVec close_up_;
#if HWY_TARGET == HWY_AVX3_DL
  ByteVec spread_;
  ByteVec offsets_;
#else
  Words even_;
  Words odd_;
  Words even_factors_;
  Words odd_factors_;
#endif
};

// Whole vectors leave stray digits after the last; they must not reach a file.
HWY_INLINE void ClearPadding(uint8_t* packed, size_t count, int bits) {
  packed[count * bits / 8] &= (1 << count * bits % 8) - 1;
}

}  // namespace ndwire::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif  // NDWIRE_VECTOR_BYTES

#endif  // NDWIRE_SRC_SIMD_DIGITS_INL_H_
