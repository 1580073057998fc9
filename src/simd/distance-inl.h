// Adding up the differences of float32 values, so that every path rounds alike.

#if defined(NDWIRE_SRC_SIMD_DISTANCE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef NDWIRE_SRC_SIMD_DISTANCE_INL_H_
#undef NDWIRE_SRC_SIMD_DISTANCE_INL_H_
#else
#define NDWIRE_SRC_SIMD_DISTANCE_INL_H_
#endif

#include <bit>
#include <cstddef>
#include <optional>

#include "hwy/highway.h"
#include "src/simd/measure.h"

HWY_BEFORE_NAMESPACE();
namespace ndwire::simd::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

// Value i goes into sum i % kSums.
inline constexpr size_t kSums = 32;

template <typename T>
HWY_INLINE T AddUp(T (&sums)[kSums]) {
  _Pragma("GCC unroll 8") for (size_t half = kSums / 2; half > 0; half /= 2) {
    for (size_t i = 0; i < half; ++i) sums[i] += sums[i + half];
  }
  return sums[0];
}

class Gaps {
 public:
  using Tag = hn::CappedTag<float, 16>;
  using Vector = hn::Vec<Tag>;
  static constexpr size_t kWidth = hn::MaxLanes(Tag());

  HWY_INLINE Gaps() : largest_(hn::Zero(kInts)) {
    for (Vector& sum : sums_) sum = hn::Zero(Tag());
  }

  // Adds kSums differences, which `difference(first)` gives a vector at a time.
  template <typename Difference>
  HWY_INLINE void Add(Difference difference) {
    auto largest = hn::Zero(kInts);
    _Pragma("GCC unroll 8") for (size_t i = 0; i < kSums / kWidth; ++i) {
      const Vector gap = hn::Abs(difference(i * kWidth));
      sums_[i] = hn::Add(sums_[i], hn::Mul(gap, gap));
      // As an integer, NaN is above every number.
      largest = hn::Max(largest, hn::BitCast(kInts, gap));
    }
    largest_ = hn::Max(largest_, largest);
  }

  // Nothing after a NaN, or where the squares leave the range of float32.
  HWY_INLINE std::optional<Distance> Total() const {
    const auto max =
        std::bit_cast<float>(hn::GetLane(hn::MaxOfLanes(kInts, largest_)));
    if (max != 0 && !(max > 1e-15F && max < 1e15F)) return std::nullopt;
    float sums[kSums];
    for (size_t i = 0; i < kSums / kWidth; ++i)
      hn::StoreU(sums_[i], Tag(), sums + i * kWidth);
    return Distance{max, AddUp(sums)};
  }

 private:
  static constexpr hn::RebindToSigned<Tag> kInts{};

  Vector sums_[kSums / kWidth];
  hn::Vec<hn::RebindToSigned<Tag>> largest_;
};

}  // namespace ndwire::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // NDWIRE_SRC_SIMD_DISTANCE_INL_H_
