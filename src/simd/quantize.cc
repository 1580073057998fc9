#include "src/simd/quantize.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <type_traits>

#include "src/scalar/quantize.h"
#include "src/simd/elements.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "src/simd/quantize.cc"
#include "hwy/foreach_target.h"  // Must precede highway.h.
#include "hwy/highway.h"
#include "src/simd/bytes-inl.h"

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

// Each step is a loop of its own, in which all lanes have one width.
template <typename F>
bool QuantizeBlocks(const std::byte* values, size_t size, float tensor_scale,
                    uint8_t* out, ReadAhead& outer_ahead) {
  constexpr size_t kMost = kMostQuantized / F::kValues;
  const size_t count = size / F::kValues;
  alignas(64) uint32_t peaks[kMost];
  if constexpr (std::is_same_v<F, blocks::Q40>) {
    FindSignedPeaks<F::kValues>(values, count, peaks);
  } else {
    FindGreatest<F::kValues>(values, count, ~kFloatSign, peaks);
  }

  alignas(64) uint32_t heads[kMost];
  alignas(64) float factors[kMost];
  uint32_t largest = 0;
  for (size_t i = 0; i < count; ++i) {
    const auto peak = std::bit_cast<float>(peaks[i]);
    heads[i] = Quantizer<F>::Head(peak, tensor_scale);
    factors[i] = Quantizer<F>::Factor(peak, tensor_scale);
    largest = std::max(largest, peaks[i] & ~kFloatSign);
  }
  if (largest >= kFloatInfinity) return false;

  alignas(64) int32_t wide[kMostQuantized];
  ReadAhead ahead = outer_ahead;
  for (size_t i = 0; i < size; i += blocks::kGroup) {
    const float factor = factors[i / F::kValues];
    NDWIRE_KEEP_LOOP
    for (int lane = 0; lane < blocks::kGroup; ++lane) {
      wide[i + lane] =
          Quantizer<F>::Code(LoadAt<float>(values, i + lane) * factor);
    }
    ahead.Step(blocks::kGroup * sizeof(float));
  }
  outer_ahead = ahead;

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
  return true;
}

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

}  // namespace ndwire::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ndwire::simd {

HWY_EXPORT(QuantizeAny);

bool Quantize(BlockFormat format, const std::byte* values, size_t count,
              float scale, uint8_t* out, ReadAhead& ahead) {
  return HWY_DYNAMIC_DISPATCH(QuantizeAny)(format, values, count, scale, out,
                                           ahead);
}

}  // namespace ndwire::simd
#endif
