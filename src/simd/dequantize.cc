#include "src/simd/dequantize.h"

#include <array>
#include <type_traits>

#include "src/scalar/dequantize.h"
#include "src/simd/elements.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "src/simd/dequantize.cc"
#include "hwy/foreach_target.h"  // Must precede highway.h.
#include "hwy/highway.h"
#include "src/simd/bytes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ndwire::simd::HWY_NAMESPACE {
namespace {

#if NDWIRE_VECTOR_BYTES

using blocks::kGroup;

constexpr hn::CappedTag<float, kGroup> kFloats;
constexpr hn::Rebind<int32_t, decltype(kFloats)> kInts;
constexpr hn::Rebind<int8_t, decltype(kFloats)> kNarrow;
constexpr hn::Full128<int8_t> kCodes;
constexpr int kWidth = hn::MaxLanes(kFloats);

HWY_INLINE float WidenHalf(const uint8_t* at) {
  const hn::CappedTag<float, 1> wide;
  const hn::Rebind<hwy::float16_t, decltype(wide)> narrow;
  return hn::GetLane(hn::PromoteTo(
      wide, hn::LoadU(narrow, reinterpret_cast<const hwy::float16_t*>(at))));
}

template <typename F>
constexpr auto kLevels = [] {
  std::array<decltype(F::Level(0)), kGroup> levels;
  for (int8_t code = 0; code < kGroup; ++code) levels[code] = F::Level(code);
  return levels;
}();

template <typename F>
HWY_INLINE hn::Vec<decltype(kCodes)> GroupCodes(const uint8_t* block,
                                                int group) {
  if constexpr (requires { F::kFirstNibble; }) {
    const hn::Full64<uint8_t> eight;
    const hn::Full128<uint16_t> words;
    const auto pairs =
        hn::PromoteTo(words, hn::LoadU(eight, block + F::kHead + 8 * group));
    const auto spread =
        F::kFirstNibble == 0
            ? hn::Or(pairs, hn::ShiftLeft<4>(pairs))
            : hn::Or(hn::ShiftRight<4>(pairs), hn::ShiftLeft<8>(pairs));
    return hn::And(hn::BitCast(kCodes, spread), hn::Set(kCodes, 15));
  } else {
    alignas(16) int8_t codes[kGroup];
    NDWIRE_KEEP_LOOP
    for (int lane = 0; lane < kGroup; ++lane) {
      codes[lane] = F::Code(block, group, lane);
    }
    return hn::Load(kCodes, codes);
  }
}

// A table of 16 floats fills one vector or several.
template <typename F>
HWY_INLINE hn::Vec<decltype(kFloats)> LookUp(hn::Vec<decltype(kInts)> codes) {
  const auto within =
      hn::IndicesFromVec(kFloats, hn::And(codes, hn::Set(kInts, kWidth - 1)));
  auto levels =
      hn::TableLookupLanes(hn::LoadU(kFloats, kLevels<F>.data()), within);
  for (int first = kWidth; first < kGroup; first += kWidth) {
    levels = hn::IfThenElse(
        hn::RebindMask(kFloats, hn::Gt(codes, hn::Set(kInts, first - 1))),
        hn::TableLookupLanes(hn::LoadU(kFloats, &kLevels<F>[first]), within),
        levels);
  }
  return levels;
}

template <typename F>
HWY_INLINE void DequantizeBlock(const uint8_t* HWY_RESTRICT block,
                                float tensor_scale, float* HWY_RESTRICT out,
                                bool stream) {
  constexpr bool kFloatLevels = std::is_same_v<decltype(F::Level(0)), float>;
  // All is read before anything is stored, which might change it for all that
  // the compiler knows.
  constexpr int kScales = F::kValues / F::kPerScale;
  const uint8_t* const at = block + F::kHalfAt;
  const blocks::KnownHalves halves = {at, WidenHalf(at), WidenHalf(at + 2)};
  float scales[kScales];
  float offsets[kScales];
  _Pragma("GCC unroll 16") for (int i = 0; i < kScales; ++i) {
    const int group = i * F::kPerScale / kGroup;
    scales[i] = blocks::FullScale<F>(block, group, tensor_scale, halves);
    if constexpr (F::kHasOffset) offsets[i] = F::Offset(block, group, halves);
  }
  _Pragma("GCC unroll 16") for (int group = 0; group < F::kValues / kGroup;
                                ++group) {
    auto vector = GroupCodes<F>(block, group);
    if constexpr (F::kHasTable && !kFloatLevels) {
      vector =
          hn::TableLookupBytes(hn::LoadU(kCodes, kLevels<F>.data()), vector);
    }
    alignas(16) int8_t codes[kGroup];
    hn::Store(vector, kCodes, codes);
    const int part = group * kGroup / F::kPerScale;
    for (int lane = 0; lane < kGroup; lane += kWidth) {
      const auto wide = hn::PromoteTo(kInts, hn::LoadU(kNarrow, codes + lane));
      auto values = hn::ConvertTo(kFloats, wide);
      if constexpr (kFloatLevels) values = LookUp<F>(wide);
      values = hn::Mul(values, hn::Set(kFloats, scales[part]));
      if constexpr (F::kHasOffset)
        values = hn::Add(values, hn::Set(kFloats, offsets[part]));
      float* const to = out + kGroup * group + lane;
      if (stream) {
        hn::Stream(values, kFloats, to);
      } else {
        hn::StoreU(values, kFloats, to);
      }
    }
  }
}

#else

template <typename F>
HWY_INLINE void DequantizeBlock(const uint8_t* block, float tensor_scale,
                                float* out, bool /*stream*/) {
  for (int i = 0; i < F::kValues; ++i) {
    StoreAt(blocks::BlockValue<F>(block, i, tensor_scale),
            reinterpret_cast<std::byte*>(out), i);
  }
}

#endif

template <typename F>
HWY_FLATTEN void DequantizeAs(const uint8_t* codes, size_t count, float scale,
                              std::byte* out, Stores stores) {
  if constexpr (F::kValues == 1) {
    NDWIRE_VECTORIZE
    for (size_t i = 0; i < count; ++i)
      StoreAt(F::Value(codes[i], scale), out, i);
  } else {
    for (size_t i = 0; i < count; i += F::kValues, codes += F::kBytes) {
      DequantizeBlock<F>(codes, scale, reinterpret_cast<float*>(out) + i,
                         stores == Stores::kStreaming);
    }
  }
}

}  // namespace

void DequantizeAny(BlockFormat format, const uint8_t* codes, size_t count,
                   float scale, std::byte* out, Stores stores) {
  blocks::VisitFormat(format, []<typename F>(F) { return &DequantizeAs<F>; })(
      codes, count, scale, out, stores);
}

}  // namespace ndwire::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ndwire::simd {

HWY_EXPORT(DequantizeAny);

void Dequantize(BlockFormat format, const uint8_t* codes, size_t count,
                float scale, std::byte* out, Stores stores) {
  HWY_DYNAMIC_DISPATCH(DequantizeAny)(format, codes, count, scale, out, stores);
}

}  // namespace ndwire::simd
#endif
