#include "src/simd/planes.h"

#include <algorithm>
#include <cstring>

#include "src/scalar/little_endian.h"
#include "src/scalar/width.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "src/simd/planes.cc"
#include "hwy/foreach_target.h"  // Must precede highway.h.
#include "hwy/highway.h"
#include "src/simd/bytes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ndwire::simd::HWY_NAMESPACE {

#if NDWIRE_VECTOR_BYTES

template <typename T>
HWY_INLINE ByteVec SwapSign(ByteVec v, int drop) {
  if (drop == 0) return v;
  const auto top = hn::Set(hn::ScalableTag<T>(), T{1} << (8 * sizeof(T) - 1));
  const auto differ =
      hn::And(hn::Xor(As<T>(v), hn::ShiftLeftSame(As<T>(v), drop)), top);
  return hn::Xor(v, AsBytes(hn::Or(differ, hn::ShiftRightSame(differ, drop))));
}

// Splits the `kLanes` values at `from`. Each round takes even and odd bytes.
template <typename T>
HWY_INLINE void SplitVector(const uint8_t* from, const Alignment& alignment,
                            uint8_t* const* planes, size_t i) {
  constexpr size_t kWidth = sizeof(T);
  const auto bias =
      hn::Set(hn::ScalableTag<T>(), static_cast<T>(alignment.bias));
  std::array<ByteVec, kWidth> v;
  HWY_UNROLL(8)
  for (size_t j = 0; j < kWidth; ++j) {
    const auto value = As<T>(hn::LoadU(kBytes, from + j * kLanes));
    v[j] = RotateLeft<T>(
        SwapSign<T>(AsBytes(hn::Sub(value, bias)), alignment.sign_drop),
        alignment.rotation);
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
           uint8_t* const* planes, ReadAhead& shared) {
  // Copies that the stores cannot alias.
  ReadAhead ahead = shared;
  uint8_t* to[sizeof(T)];
  std::copy_n(planes, sizeof(T), to);
  size_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    for (size_t p = 0; p < sizeof(T); ++p) ahead.Step(kLanes);
    SplitVector<T>(values + i * sizeof(T), alignment, to, i);
  }
  shared = ahead;
  if (i == count) return;
  uint8_t rest[kLanes * sizeof(T)] = {};
  std::memcpy(rest, values + i * sizeof(T), (count - i) * sizeof(T));
  SplitVector<T>(rest, alignment, to, i);
}

template <typename T, Stores kStores>
HWY_INLINE void JoinVector(const uint8_t* const* planes, size_t i,
                           const Alignment& alignment, uint8_t* to) {
  constexpr size_t kWidth = sizeof(T);
  const auto bias =
      hn::Set(hn::ScalableTag<T>(), static_cast<T>(alignment.bias));
  std::array<ByteVec, kWidth> v;
  HWY_UNROLL(8)
  for (size_t j = 0; j < kWidth; ++j) v[j] = hn::LoadU(kBytes, planes[j] + i);
  HWY_UNROLL(3)
  for (size_t round = 1; round < kWidth; round *= 2) {
    const std::array<ByteVec, kWidth> old = v;
    HWY_UNROLL(4)
    for (size_t j = 0; j < kWidth / 2; ++j) {
      Zip(old[j], old[j + kWidth / 2], v[2 * j], v[2 * j + 1]);
    }
  }
  HWY_UNROLL(8)
  for (size_t j = 0; j < kWidth; ++j) {
    const ByteVec value = AsBytes(
        hn::Add(As<T>(SwapSign<T>(RotateLeft<T>(v[j], -alignment.rotation),
                                  alignment.sign_drop)),
                bias));
    if constexpr (kStores == Stores::kStreaming) {
      hn::Stream(value, kBytes, to + j * kLanes);
    } else {
      hn::StoreU(value, kBytes, to + j * kLanes);
    }
  }
}

