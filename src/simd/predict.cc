#include "src/simd/predict.h"

#include <algorithm>

#include "src/scalar/width.h"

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
  for (; i < std::min(end, size_t{predictor.above} + 1); ++i) {
    StoreLittle(Residual<T>(values, i, predictor),
                residuals + (i - begin) * sizeof(T));
  }
  // From here every neighbour exists. Without branches, the loop vectorizes.
  const T left = predictor.left ? ~T{0} : 0;
  const T above = predictor.above != 0 ? ~T{0} : 0;
  const size_t back = predictor.above * sizeof(T);
  for (; i < end; ++i) {
    const std::byte* const at = values + i * sizeof(T);
    const T here = LoadLittle<T>(at) - (LoadLittle<T>(at - back) & above);
    const T before = LoadLittle<T>(at - sizeof(T)) -
                     (LoadLittle<T>(at - sizeof(T) - back) & above);
    StoreLittle(ZigZag<T>(here - (before & left)),
                residuals + (i - begin) * sizeof(T));
  }
}

// Replaces each value by its sum with all before it, starting from `sum`.
template <typename T>
T RunningSum(std::byte* values, size_t count, T sum) {
  size_t i = 0;
#if NDWIRE_VECTOR_BYTES
  const hn::Full128<T> d;
  const hn::Full128<uint8_t> bytes;
  const auto last = hn::BitCast(
      d, hn::Or(hn::Iota(bytes, 0), hn::Set(bytes, 16 - sizeof(T))));
  auto sums = hn::Set(d, sum);
  for (; i + hn::Lanes(d) <= count; i += hn::Lanes(d)) {
    auto* const at = reinterpret_cast<uint8_t*>(values + i * sizeof(T));
    auto v = hn::BitCast(d, hn::LoadU(bytes, at));
    if constexpr (sizeof(T) <= 1) v = hn::Add(v, hn::ShiftLeftBytes<1>(d, v));
    if constexpr (sizeof(T) <= 2) v = hn::Add(v, hn::ShiftLeftBytes<2>(d, v));
    if constexpr (sizeof(T) <= 4) v = hn::Add(v, hn::ShiftLeftBytes<4>(d, v));
    v = hn::Add(v, hn::ShiftLeftBytes<8>(d, v));
    hn::StoreU(hn::BitCast(bytes, hn::Add(v, sums)), bytes, at);
    sums = hn::Add(sums, hn::TableLookupBytes(v, last));
  }
  sum = hn::GetLane(sums);
#endif
  for (; i < count; ++i) {
    sum += LoadLittle<T>(values + i * sizeof(T));
    StoreLittle(sum, values + i * sizeof(T));
  }
  return sum;
}

template <typename T>
void UnpredictAs(std::byte* values, size_t count, Predictor predictor) {
  // In pieces, so that the later steps find each in the first-level cache.
  constexpr size_t kPiece = 8192 / sizeof(T);
  const size_t back = predictor.above * sizeof(T);
  T sum = 0;
  for (size_t begin = 0; begin < count; begin += kPiece) {
    const size_t end = std::min(begin + kPiece, count);
    for (size_t i = begin; i < end; ++i) {
      std::byte* const at = values + i * sizeof(T);
      StoreLittle(UnZigZag(LoadLittle<T>(at)), at);
    }
    if (predictor.left) {
      sum = RunningSum(values + begin * sizeof(T), end - begin, sum);
    }
    if (back == 0) continue;
    for (size_t i = std::max<size_t>(begin, predictor.above); i < end; ++i) {
      std::byte* const at = values + i * sizeof(T);
      StoreLittle<T>(LoadLittle<T>(at) + LoadLittle<T>(at - back), at);
    }
  }
}

void Predict(const std::byte* values, size_t begin, size_t end, int width,
             Predictor predictor, std::byte* residuals) {
  WithUnsigned(width, []<typename T>(T) { return &PredictAs<T>; })(
      values, begin, end, predictor, residuals);
}

void Unpredict(std::byte* values, size_t count, int width,
               Predictor predictor) {
  WithUnsigned(width, []<typename T>(T) { return &UnpredictAs<T>; })(
      values, count, predictor);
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

void Unpredict(std::byte* values, size_t count, int width,
               Predictor predictor) {
  HWY_DYNAMIC_DISPATCH(Unpredict)(values, count, width, predictor);
}

}  // namespace ndwire::simd
#endif
