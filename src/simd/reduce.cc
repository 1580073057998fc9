#include "src/simd/reduce.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <concepts>
#include <cstring>
#include <limits>
#include <type_traits>

#include "src/scalar/moments.h"
#include "src/simd/elements.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "src/simd/reduce.cc"
#include "hwy/foreach_target.h"  // Must precede highway.h.
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace ndwire::simd::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;
namespace {

using enum Arithmetic;
using Doubles = hn::CappedTag<double, 8>;
using Vector = hn::Vec<Doubles>;
constexpr size_t kLanes = hn::MaxLanes(Doubles());

HWY_INLINE const std::byte* Row(const Matrix& matrix, size_t row) {
  return matrix.data + static_cast<ptrdiff_t>(row) * matrix.pitch;
}

// Vectors run along the rows, so the order of each column's terms is fixed.
template <Arithmetic kOp, typename T, typename Partial, size_t kParts = 1>
void EachColumn(const Matrix& in, std::byte* out) {
  const Matrix matrix = in;
  const size_t count = matrix.columns * kParts;
  NDWIRE_VECTORIZE
  for (size_t i = 0; i < count; ++i) {
    StoreAt<Partial>(kOp == kAdd ? T{} : LoadAt<T>(matrix.data, i), out, i);
  }
  size_t row = 0;
  for (; row + 4 <= matrix.rows; row += 4) {
    const std::byte* const rows[] = {Row(matrix, row), Row(matrix, row + 1),
                                     Row(matrix, row + 2),
                                     Row(matrix, row + 3)};
    NDWIRE_VECTORIZE
    for (size_t i = 0; i < count; ++i) {
      const Partial four = Apply<kOp>(
          Apply<kOp, Partial>(LoadAt<T>(rows[0], i), LoadAt<T>(rows[1], i)),
          Apply<kOp, Partial>(LoadAt<T>(rows[2], i), LoadAt<T>(rows[3], i)));
      StoreAt(Apply<kOp>(LoadAt<Partial>(out, i), four), out, i);
    }
  }
  for (; row < matrix.rows; ++row) {
    const std::byte* const values = Row(matrix, row);
    NDWIRE_VECTORIZE
    for (size_t i = 0; i < count; ++i) {
      StoreAt(
          Apply<kOp, Partial>(LoadAt<Partial>(out, i), LoadAt<T>(values, i)),
          out, i);
    }
  }
}

// Integers give the same result in any order, so the compiler may choose.
template <Arithmetic kOp, typename T, typename Partial>
void EachIntegerRow(const Matrix& matrix, std::byte* out) {
  // Narrower sums fill fewer vectors, and are exact for kMostColumns terms.
  using Narrow = std::conditional_t<std::is_signed_v<T>, int32_t, uint32_t>;
  using Running =
      std::conditional_t<kOp == kAdd && sizeof(T) <= 2, Narrow, Partial>;
  for (size_t row = 0; row < matrix.rows; ++row) {
    const std::byte* const values = Row(matrix, row);
    Running result = kOp == kAdd ? T{} : LoadAt<T>(values);
    for (size_t i = 0; i < matrix.columns; ++i) {
      result = Apply<kOp, Running>(result, LoadAt<T>(values, i));
    }
    StoreAt<Partial>(result, out, row);
  }
}

// Three vectors of the values, which hold the least and the greatest as signed
// integers, and the greatest as unsigned. Takes two vectors at a time, as the
// compiler would not, so that no step waits for the one before.
template <typename Bits>
HWY_INLINE void FindCandidates(const Bits* values, size_t count, Bits* out) {
  const hn::CappedTag<Bits, 32> d;
  const hn::RebindToSigned<decltype(d)> di;
  const size_t lanes = hn::Lanes(d);
  auto most_unsigned = hn::LoadU(d, values);
  auto least = hn::BitCast(di, most_unsigned);
  auto most = least;
  for (size_t i = 0; i < count; i += 2 * lanes) {
    const auto x = hn::LoadU(d, values + i);
    const auto y = hn::LoadU(d, values + i + lanes);
    least = hn::Min(least, hn::Min(hn::BitCast(di, x), hn::BitCast(di, y)));
    most = hn::Max(most, hn::Max(hn::BitCast(di, x), hn::BitCast(di, y)));
    most_unsigned = hn::Max(most_unsigned, hn::Max(x, y));
  }
  hn::Store(hn::BitCast(d, least), d, out);
  hn::Store(hn::BitCast(d, most), d, out + lanes);
  hn::Store(most_unsigned, d, out + 2 * lanes);
}

// Compares the bits as integers, which orders NaN and the zeros alike on every
// target. Negative floats are in reverse order that way.
template <Arithmetic kOp, DType kType, typename Bits>
void EachFloatRowExtreme(const Matrix& matrix, std::byte* out) {
  using Signed = std::make_signed_t<Bits>;
  constexpr int kMantissa = Info(kType).mantissa_bits;
  constexpr Signed kNan = std::numeric_limits<Signed>::max();
  constexpr Signed kInfinity = kNan >> kMantissa << kMantissa;
  constexpr auto kNegativeInfinity = static_cast<Bits>(kInfinity | ~kNan);
  for (size_t row = 0; row < matrix.rows; ++row) {
    const std::byte* const values = Row(matrix, row);
    Signed least = kNan;
    Signed most = ~kNan;
    Bits most_negative = 0;
    const auto scan = [&](const std::byte* some, size_t count) HWY_ATTR {
      for (size_t i = 0; i < count; ++i) {
        const auto bits = LoadAt<Signed>(some, i);
        least = std::min(least, bits);
        most = std::max(most, bits);
        most_negative = std::max<Bits>(most_negative, bits);
      }
    };
    size_t done = 0;
    if (matrix.columns >= 1024) {
      // Loads that cross cache lines read memory a quarter slower.
      const size_t head =
          -reinterpret_cast<uintptr_t>(values) % 64 / sizeof(Bits);
      const size_t body = (matrix.columns - head) / 64 * 64;
      HWY_ALIGN Bits candidates[3 * hn::MaxLanes(hn::CappedTag<Bits, 32>())];
      FindCandidates(reinterpret_cast<const Bits*>(values) + head, body,
                     candidates);
      scan(values, head);
      scan(reinterpret_cast<std::byte*>(candidates), std::size(candidates));
      done = head + body;
    }
    scan(values + done * sizeof(Bits), matrix.columns - done);
    Signed result = most >= 0 ? most : least;
    if (kOp == kMinimum) result = least >= 0 ? least : most_negative;
    if (most > kInfinity || most_negative > kNegativeInfinity) result = kNan;
    StoreAt(result, out, row);
  }
}

template <typename T>
HWY_INLINE Vector LoadDoubles(const std::byte* values, size_t index) {
  const auto loaded = hn::LoadU(hn::Rebind<T, Doubles>(),
                                reinterpret_cast<const T*>(values) + index);
  if constexpr (std::is_same_v<T, double>) {
    return loaded;
  } else {
    return hn::PromoteTo(Doubles(), loaded);
  }
}

// `kWays` running sums. Term i of a group goes to sum i on every target.
template <size_t kWays>
struct Sums {
  static constexpr size_t kVectors = kWays / kLanes;

