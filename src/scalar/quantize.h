// Choosing the scales and codes of the fixed-rate formats, step for step as the
// library that defines each does it. Values are finite float32. The code
// selects and never branches on a value, so that loops over it vectorize.

#ifndef NDWIRE_SRC_SCALAR_QUANTIZE_H_
#define NDWIRE_SRC_SCALAR_QUANTIZE_H_

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

#include "src/scalar/dequantize.h"
#include "src/scalar/host_device.h"
#include "src/scalar/little_endian.h"
#include "src/scalar/narrow_float.h"

namespace ndwire::blocks {

// Of a magnitude below 2^23. The float below one half keeps the sum from
// rounding up to the next integer.
NDWIRE_HOST_DEVICE inline int32_t RoundHalfAway(float value) {
  return static_cast<int32_t>(value + std::copysign(0.49999997F, value));
}

// 0 where it would overflow: such a scale is stored as 0 anyway.
NDWIRE_HOST_DEVICE inline float Reciprocal(float scale) {
  return std::abs(scale) > 0x1p-128F ? 1 / scale : 0;
}

NDWIRE_HOST_DEVICE constexpr float Clamp(float value, float low, float high) {
  const float raised = value > low ? value : low;
  return raised < high ? raised : high;
}

NDWIRE_HOST_DEVICE constexpr uint32_t EncodeE4m3(float value) {
  constexpr FloatFormat kFormat = FormatOf(DType::kFloat8E4m3fn);
  return EncodeFloat<false>(Clamp(value, -448, 448), kFormat);
}

// Of a format with blocks, `Head` gives the bits that precede the codes, from
// the block's largest magnitude; `Factor` what its values are multiplied by;
// and `Code` the code of such a product.
//
// Of a format with rows, `WriteHead` stores what precedes the codes, and `Code`
// takes a value and the row's scale.
template <typename F>
struct Quantizer;

template <>
struct Quantizer<Q80> {
  NDWIRE_HOST_DEVICE static uint32_t Head(float peak, float /*tensor_scale*/) {
    return EncodeFloat16(peak / 127);
  }
  NDWIRE_HOST_DEVICE static float Factor(float peak, float /*tensor_scale*/) {
    return Reciprocal(peak / 127);
  }
  NDWIRE_HOST_DEVICE static int32_t Code(float scaled) {
    return RoundHalfAway(scaled);
  }
};

// Here the peak has the sign of the first value that reaches it.
template <>
struct Quantizer<Q40> {
  NDWIRE_HOST_DEVICE static uint32_t Head(float peak, float /*tensor_scale*/) {
    return EncodeFloat16(peak / -8);
  }
  NDWIRE_HOST_DEVICE static float Factor(float peak, float /*tensor_scale*/) {
    return Reciprocal(peak / -8);
  }
  NDWIRE_HOST_DEVICE static int32_t Code(float scaled) {
    return std::min(static_cast<int32_t>(scaled + 8.5F), 15);
  }
};

template <>
struct Quantizer<Mxfp4> {
  // ggml takes the floor of a float32 logarithm, which just below a power of
  // two rounds up to that power's.
  NDWIRE_HOST_DEVICE static uint32_t Head(float peak, float /*tensor_scale*/) {
    const auto bits = std::bit_cast<int32_t>(peak);
    const auto above = static_cast<float>((bits >> 23) - 126);
    const auto gap = static_cast<float>(0x800000 - (bits & 0x7FFFFF));
    const bool rounds_up = above - gap * 0x1.715476p-24F == above;
    return std::max((bits >> 23) + (rounds_up ? 1 : 0) - 2, 0);
  }
  NDWIRE_HOST_DEVICE static float Factor(float peak, float tensor_scale) {
    return std::bit_cast<float>((254 - Head(peak, tensor_scale)) << 23);
  }
  // As in ggml, ties go toward zero, and zero has no sign.
  NDWIRE_HOST_DEVICE static int32_t Code(float scaled) {
    const float size = std::abs(scaled);
    return (size > 0.25F) + (size > 0.75F) + (size > 1.25F) + (size > 1.75F) +
           (size > 2.5F) + (size > 3.5F) + (size > 5) + 8 * (scaled < -0.25F);
  }
};

template <>
struct Quantizer<Nf4> {
  NDWIRE_HOST_DEVICE static uint32_t Head(float peak, float /*tensor_scale*/) {
    return std::bit_cast<uint32_t>(peak);
  }
  NDWIRE_HOST_DEVICE static float Factor(float peak, float /*tensor_scale*/) {
    return 1 / std::max(peak, 1e-38F);
  }
  // How many of the first `kCount` midpoints between levels lie below it.
  template <int8_t kCount = 15>
  NDWIRE_HOST_DEVICE static int32_t Code(float scaled) {
    if constexpr (kCount == 0) {
      return 0;
    } else {
      constexpr float kMidpoint =
          (Nf4::Level(kCount - 1) + Nf4::Level(kCount)) / 2;
      return Code<kCount - 1>(scaled) + (scaled > kMidpoint ? 1 : 0);
    }
  }
};

template <>
struct Quantizer<Nvfp4> {
  // From the tensor's largest magnitude. The floor keeps every factor finite.
  NDWIRE_HOST_DEVICE static float TensorScale(float peak) {
    return std::max(peak / (448 * 6), 0x1p-120F);
  }
  NDWIRE_HOST_DEVICE static uint32_t Head(float peak, float tensor_scale) {
    return EncodeE4m3(std::max(peak / 6 / tensor_scale, 0x1p-6F));
  }
  NDWIRE_HOST_DEVICE static float Factor(float peak, float tensor_scale) {
    return 1 / tensor_scale / DecodeE4m3(Head(peak, tensor_scale));
  }
  NDWIRE_HOST_DEVICE static int32_t Code(float scaled) {
    constexpr FloatFormat kFormat = FormatOf(DType::kFloat4E2m1fn);
    return static_cast<int32_t>(EncodeFloat<false>(scaled, kFormat));
  }
};

NDWIRE_HOST_DEVICE inline void StoreFloat(float value, uint8_t* at) {
  StoreLittle(std::bit_cast<uint32_t>(value), at);
}

// Takes the largest magnitude to `largest_level`.
NDWIRE_HOST_DEVICE inline float RowScale(float low, float high,
                                         float largest_level) {
  return std::max(std::max(-low, high) / largest_level,
                  std::numeric_limits<float>::min());
}

template <>
struct Quantizer<Int8> {
  NDWIRE_HOST_DEVICE static void WriteHead(float low, float high,
                                           uint8_t* head) {
    StoreFloat(RowScale(low, high, 127), head);
  }
  // The sum rounds to an integer, ties to even, and has it in its low bits.
  NDWIRE_HOST_DEVICE static uint8_t Code(float value, float scale) {
    return static_cast<uint8_t>(
        std::bit_cast<uint32_t>(value * (1 / scale) + 0x1.8p23F));
  }
};

template <>
struct Quantizer<Fp8> {
  NDWIRE_HOST_DEVICE static void WriteHead(float low, float high,
                                           uint8_t* head) {
    StoreFloat(RowScale(low, high, 448), head);
  }
  NDWIRE_HOST_DEVICE static uint8_t Code(float value, float scale) {
    return static_cast<uint8_t>(EncodeE4m3(value / scale));
  }
};

template <>
struct Quantizer<MinMax8> {
  NDWIRE_HOST_DEVICE static void WriteHead(float low, float high,
                                           uint8_t* head) {
    StoreFloat(low, head);
    StoreFloat(high, head + 4);
  }
  NDWIRE_HOST_DEVICE static uint8_t Code(float value, float scale) {
    const float divisor = scale > 0 ? scale : 1;
    return static_cast<uint8_t>(
        RoundHalfAway(Clamp(value / divisor * 127, -127, 127)));
  }
};

template <typename F>
concept Writable = Info(F::kFormat).writable();

// Byte number `index` of a block's codes.
template <typename F>
NDWIRE_HOST_DEVICE uint8_t PackCodes(const uint8_t* codes, int index) {
  if constexpr (F::kBytes - F::kHead == F::kValues) {
    return codes[index];
  } else if constexpr (requires { F::kFirstNibble; }) {
    return codes[2 * index + F::kFirstNibble] |
           codes[2 * index + 1 - F::kFirstNibble] << 4;
  } else {
    return codes[index] | codes[kGroup + index] << 4;
  }
}

}  // namespace ndwire::blocks

#endif  // NDWIRE_SRC_SCALAR_QUANTIZE_H_
