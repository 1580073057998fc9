#include "src/simd/planes.h"

#include <algorithm>
#include <cstring>

#include "src/scalar/little_endian.h"
#include "src/scalar/width.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "src/simd/planes.cc"
#include "hwy/foreach_target.h"  // Must precede highway.h.
#include "hwy/highway.h"
#include "src/simd/align-inl.h"
#include "src/simd/bytes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ndwire::simd::HWY_NAMESPACE {

#if NDWIRE_VECTOR_BYTES

// Splits the `kLanes` values at `from`. Each round takes even and odd bytes.
template <typename T>
HWY_INLINE void SplitVector(const uint8_t* from, const Aligner<T>& aligner,
                            uint8_t* const* planes, size_t i) {
  constexpr size_t kWidth = sizeof(T);
  std::array<ByteVec, kWidth> v{};
  HWY_UNROLL(8)
  for (size_t j = 0; j < kWidth; ++j) {
    v[j] = aligner.Apply(hn::LoadU(kBytes, from + j * kLanes));
  }
  HWY_UNROLL(3)
  for (size_t round = 1; round < kWidth; round *= 2) {
    const std::array<ByteVec, kWidth> old = v;
    HWY_UNROLL(4)
    for (size_t j = 0; j < kWidth / 2; ++j) {
      v[j] = hn::ConcatEven(kBytes, old[2 * j + 1], old[2 * j]);
      v[j + kWidth / 2] = hn::ConcatOdd(kBytes, old[2 * j + 1], old[2 * j]);
    }
  }
  HWY_UNROLL(8)
  for (size_t j = 0; j < kWidth; ++j) hn::StoreU(v[j], kBytes, planes[j] + i);
}

template <typename T>
void Split(const uint8_t* values, size_t count, const Alignment alignment,
           uint8_t* const* planes, EncoderAhead& shared) {
  // Copies that the stores cannot alias.
  EncoderAhead ahead = shared;
  const Aligner<T> aligner(alignment);
  uint8_t* to[sizeof(T)];
  std::copy_n(planes, sizeof(T), to);
  size_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    for (size_t p = 0; p < sizeof(T); ++p) ahead.Step(kLanes);
    SplitVector<T>(values + i * sizeof(T), aligner, to, i);
  }
  shared = ahead;
  if (i == count) return;
  uint8_t rest[kLanes * sizeof(T)] = {};
  std::memcpy(rest, values + i * sizeof(T), (count - i) * sizeof(T));
  SplitVector<T>(rest, aligner, to, i);
}

#else

template <typename T>
void Split(const uint8_t* values, size_t count, const Alignment alignment,
           uint8_t* const* planes, EncoderAhead& /*ahead*/) {
  for (size_t p = 0; p < sizeof(T); ++p) {
    uint8_t* const plane = planes[p];
    for (size_t i = 0; i < count; ++i) {
      plane[i] =
          alignment.Apply(LoadLittle<T>(values + i * sizeof(T))) >> 8 * p;
    }
  }
}

#endif

void SplitPlanes(const std::byte* values, size_t count,
                 const Alignment& alignment, uint8_t* const* planes,
                 EncoderAhead& ahead) {
  WithUnsigned(alignment.width, []<typename T>(T) {
    return &Split<T>;
  })(reinterpret_cast<const uint8_t*>(values), count, alignment, planes, ahead);
}

}  // namespace ndwire::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ndwire::simd {

HWY_EXPORT(SplitPlanes);

void SplitPlanes(const std::byte* values, size_t count,
                 const Alignment& alignment, uint8_t* const* planes,
                 EncoderAhead& ahead) {
  HWY_DYNAMIC_DISPATCH(SplitPlanes)(values, count, alignment, planes, ahead);
}

}  // namespace ndwire::simd
#endif