  HWY_INLINE Sums() {
    for (Vector& vector : vectors) vector = hn::Zero(Doubles());
  }

  template <typename T>
  HWY_INLINE void AddGroup(const std::byte* values, size_t index) {
    for (size_t k = 0; k < kVectors; ++k) {
      vectors[k] =
          hn::Add(vectors[k], LoadDoubles<T>(values, index + k * kLanes));
    }
  }

  // Adds the upper half to the lower until `kParts` sums are left.
  template <size_t kParts>
  HWY_INLINE void Fold(double* parts) {
    constexpr size_t kLeft = std::max(kLanes, kParts);
#pragma GCC unroll 8
    for (size_t half = kVectors / 2; half >= kLeft / kLanes; half /= 2) {
      for (size_t k = 0; k < half; ++k) {
        vectors[k] = hn::Add(vectors[k], vectors[k + half]);
      }
    }
    HWY_ALIGN double left[kLeft];
    for (size_t k = 0; k < kLeft / kLanes; ++k) {
      hn::Store(vectors[k], Doubles(), left + k * kLanes);
    }
#pragma GCC unroll 8
    for (size_t half = kLeft / 2; half >= kParts; half /= 2) {
      for (size_t k = 0; k < half; ++k) left[k] += left[k + half];
    }
    for (size_t k = 0; k < kParts; ++k) parts[k] = left[k];
  }

