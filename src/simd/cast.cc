#include "src/simd/cast.h"

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "src/scalar/convert.h"
#include "src/scalar/narrow_float.h"
#include "src/simd/copy.h"
#include "src/simd/elements.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "src/simd/cast.cc"
#include "hwy/foreach_target.h"  // Must precede highway.h.
#include "hwy/highway.h"
#include "src/simd/float16-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ndwire::simd::HWY_NAMESPACE {
namespace {

using Kernel = Caster::Kernel;

template <typename From, auto kFunction>
void Map(const std::byte* from, std::byte* to, size_t count, DType /*dtype*/) {
  NDWIRE_VECTORIZE
  for (size_t i = 0; i < count; ++i) {
    StoreAt(kFunction(LoadAt<From>(from, i)), to, i);
  }
}

void FromFloat16(const std::byte* from, std::byte* to, size_t count,
                 DType /*dtype*/) {
  WidenFloat16(from, to, count);
}

void ToFloat16(const std::byte* from, std::byte* to, size_t count,
               DType /*dtype*/) {
  NarrowFloat16(from, to, count);
}

template <bool kUnsignedZero>
void FromByteFloat(const std::byte* from, std::byte* to, size_t count,
                   DType dtype) {
  const FloatFormat format = FormatOf(dtype);
  NDWIRE_VECTORIZE
  for (size_t i = 0; i < count; ++i) {
    StoreAt(DecodeFloat<kUnsignedZero>(LoadAt<uint8_t>(from, i), format), to,
            i);
  }
}

template <bool kUnsignedZero>
void ToByteFloat(const std::byte* from, std::byte* to, size_t count,
                 DType dtype) {
  const FloatFormat format = FormatOf(dtype);
  NDWIRE_VECTORIZE
  for (size_t i = 0; i < count; ++i) {
    const uint32_t code =
        EncodeFloat<kUnsignedZero>(LoadAt<float>(from, i), format);
    StoreAt(static_cast<uint8_t>(code), to, i);
  }
}

// With an unsigned T this also narrows, by wrapping.
template <typename T>
void FromBits(const std::byte* from, std::byte* to, size_t count, DType dtype) {
  const int bits = Info(dtype).bits;
  NDWIRE_VECTORIZE
  for (size_t i = 0; i < count; ++i) {
    StoreAt(ExtendBits<T>(LoadAt<uint8_t>(from, i), bits), to, i);
  }
}

template <typename T>
void SaturateToBits(const std::byte* from, std::byte* to, size_t count,
                    DType dtype) {
  const int mask = (1 << Info(dtype).bits) - 1;
  const auto highest = static_cast<T>(std::is_signed_v<T> ? mask / 2 : mask);
  const auto lowest = static_cast<T>(highest - mask);
  NDWIRE_VECTORIZE
  for (size_t i = 0; i < count; ++i) {
    const T value = std::min(std::max(LoadAt<T>(from, i), lowest), highest);
    StoreAt(static_cast<uint8_t>(value & mask), to, i);
  }
}

template <typename T>
void FromComplex(const std::byte* from, std::byte* to, size_t count,
                 DType /*dtype*/) {
  NDWIRE_VECTORIZE
  for (size_t i = 0; i < count; ++i) StoreAt(LoadAt<T>(from, 2 * i), to, i);
}

template <typename T>
void ToComplex(const std::byte* from, std::byte* to, size_t count,
               DType /*dtype*/) {
  NDWIRE_VECTORIZE
  for (size_t i = 0; i < count; ++i) {
    StoreAt(LoadAt<T>(from, i), to, 2 * i);
    StoreAt(T{}, to, 2 * i + 1);
  }
}

template <typename To, typename From>
void BetweenComplex(const std::byte* from, std::byte* to, size_t count,
                    DType dtype) {
  Map<From, Convert<To, From>>(from, to, 2 * count, dtype);
}

// From `dtype` to NativeType(dtype).
Kernel Widening(DType dtype) {
  using enum DType;
  // clang-format off
  switch (dtype) {
    case kBool: return Map<Bool, Convert<uint8_t, Bool>>;
    case kInt2: case kInt4: return FromBits<int8_t>;
    case kUint2: case kUint4: return FromBits<uint8_t>;
    case kFloat16: return FromFloat16;
    case kBfloat16: return Map<uint16_t, DecodeBfloat16>;
    case kFloat8E8m0fnu: return Map<uint8_t, DecodeE8m0>;
    case kComplex64: return FromComplex<uint32_t>;
    case kComplex128: return FromComplex<uint64_t>;
    default: return FormatOf(dtype).unsigned_zero ? FromByteFloat<true>
                                                  : FromByteFloat<false>;
  }
  // clang-format on
}

// From NativeType(dtype) to `dtype`.
Kernel Narrowing(DType dtype, bool saturate) {
  using enum DType;
  // clang-format off
  switch (dtype) {
    case kInt2: case kInt4:
      return saturate ? SaturateToBits<int8_t> : FromBits<uint8_t>;
    case kUint2: case kUint4:
      return saturate ? SaturateToBits<uint8_t> : FromBits<uint8_t>;
    case kFloat16: return ToFloat16;
    case kBfloat16: return Map<float, EncodeBfloat16>;
    case kFloat8E8m0fnu: return Map<float, EncodeE8m0>;
    case kComplex64: return ToComplex<uint32_t>;
    case kComplex128: return ToComplex<uint64_t>;
    default: return FormatOf(dtype).unsigned_zero ? ToByteFloat<true>
                                                  : ToByteFloat<false>;
  }
  // clang-format on
}

template <typename To, typename From>
Kernel Converting() {
  if constexpr (std::integral<From> && std::integral<To>) {
    // Only a widened source's sign matters, so pairs share kernels.
    using Source = std::conditional_t<sizeof(From) < sizeof(To), From,
                                      std::make_unsigned_t<From>>;
    return Map<Source, Convert<std::make_unsigned_t<To>, Source>>;
  } else {
    return Map<From, Convert<To, From>>;
  }
}

// From the native type `from` to bool or NativeType(to).
Kernel Between(DType from, DType to) {
  return VisitNative(from, [to]<typename From>(From) -> Kernel {
    if (to == DType::kBool) return Map<From, Convert<Bool, From>>;
    if constexpr (sizeof(From) >= 4 && !std::is_same_v<From, float>) {
      if (IsFloat(to) && DTypeSize(to) < 4) return Map<From, RoundToOdd<From>>;
    }
    return VisitNative(NativeType(to),
                       []<typename To>(To) { return Converting<To, From>(); });
  });
}

}  // namespace

