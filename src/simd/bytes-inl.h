// The byte operations that the coder needs and Highway 1.0.3 lacks. AVX-512 has
// an instruction for each; AVX2 and NEON build them from 16-byte shuffles.

#if defined(NDWIRE_SRC_SIMD_BYTES_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef NDWIRE_SRC_SIMD_BYTES_INL_H_
#undef NDWIRE_SRC_SIMD_BYTES_INL_H_
#else
#define NDWIRE_SRC_SIMD_BYTES_INL_H_
#endif

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

#include "hwy/highway.h"
#include "src/simd/miss_map.h"

// Other targets run the scalar definitions, which suit either byte order.
#undef NDWIRE_VECTOR_BYTES
#define NDWIRE_VECTOR_BYTES \
  (HWY_TARGET != HWY_EMU128 && HWY_TARGET != HWY_SCALAR)

#if NDWIRE_VECTOR_BYTES
HWY_BEFORE_NAMESPACE();
namespace ndwire::simd::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

using ByteTag = hn::ScalableTag<uint8_t>;
using ByteVec = hn::Vec<ByteTag>;
using ByteMask = hn::Mask<ByteTag>;
inline constexpr ByteTag kBytes;
inline constexpr size_t kLanes = hn::MaxLanes(kBytes);

template <typename T>
HWY_INLINE hn::Vec<hn::ScalableTag<T>> As(ByteVec v) {
  return hn::BitCast(hn::ScalableTag<T>(), v);
}
template <typename V>
HWY_INLINE ByteVec AsBytes(V v) {
  return hn::BitCast(kBytes, v);
}
HWY_INLINE ByteVec Splat(int byte) {
  return hn::Set(kBytes, static_cast<uint8_t>(byte));
}

// Bit i is lane i.
HWY_INLINE uint64_t MaskBits(ByteMask mask) {
#if HWY_TARGET == HWY_AVX3_DL
  return mask.raw;
#elif HWY_TARGET == HWY_AVX2
  return static_cast<uint32_t>(_mm256_movemask_epi8(mask.raw));
#else
  uint8_t bytes[8] = {};
  hn::StoreMaskBits(kBytes, mask, bytes);
  return bytes[0] | bytes[1] << 8;
#endif
}

// The mask bits of the last vector over `count` bytes, less those past the end.
HWY_INLINE uint64_t WithinCount(uint64_t bits, size_t count) {
  return bits & (~uint64_t{0} >> (64 - kLanes + -count % kLanes));
}

// Unless all of the vector at byte `i` fits, marks the rest and returns true.
HWY_INLINE bool MarkMisses(ByteMask fits, size_t i, MissMap& misses) {
  if (HWY_LIKELY(hn::AllTrue(kBytes, fits))) return false;
  misses.Mark(i, MaskBits(hn::Not(fits)));
  return true;
}

template <typename T>
HWY_INLINE ByteVec RotateLeft(ByteVec v, int bits) {
  constexpr int kBits = 8 * sizeof(T);
  return AsBytes(hn::Or(hn::ShiftLeftSame(As<T>(v), bits & (kBits - 1)),
                        hn::ShiftRightSame(As<T>(v), -bits & (kBits - 1))));
}

// Unsigned a >= b.
HWY_INLINE ByteMask AtLeast(ByteVec a, ByteVec b) {
#if HWY_TARGET == HWY_AVX3_DL
  return {_mm512_cmpge_epu8_mask(a.raw, b.raw)};
#else
  return hn::Eq(hn::Max(a, b), a);
#endif
}

#if HWY_TARGET == HWY_AVX3_DL

HWY_INLINE ByteVec Permute(ByteVec v, ByteVec indices) {
  return {_mm512_permutexvar_epi8(indices.raw, v.raw)};
}
HWY_INLINE ByteVec Permute(ByteVec a, ByteVec b, ByteVec indices) {
  return {_mm512_permutex2var_epi8(a.raw, indices.raw, b.raw)};
}

// `v` with the lanes of `mask` replaced by successive bytes of `from`.
HWY_INLINE ByteVec Expand(ByteVec v, ByteMask mask, const uint8_t* from) {
  __m512i bytes = hn::LoadU(kBytes, from).raw;
  // Keeps the load apart: expanding from memory is slow on AMD processors.
  asm("" : "+v"(bytes));
  return {_mm512_mask_expand_epi8(v.raw, mask.raw, bytes)};
}

// Writes the lanes of `mask` to `to`, and anything to the rest of a vector.
HWY_INLINE void Compress(ByteVec v, ByteMask mask, uint8_t* to) {
  // Merging into `v`, as the zeroing form has a false dependency on AMD.
  hn::StoreU(ByteVec{_mm512_mask_compress_epi8(v.raw, mask.raw, v.raw)}, kBytes,
             to);
}

