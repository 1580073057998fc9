#include "src/simd/arithmetic.h"

#include <concepts>
#include <cstdint>
#include <type_traits>

#include "src/scalar/narrow_float.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "src/simd/arithmetic.cc"
#include "hwy/foreach_target.h"  // Must precede highway.h.
#include "hwy/highway.h"
#include "src/simd/float16-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ndwire::simd::HWY_NAMESPACE {
namespace {

// An op is a function object of two values. Each is built from the kernel's
// second array, and reads that array only if `kReadsB`.
template <Arithmetic kOp, typename T>
struct Applying {
  static constexpr bool kReadsB = true;
  explicit Applying(const std::byte* /*b*/) {}
  HWY_INLINE T operator()(T a, T b) const { return Apply<kOp>(a, b); }
};

template <typename T>
struct Clipping {
  static constexpr bool kReadsB = false;
  explicit Clipping(const std::byte* bounds)
      : low(LoadAt<T>(bounds, 0)), high(LoadAt<T>(bounds, 1)) {}
  HWY_INLINE T operator()(T a, T /*b*/) const { return Clamp(a, low, high); }

  T low;
  T high;
};

template <typename Op, typename T>
void Zip(const std::byte* a, const std::byte* b, std::byte* out, size_t count) {
  const Op op(b);
  const std::byte* const second = Op::kReadsB ? b : a;
  NDWIRE_VECTORIZE
  for (size_t i = 0; i < count; ++i) {
    StoreAt(op(LoadAt<T>(a, i), LoadAt<T>(second, i)), out, i);
  }
}

template <Arithmetic kOp, typename T>
void ZipComplex(const std::byte* a, const std::byte* b, std::byte* out,
                size_t count) {
  NDWIRE_VECTORIZE
  for (size_t i = 0; i < 2 * count; i += 2) {
    const Complex<T> result =
        Apply<kOp>(Complex<T>{LoadAt<T>(a, i), LoadAt<T>(a, i + 1)},
                   Complex<T>{LoadAt<T>(b, i), LoadAt<T>(b, i + 1)});
    StoreAt(result.real, out, i);
    StoreAt(result.imag, out, i + 1);
  }
}

// Takes two values in each 32-bit lane, which needs no shuffles.
template <typename Op>
void ZipBfloat16(const std::byte* a, const std::byte* b, std::byte* out,
                 size_t count) {
  const Op op(b);
  const std::byte* const second = Op::kReadsB ? b : a;
  constexpr uint32_t kHigh = 0xFFFF0000;
  NDWIRE_VECTORIZE
  for (size_t i = 0; i < count / 2; ++i) {
    const auto x = LoadAt<uint32_t>(a, i);
    const auto y = LoadAt<uint32_t>(second, i);
    const float low =
        op(std::bit_cast<float>(x << 16), std::bit_cast<float>(y << 16));
    const float high =
        op(std::bit_cast<float>(x & kHigh), std::bit_cast<float>(y & kHigh));
    StoreAt(RoundToBfloat16(low) >> 16 | (RoundToBfloat16(high) & kHigh), out,
            i);
  }
  if (const size_t i = count - 1; count % 2 == 1) {
    StoreAt(EncodeBfloat16(op(DecodeBfloat16(LoadAt<uint16_t>(a, i)),
                              DecodeBfloat16(LoadAt<uint16_t>(second, i)))),
            out, i);
  }
}

template <typename Op>
void ZipFloat16(const std::byte* a, const std::byte* b, std::byte* out,
                size_t count) {
  const Op op(b);
  const std::byte* const second = Op::kReadsB ? b : a;
  // Groups of one vector, which the compiler keeps in registers.
  constexpr size_t kGroup = hn::MaxLanes(hn::ScalableTag<float>());
  const size_t whole = kHasFloat16 ? count - count % kGroup : 0;
  for (size_t i = 0; i < whole; i += kGroup) {
    HWY_ALIGN float x[kGroup];
    HWY_ALIGN float y[kGroup];
    WidenFloat16(a + 2 * i, reinterpret_cast<std::byte*>(x), kGroup);
    WidenFloat16(second + 2 * i, reinterpret_cast<std::byte*>(y), kGroup);
    NDWIRE_KEEP_LOOP
    for (size_t k = 0; k < kGroup; ++k) x[k] = op(x[k], y[k]);
    NarrowFloat16(reinterpret_cast<std::byte*>(x), out + 2 * i, kGroup);
  }
  for (size_t i = whole; i < count; ++i) {
    StoreAt(EncodeFloat16(op(DecodeFloat16(LoadAt<uint16_t>(a, i)),
                             DecodeFloat16(LoadAt<uint16_t>(second, i)))),
            out, i);
  }
}

template <Arithmetic kOp>
BinaryKernel KernelOf(DType dtype) {
  if (dtype == DType::kFloat16) return ZipFloat16<Applying<kOp, float>>;
  if (dtype == DType::kBfloat16) return ZipBfloat16<Applying<kOp, float>>;
  if constexpr (kOp <= Arithmetic::kDivide) {
    if (dtype == DType::kComplex64) return ZipComplex<kOp, float>;
    if (dtype == DType::kComplex128) return ZipComplex<kOp, double>;
  }
  return VisitNative(dtype, []<typename T>(T) -> BinaryKernel {
    if constexpr (std::integral<T> && kOp < Arithmetic::kDivide) {
      // The sign makes no difference, so two types share a kernel.
      using Unsigned = std::make_unsigned_t<T>;
      return Zip<Applying<kOp, Unsigned>, Unsigned>;
    } else {
      return Zip<Applying<kOp, T>, T>;
    }
  });
}

template <auto kFunction>
void ZipAffine(const std::byte* a, const std::byte* b, std::byte* out,
               size_t count) {
  NDWIRE_VECTORIZE
  for (size_t i = 0; i < count; ++i) {
    const Affine affine{LoadAt<double>(b, 2 * i), LoadAt<double>(b, 2 * i + 1)};
    StoreAt(kFunction(LoadAt<double>(a, i), affine), out, i);
  }
}

template <std::unsigned_integral T>
void IntegerRamp(const std::byte* line, size_t first, std::byte* out,
                 size_t count) {
  const auto step = LoadAt<uint64_t>(line, 1);
  auto value = static_cast<T>(LoadAt<uint64_t>(line, 0) + first * step);
  for (size_t i = 0; i < count; ++i, value += static_cast<T>(step)) {
    StoreAt(value, out, i);
  }
}

template <typename T>
void FloatRamp(const std::byte* line, size_t first, std::byte* out,
               size_t count) {
  const auto start = LoadAt<double>(line, 0);
  const auto step = LoadAt<double>(line, 1);
  const auto base = static_cast<double>(first);
  // Counts in 32 bits, which every target converts in vectors.
  for (int32_t i = 0; i < static_cast<int32_t>(count); ++i) {
    StoreAt(static_cast<T>(start + (base + i) * step), out, int64_t{i});
  }
}

}  // namespace

