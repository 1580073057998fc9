#include "src/simd/predict.h"

#include <algorithm>
#include <array>
#include <bit>

#include "src/scalar/width.h"
#include "src/simd/copy.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "src/simd/predict.cc"
#include "hwy/foreach_target.h"  // Must precede highway.h.
#include "hwy/highway.h"
#include "src/simd/bytes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ndwire::simd::HWY_NAMESPACE {

template <typename T>
void PredictAs(const std::byte* values, size_t begin, size_t end,
               Predictor predictor, std::byte* HWY_RESTRICT residuals) {
  size_t i = begin;
  for (; i < std::min(end, size_t{predictor.near} + predictor.far); ++i) {
    StoreLittle(Residual<T>(values, i, predictor),
                residuals + (i - begin) * sizeof(T));
  }
  // From here every neighbour exists. Without branches, the loop vectorizes.
  const size_t near = predictor.near * sizeof(T);
  const size_t far = predictor.far * sizeof(T);
  const T has_far = far != 0 ? ~T{0} : 0;
  for (; i < end; ++i) {
    const std::byte* const at = values + i * sizeof(T);
    const T here = LoadLittle<T>(at) - LoadLittle<T>(at - near);
    const T earlier = LoadLittle<T>(at - far) - LoadLittle<T>(at - far - near);
    StoreLittle(ZigZag<T>(here - (earlier & has_far)),
                residuals + (i - begin) * sizeof(T));
  }
}

#if NDWIRE_VECTOR_BYTES

// The widest vector whose bytes one instruction can shuffle freely.
inline constexpr size_t kSpan = kLanes == 64 ? 64 : 16;
inline constexpr hn::CappedTag<uint8_t, kSpan> kSpanTag;
using Span = hn::Vec<decltype(kSpanTag)>;

// A negative index gives 0.
HWY_INLINE Span Shuffle(Span v, Span indices) {
#if HWY_TARGET == HWY_AVX3_DL
  const __mmask64 wanted = ~_mm512_movepi8_mask(indices.raw);
  return {_mm512_maskz_permutexvar_epi8(wanted, indices.raw, v.raw)};
#else
  return hn::TableLookupBytesOr0(v, indices);
#endif
}

template <typename T>
HWY_INLINE Span AddAs(Span a, Span b) {
  const hn::Repartition<T, decltype(kSpanTag)> d;
  return hn::BitCast(kSpanTag, hn::Add(hn::BitCast(d, a), hn::BitCast(d, b)));
}

// AddBack in whole vectors, for a distance of `back` bytes within a vector that
// kSteps doublings make a whole one. Returns where it stopped.
template <typename T, int kSteps>
uint8_t* AddWithin(uint8_t* at, const uint8_t* end, size_t back) {
  // Without braces, std::array would construct these outside the target.
  std::array<Span, kSteps> shifts{};
  for (int step = 0; step < kSteps; ++step) {
    shifts[step] = hn::Sub(hn::Iota(kSpanTag, 0),
                           hn::Set(kSpanTag, std::min(back << step, kSpan)));
  }
  // For each byte, the last of its chain in the vector before.
  uint8_t last[kSpan];
  for (size_t i = 0; i < kSpan; ++i)
    last[i] = i < back ? kSpan - back + i : last[i - back];
  const Span carried = hn::LoadU(kSpanTag, last);
  Span before = hn::LoadU(kSpanTag, at - kSpan);
  for (; at + kSpan <= end; at += kSpan) {
    Span sums = hn::LoadU(kSpanTag, at);
    for (const Span shift : shifts) sums = AddAs<T>(sums, Shuffle(sums, shift));
    before = AddAs<T>(sums, Shuffle(before, carried));
    hn::StoreU(before, kSpanTag, at);
  }
  return at;
}

#endif

// Adds to each value from byte `begin` to `end`, in order, the one `back` bytes
// before it.
template <typename T>
void AddBack(uint8_t* values, size_t begin, size_t end, size_t back) {
  const auto add = [&](size_t i) {
    StoreLittle<T>(LoadLittle<T>(values + i) + LoadLittle<T>(values + i - back),
                   values + i);
  };
  size_t i = std::max(begin, back);
#if NDWIRE_VECTOR_BYTES
  for (; i < std::min(kSpan, end); i += sizeof(T)) add(i);
  if (back < kSpan && i < end) {
    constexpr int kMostSteps = std::countr_zero(kSpan / sizeof(T));
    i = AddWithin<T, kMostSteps>(values + i, values + end, back) - values;
  }
  for (; i + kSpan <= end; i += kSpan) {
    hn::StoreU(AddAs<T>(hn::LoadU(kSpanTag, values + i),
                        hn::LoadU(kSpanTag, values + i - back)),
               kSpanTag, values + i);
  }
#endif
  for (; i < end; i += sizeof(T)) add(i);
}

template <typename T>
void UnpredictAs(std::byte* residuals, size_t count, Predictor predictor,
                 std::byte* copy) {
  // In pieces, so that each step finds its values in the first-level cache. The
  // step with `far` keeps behind the values that the other still reads.
  constexpr size_t kPiece = 8192;
  auto* const values = reinterpret_cast<uint8_t*>(residuals);
  const size_t size = count * sizeof(T);
  const size_t near = predictor.near * sizeof(T);
  const size_t far = predictor.far * sizeof(T);
  size_t done = 0;
  for (size_t begin = 0; begin < size; begin += kPiece) {
    const size_t end = std::min(begin + kPiece, size);
    for (size_t i = begin / sizeof(T); i < end / sizeof(T); ++i) {
      uint8_t* const at = values + i * sizeof(T);
      StoreLittle(UnZigZag(LoadLittle<T>(at)), at);
    }
    AddBack<T>(values, begin, end, near);
    const size_t ready =
        far == 0 || end == size ? end : end - std::min(near, end);
    if (far != 0) AddBack<T>(values, done, ready, far);
    if (copy != nullptr)
      StreamBytes(residuals + done, copy + done, ready - done);
    done = ready;
  }
}

void Predict(const std::byte* values, size_t begin, size_t end, int width,
             Predictor predictor, std::byte* residuals) {
  WithUnsigned(width, []<typename T>(T) { return &PredictAs<T>; })(
      values, begin, end, predictor, residuals);
}

void Unpredict(std::byte* values, size_t count, int width, Predictor predictor,
               std::byte* copy) {
  WithUnsigned(width, []<typename T>(T) { return &UnpredictAs<T>; })(
      values, count, predictor, copy);
}

}  // namespace ndwire::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ndwire::simd {

HWY_EXPORT(Predict);
HWY_EXPORT(Unpredict);

void Predict(const std::byte* values, size_t begin, size_t end, int width,
             Predictor predictor, std::byte* residuals) {
  HWY_DYNAMIC_DISPATCH(Predict)(values, begin, end, width, predictor,
                                residuals);
}

void Unpredict(std::byte* values, size_t count, int width, Predictor predictor,
               std::byte* copy) {
  HWY_DYNAMIC_DISPATCH(Unpredict)(values, count, width, predictor, copy);
}

}  // namespace ndwire::simd
#endif