// a0 b0 a1 b1 ..., in two vectors.
HWY_INLINE void Zip(ByteVec a, ByteVec b, ByteVec& low, ByteVec& high) {
  static constexpr auto kIndices = [] {
    std::array<uint8_t, 128> indices{};
    for (size_t i = 0; i < 128; ++i) indices[i] = i / 2 + i % 2 * 64;
    return indices;
  }();
  low = Permute(a, b, hn::LoadU(kBytes, kIndices.data()));
  high = Permute(a, b, hn::LoadU(kBytes, kIndices.data() + 64));
}

#else

// 16 bytes from `low` and, in a wider vector, 16 from `high`.
HWY_INLINE ByteVec LoadBlocks(const uint8_t* low,
                              [[maybe_unused]] const uint8_t* high) {
  const hn::Full128<uint8_t> block;
#if HWY_TARGET == HWY_AVX2
  return hn::Combine(kBytes, hn::LoadU(block, high), hn::LoadU(block, low));
#else
  return hn::LoadU(block, low);
#endif
}

HWY_INLINE ByteVec Expand(ByteVec v, ByteMask mask, const uint8_t* from) {
  // Minus the number of set lanes up to each lane of a block.
  ByteVec sums = hn::VecFromMask(kBytes, mask);
  sums = hn::Add(sums, AsBytes(hn::ShiftLeft<8>(As<uint64_t>(sums))));
  sums = hn::Add(sums, AsBytes(hn::ShiftLeft<16>(As<uint64_t>(sums))));
  sums = hn::Add(sums, AsBytes(hn::ShiftLeft<32>(As<uint64_t>(sums))));
  alignas(16) static constexpr uint8_t kCarry[16] = {
      128, 128, 128, 128, 128, 128, 128, 128, 7, 7, 7, 7, 7, 7, 7, 7};
  sums = hn::Add(sums,
                 hn::TableLookupBytesOr0(sums, hn::LoadDup128(kBytes, kCarry)));
  const ByteVec bytes =
      LoadBlocks(from, from + std::popcount(MaskBits(mask) & 0xFFFF));
  return hn::IfThenElse(mask, hn::TableLookupBytesOr0(bytes, hn::Not(sums)), v);
}

HWY_INLINE void Compress(ByteVec v, ByteMask mask, uint8_t* to) {
  // For each mask of 8 lanes, the positions of its set bits.
  alignas(64) static constexpr auto kPositions = [] {
    std::array<uint64_t, 256> positions{};
    for (size_t bits = 0; bits < 256; ++bits) {
      for (size_t lane = 8; lane-- > 0;) {
        if ((bits >> lane & 1) != 0)
          positions[bits] = positions[bits] << 8 | lane;
      }
    }
    return positions;
  }();
  const uint64_t bits = MaskBits(mask);
  const auto positions = [&](int group) HWY_ATTR {
    const uint64_t* const row = &kPositions[bits >> 8 * group & 0xFF];
    return hn::Set(hn::ScalableTag<uint64_t>(), *row);
  };
  // Each group of 8 lanes closes up by itself, and is then stored.
  auto indices = hn::OddEven(positions(1), positions(0));
  if constexpr (kLanes == 32) {
    indices =
        hn::ConcatUpperLower(hn::ScalableTag<uint64_t>(),
                             hn::OddEven(positions(3), positions(2)), indices);
  }
  const ByteVec groups = hn::And(hn::Iota(kBytes, 0), Splat(8));
  v = hn::TableLookupBytesOr0(v, hn::Or(AsBytes(indices), groups));
  const hn::Full64<uint8_t> eight;
  const auto store = [&](auto block, int first) HWY_ATTR {
    const auto before = [&](int lane) {
      return std::popcount(bits & ((1U << lane) - 1));
    };
    hn::StoreU(hn::LowerHalf(eight, block), eight, to + before(first));
    hn::StoreU(hn::UpperHalf(eight, block), eight, to + before(first + 8));
  };
#if HWY_TARGET == HWY_AVX2
  store(hn::LowerHalf(hn::Full128<uint8_t>(), v), 0);
  store(hn::UpperHalf(hn::Full128<uint8_t>(), v), 16);
#else
  store(v, 0);
#endif
}

HWY_INLINE void Zip(ByteVec a, ByteVec b, ByteVec& low, ByteVec& high) {
  low = hn::InterleaveLower(kBytes, a, b);
  high = hn::InterleaveUpper(kBytes, a, b);
  if constexpr (kLanes == 32) {
    const ByteVec first = hn::ConcatLowerLower(kBytes, high, low);
    high = hn::ConcatUpperUpper(kBytes, high, low);
    low = first;
  }
}

#endif

}  // namespace ndwire::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif  // NDWIRE_VECTOR_BYTES

#endif  // NDWIRE_SRC_SIMD_BYTES_INL_H_