BinaryKernel ArithmeticKernel(Arithmetic op, DType dtype) {
  using enum Arithmetic;
  // clang-format off
  switch (op) {
    case kAdd: return KernelOf<kAdd>(dtype);
    case kSubtract: return KernelOf<kSubtract>(dtype);
    case kMultiply: return KernelOf<kMultiply>(dtype);
    case kDivide: return KernelOf<kDivide>(dtype);
    case kMinimum: return KernelOf<kMinimum>(dtype);
    default: return KernelOf<kMaximum>(dtype);
  }
  // clang-format on
}

BinaryKernel ClipKernel(DType dtype) {
  if (dtype == DType::kFloat16) return ZipFloat16<Clipping<float>>;
  if (dtype == DType::kBfloat16) return ZipBfloat16<Clipping<float>>;
  return VisitNative(
      dtype, []<typename T>(T) -> BinaryKernel { return Zip<Clipping<T>, T>; });
}

BinaryKernel AffineKernel(bool quantize) {
  return quantize ? ZipAffine<QuantizeAffine> : ZipAffine<DequantizeAffine>;
}

RampKernel RampOf(DType dtype) {
  return VisitNative(dtype, []<typename T>(T) -> RampKernel {
    if constexpr (std::integral<T>) {
      return IntegerRamp<std::make_unsigned_t<T>>;
    } else {
      return FloatRamp<T>;
    }
  });
}

}  // namespace ndwire::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ndwire::simd {

HWY_EXPORT(ArithmeticKernel);
HWY_EXPORT(ClipKernel);
HWY_EXPORT(AffineKernel);
HWY_EXPORT(RampOf);

BinaryKernel FindArithmetic(Arithmetic op, DType dtype) {
  return HWY_DYNAMIC_DISPATCH(ArithmeticKernel)(op, dtype);
}

BinaryKernel FindClip(DType dtype) {
  return HWY_DYNAMIC_DISPATCH(ClipKernel)(dtype);
}

BinaryKernel FindQuantize() { return HWY_DYNAMIC_DISPATCH(AffineKernel)(true); }

BinaryKernel FindDequantize() {
  return HWY_DYNAMIC_DISPATCH(AffineKernel)(false);
}

RampKernel FindRamp(DType dtype) { return HWY_DYNAMIC_DISPATCH(RampOf)(dtype); }

}  // namespace ndwire::simd
#endif