void FindRoute(DType from, DType to, Caster::Route& route) {
  const auto add = [&](Kernel kernel, DType dtype) {
    route.steps[route.size++] = {kernel, dtype};
  };
  const bool single = from == DType::kComplex64;
  if (IsComplex(from) && IsComplex(to)) {
    add(single ? BetweenComplex<double, float> : BetweenComplex<float, double>,
        to);
    return;
  }
  if (IsComplex(from) && to == DType::kBool) {
    // Each part to a bool, and then each pair of those to one.
    add(single ? BetweenComplex<Bool, float> : BetweenComplex<Bool, double>,
        to);
    add(Between(DType::kUint16, to), to);
    return;
  }
  const DType source = NativeType(from);
  if (source != from) add(Widening(from), from);
  if (source != NativeType(to) || to == DType::kBool) {
    add(Between(source, to), to);
  }
  if (to != NativeType(to) && to != DType::kBool) {
    add(Narrowing(to, /*saturate=*/IsFloat(source)), to);
  }
}

}  // namespace ndwire::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ndwire::simd {

HWY_EXPORT(FindRoute);

Caster::Caster(DType from_type, DType to_type)
    : from_size_(DTypeSize(from_type)), to_size_(DTypeSize(to_type)) {
  if (from_type != to_type) {
    HWY_DYNAMIC_DISPATCH(FindRoute)(from_type, to_type, route_);
  }
}

void Caster::operator()(const std::byte* from, std::byte* to,
                        size_t count) const {
  if (route_.size == 0) {
    if (to != from) CopyBytes(from, to, count * to_size_, Stores::kCached);
    return;
  }
  // Values between steps take up to 8 bytes, and stay in the first cache.
  constexpr size_t kBlock = 1024;
  alignas(64) std::byte between[2][kBlock * 8];
  const size_t block = route_.size == 1 ? count : kBlock;
  for (size_t begin = 0; begin < count; begin += block) {
    const std::byte* input = from + begin * from_size_;
    for (size_t i = 0; i < route_.size; ++i) {
      std::byte* output =
          i + 1 == route_.size ? to + begin * to_size_ : between[i];
      const Step& step = route_.steps[i];
      step.kernel(input, output, std::min(block, count - begin), step.dtype);
      input = output;
    }
  }
}

void Cast(DType from_type, const std::byte* from, DType to_type, std::byte* to,
          size_t count, Stores stores) {
  const Caster cast(from_type, to_type);
  if (stores == Stores::kCached) {
    cast(from, to, count);
    return;
  }
  const size_t from_size = DTypeSize(from_type);
  Stream(to, count, DTypeSize(to_type),
         [&](size_t begin, size_t size, std::byte* block) {
           cast(from + begin * from_size, block, size);
         });
  FinishStreaming();
}

}  // namespace ndwire::simd
#endif
