#include "src/simd/changes.h"

#include <bit>
#include <cstring>

#include "src/scalar/little_endian.h"
#include "src/scalar/planes.h"
#include "src/scalar/predict.h"
#include "src/scalar/width.h"
#include "src/simd/read_ahead.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "src/simd/changes.cc"
#include "hwy/foreach_target.h"  // Must precede highway.h.
#include "hwy/highway.h"
#include "src/simd/bytes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ndwire::simd::HWY_NAMESPACE {

#if NDWIRE_VECTOR_BYTES
HWY_INLINE ByteVec LoadBytes(const std::byte* from) {
  return hn::LoadU(kBytes, reinterpret_cast<const uint8_t*>(from));
}
HWY_INLINE void StoreBytes(ByteVec v, std::byte* to, bool streams = false) {
  auto* const at = reinterpret_cast<uint8_t*>(to);
  streams ? hn::Stream(v, kBytes, at) : hn::StoreU(v, kBytes, at);
}

// The bytes of the values that the low bits of `word` mark.
template <typename T>
HWY_INLINE ByteMask MarkedBytes(uint64_t word) {
  const hn::ScalableTag<T> d;
  uint8_t bits[8];
  StoreLittle(word, bits);
  return hn::MaskFromVec(
      AsBytes(hn::VecFromMask(d, hn::LoadMaskBits(d, bits))));
}
#endif

// Bit j says whether value j of `count`, at most 64, differs.
template <typename T>
HWY_INLINE uint64_t Compare(const std::byte* old, const std::byte* values,
                            size_t count) {
  uint64_t word = 0;
#if NDWIRE_VECTOR_BYTES
  if (HWY_LIKELY(count >= 64)) {
    const hn::ScalableTag<T> d;
    HWY_UNROLL(8)
    for (size_t j = 0; j < 64; j += hn::MaxLanes(d)) {
      const size_t at = j * sizeof(T);
      uint8_t bits[8] = {};
      hn::StoreMaskBits(
          d, hn::Eq(As<T>(LoadBytes(old + at)), As<T>(LoadBytes(values + at))),
          bits);
      word |= LoadLittle<uint64_t>(bits) << j;
    }
    return ~word;
  }
#endif
  for (size_t j = 0; j < 64 && j < count; ++j) {
    const size_t at = j * sizeof(T);
    const bool differs = LoadLittle<T>(old + at) != LoadLittle<T>(values + at);
    word |= uint64_t{differs ? 1U : 0U} << j;
  }
  return word;
}

template <typename T>
size_t MarkAs(const std::byte* old, const std::byte* values, size_t count,
              uint8_t* bitmap) {
  size_t found = 0;
  for (size_t i = 0; i < count; i += 64) {
    const uint64_t word =
        Compare<T>(old + i * sizeof(T), values + i * sizeof(T), count - i);
    StoreLittle(word, bitmap + i / 8);
    found += std::popcount(word);
  }
  return found;
}

template <typename T>
size_t ListAs(const std::byte* old, const std::byte* values, size_t count,
              uint32_t* positions) {
  const size_t size = count * sizeof(T);
  ReadAhead next_old(old + size, size, size + 1);
  ReadAhead next_values(values + size, size, size + 1);
  size_t found = 0;
  for (size_t i = 0; i < count; i += 64) {
    for (size_t line = 0; line < sizeof(T); ++line) {
      next_old.Step(64);
      next_values.Step(64);
    }
    uint64_t word =
        Compare<T>(old + i * sizeof(T), values + i * sizeof(T), count - i);
    uint32_t* next = positions + found;
    found += std::popcount(word);
    // Four at a time, changed or not: an exact loop would end unpredictably.
    do {
      for (int j = 0; j < 4; ++j, word &= word - 1) {
        // The top bit keeps the compiler from branching on zero.
        *next++ = i + std::countr_zero(word | uint64_t{1} << 63);
      }
    } while (word != 0);
  }
  return found;
}

template <typename T>
void GatherAs(const std::byte* values, const uint8_t* bitmap, size_t count,
              std::byte* marked) {
  size_t i = 0;
#if NDWIRE_VECTOR_BYTES
  for (; i + 64 <= count; i += 64) {
    const auto word = LoadLittle<uint64_t>(bitmap + i / 8);
    // Whole rows often stay as they were.
    if (word == 0) continue;
    for (size_t j = 0; j < 64; j += kLanes / sizeof(T)) {
      const ByteMask mask = MarkedBytes<T>(word >> j);
      Compress(LoadBytes(values + (i + j) * sizeof(T)), mask,
               reinterpret_cast<uint8_t*>(marked));
      marked += std::popcount(MaskBits(mask));
    }
  }
#endif
  for (; i < count; ++i) {
    std::memcpy(marked, values + i * sizeof(T), sizeof(T));
    marked += ReadDigit(bitmap, i, 1) * sizeof(T);
  }
}

