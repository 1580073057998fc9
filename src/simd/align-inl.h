// Alignment's Apply and Undo on a vector of values of type T.

#if defined(NDWIRE_SRC_SIMD_ALIGN_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef NDWIRE_SRC_SIMD_ALIGN_INL_H_
#undef NDWIRE_SRC_SIMD_ALIGN_INL_H_
#else
#define NDWIRE_SRC_SIMD_ALIGN_INL_H_
#endif

#include "hwy/highway.h"
#include "src/scalar/planes.h"
#include "src/simd/bytes-inl.h"

#if NDWIRE_VECTOR_BYTES
HWY_BEFORE_NAMESPACE();
namespace ndwire::simd::HWY_NAMESPACE {

template <typename T>
class Aligner {
 public:
  explicit Aligner(const Alignment& alignment)
      : bias_(hn::Set(hn::ScalableTag<T>(), static_cast<T>(alignment.bias))),
        rotation_(alignment.rotation),
        drop_(alignment.sign_drop) {}

  HWY_INLINE ByteVec Apply(ByteVec v) const {
    return RotateLeft<T>(SwapSign(AsBytes(hn::Sub(As<T>(v), bias_))),
                         rotation_);
  }
  HWY_INLINE ByteVec Undo(ByteVec v) const {
    return AsBytes(
        hn::Add(As<T>(SwapSign(RotateLeft<T>(v, -rotation_))), bias_));
  }

 private:
  HWY_INLINE ByteVec SwapSign(ByteVec v) const {
    if (HWY_LIKELY(drop_ == 0)) return v;
    const auto top = hn::Set(hn::ScalableTag<T>(), T{1} << (8 * sizeof(T) - 1));
    const auto differ =
        hn::And(hn::Xor(As<T>(v), hn::ShiftLeftSame(As<T>(v), drop_)), top);
    return hn::Xor(v,
                   AsBytes(hn::Or(differ, hn::ShiftRightSame(differ, drop_))));
  }

  hn::Vec<hn::ScalableTag<T>> bias_;
  int rotation_;
  int drop_;
};

}  // namespace ndwire::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif  // NDWIRE_VECTOR_BYTES

#endif  // NDWIRE_SRC_SIMD_ALIGN_INL_H_