  Vector vectors[kVectors];
};

constexpr size_t kSumWays = 32;

// Both of these add a prefix of `count` values to `sums`, and return its size.

// Starts afresh every few terms, which keeps the error small.
HWY_INLINE size_t AddRuns(const std::byte* values, size_t count,
                          Sums<kSumWays>& sums) {
  constexpr size_t kRun = 16 * kSumWays;
  const size_t end = count - count % kRun;
  for (size_t i = 0; i < end; i += kRun) {
    Sums<kSumWays> run;
    for (size_t j = i; j < i + kRun; j += kSumWays)
      run.AddGroup<double>(values, j);
    for (size_t k = 0; k < run.kVectors; ++k) {
      sums.vectors[k] = hn::Add(sums.vectors[k], run.vectors[k]);
    }
  }
  return end;
}

// Widening is the slowest step, so float32 values are first added in pairs.
HWY_INLINE size_t AddPairs(const std::byte* values, size_t count,
                           Sums<kSumWays>& sums) {
  const hn::Rebind<float, Doubles> d;
  const size_t end = count - count % (2 * kSumWays);
  for (size_t i = 0; i < end; i += 2 * kSumWays) {
    for (size_t k = 0; k < sums.kVectors; ++k) {
      const float* const first =
          reinterpret_cast<const float*>(values) + i + k * kLanes;
      const auto pairs =
          hn::Add(hn::LoadU(d, first), hn::LoadU(d, first + kSumWays));
      sums.vectors[k] =
          hn::Add(sums.vectors[k], hn::PromoteTo(Doubles(), pairs));
    }
  }
  return end;
}

template <typename T, size_t kParts>
void EachFloatRowSum(const Matrix& matrix, std::byte* out) {
  const size_t count = matrix.columns * kParts;
  for (size_t row = 0; row < matrix.rows; ++row) {
    const std::byte* const values = Row(matrix, row);
    double parts[kParts];
    for (bool in_pairs = sizeof(T) == 4;; in_pairs = false) {
      Sums<kSumWays> sums;
      size_t i = 0;
      if (in_pairs) i = AddPairs(values, count, sums);
      if (sizeof(T) == 8) i = AddRuns(values, count, sums);
      for (; i + kSumWays <= count; i += kSumWays) sums.AddGroup<T>(values, i);
      sums.Fold<kParts>(parts);
      for (; i < count; i += kParts) {
        for (size_t k = 0; k < kParts; ++k)
          parts[k] += LoadAt<T>(values, i + k);
      }
      // A pair may have overflowed where float64 would not.
      if (!in_pairs || std::isfinite(parts[0] + parts[kParts - 1])) break;
    }
    std::memcpy(out + row * sizeof(parts), parts, sizeof(parts));
  }
}

// Sums distances from a pivot, one of the values, so that little cancels. The
// pivot also stands in for whatever is not finite, and for padding.
Moments MomentsOf(const std::byte* values, size_t count) {
  constexpr size_t kWays = 16;
  const Doubles d;
  size_t first = 0;
  while (first < count && !std::isfinite(LoadAt<double>(values, first)))
    ++first;
  const double pivot = first < count ? LoadAt<double>(values, first) : 0;
  const Vector pivots = hn::Set(d, pivot);
  const size_t whole = count - count % kWays;
  HWY_ALIGN double tail[kWays];
  std::fill_n(tail, kWays, std::numeric_limits<double>::infinity());
  std::memcpy(tail, values + whole * 8, (count - whole) * 8);

  Moments moments;
  Sums<kWays> distances;
  Sums<kWays> squares;
  Vector min = pivots;
  Vector max = pivots;
  for (size_t i = 0; i < count; i += kWays) {
    const std::byte* const group =
        i < whole ? values + i * 8 : reinterpret_cast<std::byte*>(tail);
    for (size_t k = 0; k < distances.kVectors; ++k) {
      Vector x = LoadDoubles<double>(group, k * kLanes);
      moments.zeros += hn::CountTrue(d, hn::Eq(x, hn::Zero(d)));
      const auto finite = hn::IsFinite(x);
      moments.finite += hn::CountTrue(d, finite);
      if (!hn::AllTrue(d, finite)) [[unlikely]] {
        moments.nans += hn::CountTrue(d, hn::IsNaN(x));
        x = hn::IfThenElse(finite, x, pivots);
      }
      min = hn::Min(min, x);
      max = hn::Max(max, x);
      const Vector distance = hn::Sub(x, pivots);
      distances.vectors[k] = hn::Add(distances.vectors[k], distance);
      squares.vectors[k] =
          hn::Add(squares.vectors[k], hn::Mul(distance, distance));
    }
  }
  if (moments.finite == 0) return moments;
  double sum = 0;
  distances.Fold<1>(&sum);
  squares.Fold<1>(&moments.squares);
  const double shift = sum / static_cast<double>(moments.finite);
  moments.mean = pivot + shift;
  if (std::isfinite(moments.squares)) {
    moments.squares = std::max(moments.squares - sum * shift, 0.0);
  }
  // Targets differ in which zero they keep. Adding 0 makes it positive.
  moments.min = hn::GetLane(hn::MinOfLanes(d, min)) + 0.0;
  moments.max = hn::GetLane(hn::MaxOfLanes(d, max)) + 0.0;
  return moments;
}

template <typename T, size_t kParts>
Reducer FloatSum(DType input, DType partial) {
  return {input, partial, EachFloatRowSum<T, kParts>,
          EachColumn<kAdd, T, double, kParts>};
}

Reducer SumOf(DType dtype) {
  using enum DType;
  if (dtype == kComplex64) return FloatSum<float, 2>(dtype, kComplex128);
  if (dtype == kComplex128) return FloatSum<double, 2>(dtype, kComplex128);
  return VisitNative(NativeType(dtype), []<typename T>(T) -> Reducer {
    if constexpr (std::integral<T>) {
      return {DTypeOf<T>(), std::is_signed_v<T> ? kInt64 : kUint64,
              EachIntegerRow<kAdd, T, uint64_t>, EachColumn<kAdd, T, uint64_t>};
    } else {
      return FloatSum<T, 1>(DTypeOf<T>(), kFloat64);
    }
  });
}

template <Arithmetic kOp>
Reducer ExtremeOf(DType dtype) {
  if (dtype == DType::kFloat16) {
    return {dtype, dtype, EachFloatRowExtreme<kOp, DType::kFloat16, uint16_t>};
  }
  if (dtype == DType::kBfloat16) {
    return {dtype, dtype, EachFloatRowExtreme<kOp, DType::kBfloat16, uint16_t>};
  }
  return VisitNative(NativeType(dtype), []<typename T>(T) -> Reducer {
    constexpr DType kType = DTypeOf<T>();
    if constexpr (std::integral<T>) {
      return {kType, kType, EachIntegerRow<kOp, T, T>, EachColumn<kOp, T, T>};
    } else {
      return {kType, kType,
              EachFloatRowExtreme<kOp, kType, hwy::MakeUnsigned<T>>,
              EachColumn<kOp, T, T>};
    }
  });
}

}  // namespace

Reducer ReducerOf(Arithmetic op, DType dtype) {
  if (op == kAdd) return SumOf(dtype);
  return op == kMinimum ? ExtremeOf<kMinimum>(dtype)
                        : ExtremeOf<kMaximum>(dtype);
}

void EachRowMoments(const Matrix& matrix, std::byte* partials) {
  for (size_t row = 0; row < matrix.rows; ++row) {
    StoreAt(MomentsOf(Row(matrix, row), matrix.columns), partials, row);
  }
}

}  // namespace ndwire::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ndwire::simd {

HWY_EXPORT(ReducerOf);
HWY_EXPORT(EachRowMoments);

Reducer FindReducer(Arithmetic op, DType dtype) {
  Reducer reducer = HWY_DYNAMIC_DISPATCH(ReducerOf)(op, dtype);
  reducer.join = FindArithmetic(op, reducer.partial);
  return reducer;
}

void RowMoments(const Matrix& matrix, std::byte* partials) {
  HWY_DYNAMIC_DISPATCH(EachRowMoments)(matrix, partials);
}

}  // namespace ndwire::simd
#endif