// Joins values `i` to `end`, which are at most a vector.
template <typename T>
HWY_NOINLINE void JoinFew(const uint8_t* const* planes, size_t i, size_t end,
                          const Alignment& alignment, uint8_t* values) {
  uint8_t joined[kLanes * sizeof(T)];
  JoinVector<T, Stores::kCached>(planes, i, alignment, joined);
  std::memcpy(values + i * sizeof(T), joined, (end - i) * sizeof(T));
}

template <typename T>
void Join(const uint8_t* const* planes, size_t count, const Alignment alignment,
          uint8_t* values, Stores stores, ReadAhead& shared) {
  ReadAhead ahead = shared;
  const uint8_t* from[sizeof(T)];
  std::copy_n(planes, sizeof(T), from);
  // Streaming stores must be aligned, and the others are faster so.
  const size_t gap = -reinterpret_cast<uintptr_t>(values) % kLanes;
  size_t i = std::min(gap / sizeof(T), count);
  if (i > 0) JoinFew<T>(planes, 0, i, alignment, values);
  if (stores == Stores::kStreaming && gap % sizeof(T) == 0) {
    for (; i + kLanes <= count; i += kLanes) {
      for (size_t p = 0; p < sizeof(T); ++p) ahead.Step(kLanes);
      JoinVector<T, Stores::kStreaming>(from, i, alignment,
                                        values + i * sizeof(T));
    }
  }
  for (; i + kLanes <= count; i += kLanes) {
    for (size_t p = 0; p < sizeof(T); ++p) ahead.Step(kLanes);
    JoinVector<T, Stores::kCached>(from, i, alignment, values + i * sizeof(T));
  }
  shared = ahead;
  if (i < count) JoinFew<T>(planes, i, count, alignment, values);
}

#else

template <typename T>
void Split(const uint8_t* values, size_t count, const Alignment alignment,
           uint8_t* const* planes, ReadAhead& /*ahead*/) {
  for (size_t p = 0; p < sizeof(T); ++p) {
    uint8_t* const plane = planes[p];
    for (size_t i = 0; i < count; ++i) {
      plane[i] =
          alignment.Apply(LoadLittle<T>(values + i * sizeof(T))) >> 8 * p;
    }
  }
}

template <typename T>
void Join(const uint8_t* const* planes, size_t count, const Alignment alignment,
          uint8_t* values, Stores /*stores*/, ReadAhead& /*ahead*/) {
  const uint8_t* from[sizeof(T)];
  std::copy_n(planes, sizeof(T), from);
  for (size_t i = 0; i < count; ++i) {
    T aligned = 0;
    for (size_t p = 0; p < sizeof(T); ++p) aligned |= T{from[p][i]} << 8 * p;
    StoreLittle(alignment.Undo(aligned), values + i * sizeof(T));
  }
}

#endif

void SplitPlanes(const std::byte* values, size_t count,
                 const Alignment& alignment, uint8_t* const* planes,
                 ReadAhead& ahead) {
  WithUnsigned(alignment.width, []<typename T>(T) {
    return &Split<T>;
  })(reinterpret_cast<const uint8_t*>(values), count, alignment, planes, ahead);
}

void JoinPlanes(const uint8_t* const* planes, size_t count,
                const Alignment& alignment, std::byte* values, Stores stores,
                ReadAhead& ahead) {
  WithUnsigned(alignment.width, []<typename T>(T) { return &Join<T>; })(
      planes, count, alignment, reinterpret_cast<uint8_t*>(values), stores,
      ahead);
}

}  // namespace ndwire::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ndwire::simd {

HWY_EXPORT(SplitPlanes);
HWY_EXPORT(JoinPlanes);

void SplitPlanes(const std::byte* values, size_t count,
                 const Alignment& alignment, uint8_t* const* planes,
                 ReadAhead& ahead) {
  HWY_DYNAMIC_DISPATCH(SplitPlanes)(values, count, alignment, planes, ahead);
}

void JoinPlanes(const uint8_t* const* planes, size_t count,
                const Alignment& alignment, std::byte* values, Stores stores,
                ReadAhead& ahead) {
  HWY_DYNAMIC_DISPATCH(JoinPlanes)(planes, count, alignment, values, stores,
                                   ahead);
}

}  // namespace ndwire::simd
#endif
