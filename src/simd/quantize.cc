#include "src/simd/quantize.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <optional>
#include <type_traits>

#include "src/scalar/quantize.h"
#include "src/simd/elements.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "src/simd/quantize.cc"
#include "hwy/foreach_target.h"  // Must precede highway.h.
#include "hwy/highway.h"
#include "src/simd/bytes-inl.h"
#include "src/simd/distance-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ndwire::simd::HWY_NAMESPACE {
namespace {

using blocks::Quantizer;

#if NDWIRE_VECTOR_BYTES
// The greatest of each of kBlocks blocks, in so many runs of lanes. Reducing
// blocks together takes a shuffle or two for each, where one alone takes four.
template <int kValues, int kBlocks, typename D>
HWY_INLINE hn::Vec<D> Greatest(D d, const hn::TFromD<D>* bits,
                               hn::Vec<D> mask) {
  if constexpr (kBlocks == 1) {
    auto greatest = hn::And(hn::LoadU(d, bits), mask);
    for (size_t i = hn::Lanes(d); i < kValues; i += hn::Lanes(d)) {
      greatest = hn::Max(greatest, hn::And(hn::LoadU(d, bits + i), mask));
    }
    return greatest;
  } else {
    const auto low = Greatest<kValues, kBlocks / 2>(d, bits, mask);
    const auto high =
        Greatest<kValues, kBlocks / 2>(d, bits + kBlocks / 2 * kValues, mask);
    return hn::Max(hn::ConcatEven(d, high, low), hn::ConcatOdd(d, high, low));
  }
}
#endif

// The greatest of each block's values, taken as integers under `mask`.
template <int kValues, typename T>
HWY_INLINE void FindGreatest(const std::byte* values, size_t count, T mask,
                             T* greatest) {
  size_t block = 0;
#if NDWIRE_VECTOR_BYTES
  constexpr hn::CappedTag<T, blocks::kGroup> kTag;
  constexpr int kWidth = hn::MaxLanes(kTag);
  for (; block + kWidth <= count; block += kWidth) {
    hn::StoreU(Greatest<kValues, kWidth>(
                   kTag, reinterpret_cast<const T*>(values) + block * kValues,
                   hn::Set(kTag, mask)),
               kTag, greatest + block);
  }
#endif
  for (; block < count; ++block) {
    T found = LoadAt<T>(values, block * kValues) & mask;
    for (int i = 0; i < kValues; ++i) {
      found = std::max<T>(found, LoadAt<T>(values, block * kValues + i) & mask);
    }
    greatest[block] = found;
  }
}

// The bits of the first value of each block that has its largest magnitude.
template <int kValues>
HWY_INLINE void FindSignedPeaks(const std::byte* values, size_t count,
                                uint32_t* peaks) {
  // As unsigned integers the most negative value is the greatest; as signed
  // ones, the most positive.
  int32_t highest[kMostQuantized / kValues];
  FindGreatest<kValues>(values, count, ~0U, peaks);
  FindGreatest<kValues>(values, count, -1, highest);
  uint64_t ties = 0;
  static_assert(kMostQuantized / kValues <= 64);
  for (size_t i = 0; i < count; ++i) {
    const auto negative = static_cast<int32_t>(peaks[i] ^ kFloatSign);
    const int32_t positive = std::max(highest[i], 0);
    ties |= static_cast<uint64_t>(negative == positive && positive != 0) << i;
    peaks[i] = negative > positive ? peaks[i] : positive;
  }
  for (; ties != 0; ties &= ties - 1) {
    const size_t block = std::countr_zero(ties);
    size_t i = block * kValues;
    while ((LoadAt<uint32_t>(values, i) & ~kFloatSign) != peaks[block]) ++i;
    peaks[block] = LoadAt<uint32_t>(values, i);
  }
}

// The steps are loops of their own, in each of which all lanes have one width.
template <typename F>
struct Scales {
  static constexpr size_t kMost = kMostQuantized / F::kValues;

  // False if a value of the `count` blocks is not finite.
  HWY_INLINE bool Choose(const std::byte* values, size_t count,
                         float tensor_scale) {
    alignas(64) uint32_t peaks[kMost];
    if constexpr (std::is_same_v<F, blocks::Q40>) {
      FindSignedPeaks<F::kValues>(values, count, peaks);
    } else {
      FindGreatest<F::kValues>(values, count, ~kFloatSign, peaks);
    }
    uint32_t largest = 0;
    for (size_t i = 0; i < count; ++i) {
      const auto peak = std::bit_cast<float>(peaks[i]);
      heads[i] = Quantizer<F>::Head(peak, tensor_scale);
      factors[i] = Quantizer<F>::Factor(peak, tensor_scale);
      largest = std::max(largest, peaks[i] & ~kFloatSign);
    }
    return largest < kFloatInfinity;
  }

