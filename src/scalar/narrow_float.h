// Floats narrower than float32, to and from it. Rounding is to nearest, ties to
// even, and equals ml_dtypes. The code selects and never branches on a value,
// so that loops over it vectorize.

#ifndef NDWIRE_SRC_SCALAR_NARROW_FLOAT_H_
#define NDWIRE_SRC_SCALAR_NARROW_FLOAT_H_

#include <algorithm>
#include <bit>
#include <cstdint>

#include "ndwire/dtype.h"
#include "src/scalar/host_device.h"

namespace ndwire {

inline constexpr uint32_t kFloatSign = 0x80000000;
inline constexpr uint32_t kFloatInfinity = 0x7F800000;
inline constexpr uint32_t kFloatNan = 0x7FC00000;

// A float of a sign, an exponent and a mantissa. Codes here are magnitudes.
struct FloatFormat {
  uint32_t sign_shift;
  uint32_t mantissa_bits;
  uint32_t bias;
  uint32_t largest;   // The largest finite code.
  uint32_t overflow;  // What a larger value becomes.
  uint32_t nan;       // What NaN becomes.
  uint32_t infinity;  // Above every code if there is none.
  // The "fnuz" types have one zero, and use the code of -0 for NaN.
  bool unsigned_zero;
};

// Of float16 and every narrower float but float8_e8m0fnu.
constexpr FloatFormat FormatOf(DType dtype) {
  const uint32_t mantissa = Info(dtype).mantissa_bits;
  const uint32_t exponent = Info(dtype).exponent_bits;
  const uint32_t shift = exponent + mantissa;
  const uint32_t sign = 1U << shift;
  const uint32_t bias = (1U << (exponent - 1)) - 1;
  const uint32_t top = sign - (1U << mantissa);
  constexpr uint32_t kNone = ~0U;
  switch (dtype) {
    case DType::kFloat8E4m3fn:
      return {shift,    mantissa, bias,  sign - 2,
              sign - 1, sign - 1, kNone, false};
    case DType::kFloat8E4m3fnuz:
    case DType::kFloat8E5m2fnuz:
      return {shift, mantissa, bias + 1, sign - 1, sign, sign, kNone, true};
    case DType::kFloat8E4m3b11fnuz:
      return {shift, mantissa, 11, sign - 1, sign, sign, kNone, true};
    case DType::kFloat6E2m3fn:
    case DType::kFloat6E3m2fn:
    case DType::kFloat4E2m1fn:
      return {shift, mantissa, bias, sign - 1, sign - 1, sign, kNone, false};
    default:
      return {shift, mantissa, bias, top - 1, top, top | 1U << (mantissa - 1),
              top,   false};
  }
}

// `kUnsignedZero` is that of the format. As a constant it costs nothing.
template <bool kUnsignedZero>
NDWIRE_HOST_DEVICE constexpr uint32_t EncodeFloat(float value,
                                                  const FloatFormat& format) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t magnitude = bits & ~kFloatSign;
  const uint32_t dropped = 23 - format.mantissa_bits;
  const uint32_t smallest_normal = (128 - format.bias) << 23;
  // Adding a power of two whose last bit weighs one step of the format makes
  // the processor round, subnormals included. The sum's low bits count steps.
  const uint32_t exponent = std::max(bits & kFloatInfinity, smallest_normal);
  const uint32_t power = exponent + (dropped << 23);
  const uint32_t steps =
      std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) +
                              std::bit_cast<float>(power)) &
      0xFFFF;
  uint32_t code = std::min(steps + ((exponent - smallest_normal) >> dropped),
                           format.overflow);
  code = magnitude > kFloatInfinity ? format.nan : code;
  const uint32_t sign = bits >> 31 << format.sign_shift;
  if constexpr (kUnsignedZero) return code == 0 ? 0 : code | sign;
  return code ^ sign;
}

template <bool kUnsignedZero>
NDWIRE_HOST_DEVICE constexpr float DecodeFloat(uint32_t code,
                                               const FloatFormat& format) {
  const uint32_t sign = 1U << format.sign_shift;
  const uint32_t magnitude = code & (sign - 1);
  const auto step =
      std::bit_cast<float>((128 - format.bias - format.mantissa_bits) << 23);
  const auto subnormal = std::bit_cast<uint32_t>(
      static_cast<float>(static_cast<int32_t>(magnitude)) * step);
  const uint32_t normal =
      (magnitude << (23 - format.mantissa_bits)) + ((127 - format.bias) << 23);
  uint32_t bits = magnitude < 1U << format.mantissa_bits ? subnormal : normal;
  if constexpr (kUnsignedZero) {
    bits = code == sign ? kFloatNan : bits;
  } else {
    bits = magnitude > format.largest ? kFloatNan : bits;
    bits = magnitude == format.infinity ? kFloatInfinity : bits;
  }
  return std::bit_cast<float>(bits | code >> format.sign_shift << 31);
}

// NaN turns quiet and keeps the top of its payload, as in the processors'
// conversion instructions.
NDWIRE_HOST_DEVICE constexpr uint16_t EncodeFloat16(float value) {
  constexpr FloatFormat kFormat = FormatOf(DType::kFloat16);
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t payload =
      (bits & ~kFloatSign) > kFloatInfinity ? bits >> 13 & 0x3FF : 0;
  return static_cast<uint16_t>(EncodeFloat<false>(value, kFormat) | payload);
}

NDWIRE_HOST_DEVICE constexpr float DecodeFloat16(uint16_t code) {
  constexpr FloatFormat kFormat = FormatOf(DType::kFloat16);
  const uint32_t payload =
      (code & 0x7FFFU) > 0x7C00 ? (code & 0x3FFU) << 13 : 0;
  return std::bit_cast<float>(
      std::bit_cast<uint32_t>(DecodeFloat<false>(code, kFormat)) | payload);
}

// The code is in the high half of the result; the low half is left over.
NDWIRE_HOST_DEVICE constexpr uint32_t RoundToBfloat16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t rounded = bits + 0x7FFF + (bits >> 16 & 1);
  return value != value ? (bits & kFloatSign) | kFloatNan : rounded;
}

NDWIRE_HOST_DEVICE constexpr uint16_t EncodeBfloat16(float value) {
  return static_cast<uint16_t>(RoundToBfloat16(value) >> 16);
}

NDWIRE_HOST_DEVICE constexpr float DecodeBfloat16(uint16_t code) {
  return std::bit_cast<float>(uint32_t{code} << 16);
}

// Powers of two from 2^-127 to 2^127. Ties round up; zero, negative values and
// overflow are NaN.
NDWIRE_HOST_DEVICE constexpr uint8_t EncodeE8m0(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t code = bits < 0x600000 ? 0 : (bits + 0x400000) >> 23;
  return static_cast<uint8_t>(bits - 1 >= kFloatInfinity ? 0xFF : code);
}

NDWIRE_HOST_DEVICE constexpr float DecodeE8m0(uint8_t code) {
  const uint32_t half = code == 0 || code == 0xFF ? 0x400000 : 0;
  return std::bit_cast<float>(uint32_t{code} << 23 | half);
}

}  // namespace ndwire

#endif  // NDWIRE_SRC_SCALAR_NARROW_FLOAT_H_
