// A vector of look-ups in a ByteTable, by the cheapest means that its contents
// allow.

#if defined(NDWIRE_SRC_SIMD_LOOKUP_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef NDWIRE_SRC_SIMD_LOOKUP_INL_H_
#undef NDWIRE_SRC_SIMD_LOOKUP_INL_H_
#else
#define NDWIRE_SRC_SIMD_LOOKUP_INL_H_
#endif

#include <bit>
#include <cstddef>

#include "hwy/highway.h"
#include "src/simd/bytes-inl.h"
#include "src/simd/levels.h"

#if NDWIRE_VECTOR_BYTES
HWY_BEFORE_NAMESPACE();
namespace ndwire::simd::HWY_NAMESPACE {

#if HWY_TARGET == HWY_AVX3_DL

template <size_t kVectors>
class Lookup {
 public:
  explicit Lookup(const ByteTable& table) {
    for (size_t i = 0; i < kVectors; ++i) {
      entries_[i] = hn::Load(kBytes, table.entries() + kLanes * i);
    }
  }

  HWY_INLINE ByteVec operator()(ByteVec v) const {
    if constexpr (kVectors == 1) {
      return Permute(entries_[0], v);
    } else if constexpr (kVectors == 2) {
      return Permute(entries_[0], entries_[1], v);
    } else {
      return hn::IfThenElse(ByteMask{_mm512_movepi8_mask(v.raw)},
                            Permute(entries_[2], entries_[3], v),
                            Permute(entries_[0], entries_[1], v));
    }
  }

 private:
  ByteVec entries_[kVectors];
};

// Returns `use(lookup)`.
template <typename Use>
HWY_INLINE auto WithLookup(const ByteTable& table, Use use) {
  if (table.size() <= 64) return use(Lookup<1>(table));
  if (table.size() <= 128) return use(Lookup<2>(table));
  return use(Lookup<4>(table));
}

#else

class OneRow {
 public:
  explicit OneRow(const ByteTable& table)
      : entries_(hn::LoadDup128(kBytes, table.entries())) {}

  HWY_INLINE ByteVec operator()(ByteVec v) const {
    return hn::TableLookupBytesOr0(entries_, v);
  }

 private:
  ByteVec entries_;
};

// One shuffle for each row that is in use, if there are at most kRows.
template <size_t kRows>
class Rows {
 public:
  explicit Rows(const ByteTable& table) : fill_(Splat(table.fill())) {
    unsigned rows = table.rows();
    for (size_t i = 0; i < kRows; ++i, rows &= rows - 1) {
      const int first = rows == 0 ? 0 : 16 * std::countr_zero(rows);
      firsts_[i] = Splat(first);
      rows_[i] =
          rows == 0
              ? hn::Zero(kBytes)
              : hn::Xor(hn::LoadDup128(kBytes, table.entries() + first), fill_);
    }
  }

  HWY_INLINE ByteVec operator()(ByteVec v) const {
    ByteVec found = fill_;
    HWY_UNROLL(16)
    for (size_t i = 0; i < kRows; ++i) {
      ByteVec index = hn::Xor(v, firsts_[i]);
      // Another row's index must give 0. On x86 that takes the top bit.
      if constexpr (HWY_ARCH_X86) index = hn::SaturatedAdd(index, Splat(0x70));
      found = hn::Xor(found, hn::TableLookupBytesOr0(rows_[i], index));
    }
    return found;
  }

 private:
  ByteVec fill_;
  ByteVec firsts_[kRows];
  ByteVec rows_[kRows];
};

template <typename Use>
HWY_INLINE auto WithLookup(const ByteTable& table, Use use) {
  if (table.size() <= 16) return use(OneRow(table));
  const int rows = std::popcount(table.rows());
  if (rows <= 2) return use(Rows<2>(table));
  if (rows <= 4) return use(Rows<4>(table));
  if (rows <= 6) return use(Rows<6>(table));
  if (rows <= 10) return use(Rows<10>(table));
  return use(Rows<16>(table));
}

#endif

}  // namespace ndwire::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif  // NDWIRE_VECTOR_BYTES

#endif  // NDWIRE_SRC_SIMD_LOOKUP_INL_H_