  alignas(64) uint32_t heads[kMost];
  alignas(64) float factors[kMost];
};

// The low byte of each of `wide` is a code.
template <typename F>
HWY_INLINE void Pack(const uint32_t* heads, const int32_t* wide, size_t size,
                     uint8_t* out) {
  const size_t count = size / F::kValues;
  alignas(64) uint8_t codes[kMostQuantized];
  for (size_t i = 0; i < size; ++i) codes[i] = static_cast<uint8_t>(wide[i]);

  // Where neighbours share a byte, one long loop packs all blocks.
  constexpr bool kPairs = requires { F::kFirstNibble; };
  constexpr int kCodeBytes = F::kBytes - F::kHead;
  alignas(64) uint8_t pairs[kMostQuantized / 2];
  for (int i = 0; kPairs && i < static_cast<int>(size / 2); ++i) {
    pairs[i] = blocks::PackCodes<F>(codes, i);
  }
  for (size_t block = 0; block < count; ++block, out += F::kBytes) {
    const uint32_t head = LittleEndian(heads[block]);
    std::memcpy(out, &head, F::kHead);
    NDWIRE_KEEP_LOOP
    for (int i = 0; i < kCodeBytes; ++i) {
      out[F::kHead + i] =
          kPairs ? pairs[block * kCodeBytes + i]
                 : blocks::PackCodes<F>(codes + block * F::kValues, i);
    }
  }
}

template <typename F>
bool QuantizeBlocks(const std::byte* values, size_t size, float tensor_scale,
                    uint8_t* out, ReadAhead& outer_ahead) {
  Scales<F> scales;
  if (!scales.Choose(values, size / F::kValues, tensor_scale)) return false;
  alignas(64) int32_t wide[kMostQuantized];
  ReadAhead ahead = outer_ahead;
  for (size_t i = 0; i < size; i += blocks::kGroup) {
    const float factor = scales.factors[i / F::kValues];
    NDWIRE_KEEP_LOOP
    for (int lane = 0; lane < blocks::kGroup; ++lane) {
      wide[i + lane] =
          Quantizer<F>::Code(LoadAt<float>(values, i + lane) * factor);
    }
    ahead.Step(blocks::kGroup * sizeof(float));
  }
  outer_ahead = ahead;
  Pack<F>(scales.heads, wide, size, out);
  return true;
}

#if NDWIRE_VECTOR_BYTES
// As RoundToBfloat16, of values that are not NaN.
HWY_INLINE Gaps::Vector NearestBfloat16(Gaps::Vector values) {
  const hn::RebindToUnsigned<Gaps::Tag> words;
  const auto bits = hn::BitCast(words, values);
  const auto odd = hn::And(hn::ShiftRight<16>(bits), hn::Set(words, 1));
  const auto sum = hn::Add(hn::Add(bits, hn::Set(words, 0x7FFF)), odd);
  return hn::BitCast(Gaps::Tag(), hn::And(sum, hn::Set(words, 0xFFFF0000)));
}

// Of q8_0 and q4_0, whose levels are the integers that rounding gives.
template <typename F, bool kBfloat16>
HWY_FLATTEN std::optional<Distance> QuantizeInOnePass(const std::byte* values,
                                                      size_t size, uint8_t* out,
                                                      ReadAhead ahead) {
  static_assert(F::kValues == kSums);
  constexpr Gaps::Tag kFloats;
  constexpr hn::RebindToSigned<Gaps::Tag> kInts;
  const size_t count = size / F::kValues;
  Scales<F> scales;
  if (!scales.Choose(values, count, 1)) return std::nullopt;
  alignas(64) float stored[Scales<F>::kMost];
  uint32_t largest = 0;
  for (size_t i = 0; i < count; ++i) {
    stored[i] = DecodeFloat16(scales.heads[i]);
    largest =
        std::max(largest, std::bit_cast<uint32_t>(stored[i]) & ~kFloatSign);
  }
  if (largest >= kFloatInfinity) return std::nullopt;

  alignas(64) int32_t wide[kMostQuantized];
  Gaps gaps;
  for (size_t block = 0; block < count; ++block) {
    gaps.Add([&](size_t lane) HWY_ATTR {
      const size_t i = block * F::kValues + lane;
      const auto x =
          hn::LoadU(kFloats, reinterpret_cast<const float*>(values) + i);
      const auto scaled = hn::Mul(x, hn::Set(kFloats, scales.factors[block]));
      auto code = hn::Trunc(hn::Add(
          scaled, hn::CopySignToAbs(hn::Set(kFloats, 0.49999997F), scaled)));
      auto level = code;
      if constexpr (std::is_same_v<F, blocks::Q40>) {
        code = hn::Min(hn::Trunc(hn::Add(scaled, hn::Set(kFloats, 8.5F))),
                       hn::Set(kFloats, 15));
        level = hn::Sub(code, hn::Set(kFloats, 8));
      }
      // The sum has the integer in its low bits.
      hn::Store(hn::BitCast(kInts, hn::Add(code, hn::Set(kFloats, 0x1.8p23F))),
                kInts, wide + i);
      const auto decoded = hn::Mul(level, hn::Set(kFloats, stored[block]));
      return hn::Sub(x, kBfloat16 ? NearestBfloat16(decoded) : decoded);
    });
    ahead.Step(64);
    ahead.Step(64);
  }
  Pack<F>(scales.heads, wide, size, out);
  return gaps.Total();
}
#endif

template <typename F>
bool QuantizeRow(const std::byte* values, size_t count, float scale,
                 uint8_t* out, ReadAhead& /*ahead*/) {
  uint32_t largest = 0;
  NDWIRE_VECTORIZE
  for (size_t i = 0; i < count; ++i) {
    out[i] = Quantizer<F>::Code(LoadAt<float>(values, i), scale);
    largest = std::max(largest, LoadAt<uint32_t>(values, i) & ~kFloatSign);
  }
  return largest < kFloatInfinity;
}

}  // namespace

