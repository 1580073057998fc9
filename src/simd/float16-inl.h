// float16 to and from float32, by the processor's own instructions.

#if defined(NDWIRE_SRC_SIMD_FLOAT16_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef NDWIRE_SRC_SIMD_FLOAT16_INL_H_
#undef NDWIRE_SRC_SIMD_FLOAT16_INL_H_
#else
#define NDWIRE_SRC_SIMD_FLOAT16_INL_H_
#endif

#include <cstddef>
#include <cstdint>

#include "hwy/highway.h"
#include "src/scalar/narrow_float.h"
#include "src/simd/elements.h"

HWY_BEFORE_NAMESPACE();
namespace ndwire::simd::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

// Highway's emulation of these conversions has no infinity and truncates.
inline constexpr bool kHasFloat16 =
    HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128;

HWY_INLINE void WidenFloat16(const std::byte* from, std::byte* to,
                             size_t count) {
  const hn::ScalableTag<float> wide;
  const hn::Rebind<hwy::float16_t, decltype(wide)> narrow;
  const size_t whole = kHasFloat16 ? count - count % hn::Lanes(wide) : 0;
  for (size_t i = 0; i < whole; i += hn::Lanes(wide)) {
    const auto codes =
        hn::LoadU(narrow, reinterpret_cast<const hwy::float16_t*>(from) + i);
    hn::StoreU(hn::PromoteTo(wide, codes), wide,
               reinterpret_cast<float*>(to) + i);
  }
  for (size_t i = whole; i < count; ++i) {
    StoreAt(DecodeFloat16(LoadAt<uint16_t>(from, i)), to, i);
  }
}

HWY_INLINE void NarrowFloat16(const std::byte* from, std::byte* to,
                              size_t count) {
  const hn::ScalableTag<float> wide;
  const hn::Rebind<hwy::float16_t, decltype(wide)> narrow;
  const size_t whole = kHasFloat16 ? count - count % hn::Lanes(wide) : 0;
  for (size_t i = 0; i < whole; i += hn::Lanes(wide)) {
    const auto values =
        hn::LoadU(wide, reinterpret_cast<const float*>(from) + i);
    hn::StoreU(hn::DemoteTo(narrow, values), narrow,
               reinterpret_cast<hwy::float16_t*>(to) + i);
  }
  for (size_t i = whole; i < count; ++i) {
    StoreAt(EncodeFloat16(LoadAt<float>(from, i)), to, i);
  }
}

}  // namespace ndwire::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // NDWIRE_SRC_SIMD_FLOAT16_INL_H_