template <typename T>
void ScatterAs(const std::byte* old, const uint8_t* bitmap,
               const std::byte* marked, size_t count, std::byte* values,
               [[maybe_unused]] Stores stores) {
  size_t i = 0;
#if NDWIRE_VECTOR_BYTES
  const bool streams = stores == Stores::kStreaming &&
                       reinterpret_cast<uintptr_t>(values) % kLanes == 0;
  for (; i + 64 <= count; i += 64) {
    const auto word = LoadLittle<uint64_t>(bitmap + i / 8);
    if (word == 0 && values == old) continue;
    for (size_t j = 0; j < 64; j += kLanes / sizeof(T)) {
      const size_t at = (i + j) * sizeof(T);
      ByteVec v = LoadBytes(old + at);
      if (word != 0) {
        const ByteMask mask = MarkedBytes<T>(word >> j);
        v = Expand(v, mask, reinterpret_cast<const uint8_t*>(marked));
        marked += std::popcount(MaskBits(mask));
      }
      StoreBytes(v, values + at, streams);
    }
  }
#endif
  for (; i < count; ++i) {
    const bool changed = ReadDigit(bitmap, i, 1) != 0;
    StoreLittle(LoadLittle<T>(changed ? marked : old + i * sizeof(T)),
                values + i * sizeof(T));
    marked += changed ? sizeof(T) : 0;
  }
}

template <typename T, bool kAdds>
void CombineAs(const std::byte* old, const std::byte* in, size_t count,
               std::byte* out) {
  size_t at = 0;
#if NDWIRE_VECTOR_BYTES
  const hn::ScalableTag<T> d;
  for (; at + kLanes <= count * sizeof(T); at += kLanes) {
    const auto before = As<T>(LoadBytes(old + at));
    auto v = As<T>(LoadBytes(in + at));
    if constexpr (kAdds) {
      const auto odd = hn::Sub(hn::Zero(d), hn::And(v, hn::Set(d, 1)));
      v = hn::Add(before, hn::Xor(hn::ShiftRight<1>(v), odd));
    } else {
      v = hn::Sub(v, before);
      const auto sign = hn::ShiftRight<8 * sizeof(T) - 1>(v);
      v = hn::Xor(hn::Add(v, v), hn::Sub(hn::Zero(d), sign));
    }
    StoreBytes(AsBytes(v), out + at);
  }
#endif
  for (; at < count * sizeof(T); at += sizeof(T)) {
    const T before = LoadLittle<T>(old + at);
    const T v = LoadLittle<T>(in + at);
    StoreLittle<T>(kAdds ? before + UnZigZag(v) : ZigZag<T>(v - before),
                   out + at);
  }
}

size_t MarkChanges(const std::byte* old, const std::byte* values, size_t count,
                   int width, uint8_t* bitmap) {
  return WithUnsigned(width, []<typename T>(T) { return &MarkAs<T>; })(
      old, values, count, bitmap);
}

size_t ListChanges(const std::byte* old, const std::byte* values, size_t count,
                   int width, uint32_t* positions) {
  return WithUnsigned(width, []<typename T>(T) { return &ListAs<T>; })(
      old, values, count, positions);
}

void GatherMarked(const std::byte* values, const uint8_t* bitmap, size_t count,
                  int width, std::byte* marked) {
  WithUnsigned(width, []<typename T>(T) { return &GatherAs<T>; })(
      values, bitmap, count, marked);
}

void ScatterMarked(const std::byte* old, const uint8_t* bitmap,
                   const std::byte* marked, size_t count, int width,
                   std::byte* values, Stores stores) {
  WithUnsigned(width, []<typename T>(T) { return &ScatterAs<T>; })(
      old, bitmap, marked, count, values, stores);
}

void SubtractOld(const std::byte* old, const std::byte* values, size_t count,
                 int width, std::byte* differences) {
  WithUnsigned(width, []<typename T>(T) { return &CombineAs<T, false>; })(
      old, values, count, differences);
}

void AddOld(const std::byte* old, const std::byte* differences, size_t count,
            int width, std::byte* values) {
  WithUnsigned(width, []<typename T>(T) { return &CombineAs<T, true>; })(
      old, differences, count, values);
}

}  // namespace ndwire::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ndwire::simd {

HWY_EXPORT(MarkChanges);
HWY_EXPORT(ListChanges);
HWY_EXPORT(GatherMarked);
HWY_EXPORT(ScatterMarked);
HWY_EXPORT(SubtractOld);
HWY_EXPORT(AddOld);

size_t MarkChanges(const std::byte* old, const std::byte* values, size_t count,
                   int width, uint8_t* bitmap) {
  return HWY_DYNAMIC_DISPATCH(MarkChanges)(old, values, count, width, bitmap);
}

size_t ListChanges(const std::byte* old, const std::byte* values, size_t count,
                   int width, uint32_t* positions) {
  return HWY_DYNAMIC_DISPATCH(ListChanges)(old, values, count, width,
                                           positions);
}

void GatherMarked(const std::byte* values, const uint8_t* bitmap, size_t count,
                  int width, std::byte* marked) {
  HWY_DYNAMIC_DISPATCH(GatherMarked)(values, bitmap, count, width, marked);
}

void ScatterMarked(const std::byte* old, const uint8_t* bitmap,
                   const std::byte* marked, size_t count, int width,
                   std::byte* values, Stores stores) {
  HWY_DYNAMIC_DISPATCH(ScatterMarked)(old, bitmap, marked, count, width, values,
                                      stores);
}

void SubtractOld(const std::byte* old, const std::byte* values, size_t count,
                 int width, std::byte* differences) {
  HWY_DYNAMIC_DISPATCH(SubtractOld)(old, values, count, width, differences);
}

void AddOld(const std::byte* old, const std::byte* differences, size_t count,
            int width, std::byte* values) {
  HWY_DYNAMIC_DISPATCH(AddOld)(old, differences, count, width, values);
}

}  // namespace ndwire::simd
#endif