bool QuantizeAny(BlockFormat format, const std::byte* values, size_t count,
                 float scale, uint8_t* out, ReadAhead& ahead) {
  const auto kernel =
      []<typename F>(F) -> decltype(&QuantizeRow<blocks::Int8>) {
    if constexpr (!blocks::Writable<F>) {
      return nullptr;
    } else if constexpr (F::kValues == 1) {
      return QuantizeRow<F>;
    } else {
      return QuantizeBlocks<F>;
    }
  };
  return blocks::VisitFormat(format, kernel)(values, count, scale, out, ahead);
}

std::optional<Distance> QuantizeAndMeasureAny(
    [[maybe_unused]] BlockFormat format, [[maybe_unused]] DType dtype,
    [[maybe_unused]] const std::byte* values, [[maybe_unused]] size_t count,
    [[maybe_unused]] uint8_t* out, [[maybe_unused]] ReadAhead ahead) {
#if NDWIRE_VECTOR_BYTES
  const bool narrow = dtype == DType::kBfloat16;
  if (!narrow && dtype != DType::kFloat32) return std::nullopt;
  if (format == BlockFormat::kQ80) {
    return (narrow ? QuantizeInOnePass<blocks::Q80, true>
                   : QuantizeInOnePass<blocks::Q80, false>)(values, count, out,
                                                            ahead);
  }
  if (format == BlockFormat::kQ40) {
    return (narrow ? QuantizeInOnePass<blocks::Q40, true>
                   : QuantizeInOnePass<blocks::Q40, false>)(values, count, out,
                                                            ahead);
  }
#endif
  return std::nullopt;
}

}  // namespace ndwire::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ndwire::simd {

HWY_EXPORT(QuantizeAny);
HWY_EXPORT(QuantizeAndMeasureAny);

std::optional<Distance> QuantizeAndMeasure(BlockFormat format, DType dtype,
                                           const std::byte* values,
                                           size_t count, uint8_t* out,
                                           ReadAhead ahead) {
  return HWY_DYNAMIC_DISPATCH(QuantizeAndMeasureAny)(format, dtype, values,
                                                     count, out, ahead);
}

bool Quantize(BlockFormat format, const std::byte* values, size_t count,
              float scale, uint8_t* out, ReadAhead& ahead) {
  return HWY_DYNAMIC_DISPATCH(QuantizeAny)(format, values, count, scale, out,
                                           ahead);
}

}  // namespace ndwire::simd
#endif
