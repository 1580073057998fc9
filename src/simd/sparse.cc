#include "src/simd/sparse.h"

#include <bit>

#include "src/scalar/little_endian.h"
#include "src/scalar/planes.h"
#include "src/scalar/width.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "src/simd/sparse.cc"
#include "hwy/foreach_target.h"  // Must precede highway.h.
#include "hwy/highway.h"
#include "src/simd/bytes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ndwire::simd::HWY_NAMESPACE {

template <typename T>
size_t Gather(const uint8_t* values, size_t count, uint64_t common,
              uint8_t* bitmap, uint8_t* others) {
  size_t found = 0;
  size_t i = 0;
#if NDWIRE_VECTOR_BYTES
  const hn::ScalableTag<T> d;
  const auto commons = hn::Set(d, static_cast<T>(common));
  for (; i + 64 <= count; i += 64) {
    uint64_t word = 0;
    for (size_t j = 0; j < 64; j += hn::Lanes(d)) {
      const uint8_t* const at = values + (i + j) * sizeof(T);
      const ByteVec v = hn::LoadU(kBytes, at);
      const auto differs = hn::Not(hn::Eq(As<T>(v), commons));
      uint8_t bits[8] = {};
      hn::StoreMaskBits(d, differs, bits);
      word |= LoadLittle<uint64_t>(bits) << j;
      Compress(v, hn::MaskFromVec(AsBytes(hn::VecFromMask(d, differs))),
               others + found * sizeof(T));
      found += hn::CountTrue(d, differs);
    }
    StoreLittle(word, bitmap + i / 8);
  }
#endif
  for (size_t j = 0; i + j < count; ++j) {
    const T value = LoadLittle<T>(values + (i + j) * sizeof(T));
    const uint8_t differs = value != common ? 1 : 0;
    WriteDigit(differs, bitmap + i / 8, j, 1);
    StoreLittle(value, others + found * sizeof(T));
    found += differs;
  }
  return found;
}

template <typename T>
void Scatter(const uint8_t* bitmap, const uint8_t* others, bool all_alike,
             size_t count, uint64_t common, uint8_t* values,
             [[maybe_unused]] Stores stores) {
  size_t i = 0;
#if NDWIRE_VECTOR_BYTES
  const hn::ScalableTag<T> d;
  const ByteVec commons = AsBytes(hn::Set(d, static_cast<T>(common)));
  const bool streams = stores == Stores::kStreaming &&
                       reinterpret_cast<uintptr_t>(values) % kLanes == 0;
  for (; i + 64 <= count; i += 64) {
    const auto word = LoadLittle<uint64_t>(bitmap + i / 8);
    for (size_t j = 0; j < 64; j += hn::Lanes(d)) {
      uint8_t bits[8];
      StoreLittle(word >> j, bits);
      const ByteMask differs = hn::MaskFromVec(
          AsBytes(hn::VecFromMask(d, hn::LoadMaskBits(d, bits))));
      const ByteVec v = Expand(commons, differs, others);
      if (!all_alike) others += std::popcount(MaskBits(differs));
      uint8_t* const at = values + (i + j) * sizeof(T);
      streams ? hn::Stream(v, kBytes, at) : hn::StoreU(v, kBytes, at);
    }
  }
#endif
  for (; i < count; ++i) {
    const uint8_t differs = ReadDigit(bitmap, i, 1);
    StoreLittle(differs != 0 ? LoadLittle<T>(others) : static_cast<T>(common),
                values + i * sizeof(T));
    if (!all_alike) others += differs * sizeof(T);
  }
}

size_t GatherOthers(const std::byte* values, size_t count, int width,
                    uint64_t common, uint8_t* bitmap, uint8_t* others) {
  return WithUnsigned(width, []<typename T>(T) { return &Gather<T>; })(
      reinterpret_cast<const uint8_t*>(values), count, common, bitmap, others);
}

size_t CountBits(const uint8_t* bitmap, size_t count) {
  size_t set = 0;
  for (size_t i = 0; i < count / 64; ++i) {
    set += std::popcount(LoadLittle<uint64_t>(bitmap + 8 * i));
  }
  const auto last = LoadLittle<uint64_t>(bitmap + count / 64 * 8);
  return set + std::popcount(last & ((uint64_t{1} << count % 64) - 1));
}

void ScatterOthers(const uint8_t* bitmap, const uint8_t* others, bool all_alike,
                   size_t count, int width, uint64_t common, std::byte* values,
                   Stores stores) {
  WithUnsigned(width, []<typename T>(T) { return &Scatter<T>; })(
      bitmap, others, all_alike, count, common,
      reinterpret_cast<uint8_t*>(values), stores);
}

}  // namespace ndwire::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ndwire::simd {

HWY_EXPORT(GatherOthers);
HWY_EXPORT(CountBits);
HWY_EXPORT(ScatterOthers);

size_t GatherOthers(const std::byte* values, size_t count, int width,
                    uint64_t common, uint8_t* bitmap, uint8_t* others) {
  return HWY_DYNAMIC_DISPATCH(GatherOthers)(values, count, width, common,
                                            bitmap, others);
}

size_t CountBits(const uint8_t* bitmap, size_t count) {
  return HWY_DYNAMIC_DISPATCH(CountBits)(bitmap, count);
}

void ScatterOthers(const uint8_t* bitmap, const uint8_t* others, bool all_alike,
                   size_t count, int width, uint64_t common, std::byte* values,
                   Stores stores) {
  HWY_DYNAMIC_DISPATCH(ScatterOthers)(bitmap, others, all_alike, count, width,
                                      common, values, stores);
}

}  // namespace ndwire::simd
#endif
