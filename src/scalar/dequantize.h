// The value of each code of a fixed-rate format, in float32.

#ifndef NDWIRE_SRC_SCALAR_DEQUANTIZE_H_
#define NDWIRE_SRC_SCALAR_DEQUANTIZE_H_

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include "src/scalar/block_format.h"
#include "src/scalar/ggml_blocks.h"
#include "src/scalar/host_device.h"
#include "src/scalar/little_endian.h"
#include "src/scalar/narrow_float.h"

namespace ndwire::blocks {

NDWIRE_HOST_DEVICE inline float LoadFloat(const uint8_t* at) {
  return std::bit_cast<float>(LoadLittle<uint32_t>(at));
}

NDWIRE_HOST_DEVICE constexpr float DecodeE4m3(uint8_t code) {
  constexpr FloatFormat kFormat = FormatOf(DType::kFloat8E4m3fn);
  return DecodeFloat<false>(code, kFormat);
}

// Two more formats of the form that ggml_blocks.h describes. Their levels are
// floats, and neighbours share a byte.
struct Nf4 : Block<BlockFormat::kNf4> {
  static constexpr bool kHasTable = true;
  // The nibble that holds the first of the two.
  static constexpr int kFirstNibble = 1;

  // Quantiles of the normal distribution, from the QLoRA paper.
  NDWIRE_HOST_DEVICE static constexpr float Level(int8_t code) {
    constexpr float kLevels[] = {
        -1.0F,        -0.6961928F,  -0.52507305F,  -0.3949175F,
        -0.28444138F, -0.18477343F, -0.091050036F, 0.0F,
        0.0795803F,   0.1609302F,   0.2461123F,    0.33791524F,
        0.44070983F,  0.562617F,    0.72295684F,   1.0F};
    return kLevels[code];
  }
  NDWIRE_HOST_DEVICE static int8_t Code(const uint8_t* block, int group,
                                        int lane) {
    return static_cast<int8_t>(
        Bits(block[kHead + 8 * group + lane / 2], lane % 2 ^ kFirstNibble, 4));
  }
  NDWIRE_HOST_DEVICE static float Scale(const uint8_t* block, int /*group*/,
                                        auto /*half*/) {
    return LoadFloat(block);
  }
};

// Its scale is multiplied by that of the tensor before it is used.
struct Nvfp4 : Block<BlockFormat::kNvfp4> {
  static constexpr bool kHasTable = true;
  static constexpr int kFirstNibble = 0;

  NDWIRE_HOST_DEVICE static constexpr float Level(int8_t code) {
    constexpr FloatFormat kFormat = FormatOf(DType::kFloat4E2m1fn);
    return DecodeFloat<false>(static_cast<uint8_t>(code), kFormat);
  }
  NDWIRE_HOST_DEVICE static int8_t Code(const uint8_t* block, int /*group*/,
                                        int lane) {
    return static_cast<int8_t>(Bits(block[kHead + lane / 2], lane % 2, 4));
  }
  NDWIRE_HOST_DEVICE static float Scale(const uint8_t* block, int /*group*/,
                                        auto /*half*/) {
    return DecodeE4m3(block[0]);
  }
};

// The other formats have a head for each row, and a byte for each value.
template <BlockFormat kWhich>
struct Row {
  static constexpr BlockFormat kFormat = kWhich;
  static constexpr int kValues = 1;
  static constexpr int kHead = Info(kWhich).head;

  NDWIRE_HOST_DEVICE static float Scale(const uint8_t* head) {
    return LoadFloat(head);
  }
};

struct Int8 : Row<BlockFormat::kInt8> {
  NDWIRE_HOST_DEVICE static float Value(uint8_t code, float scale) {
    return static_cast<int8_t>(code) * scale;
  }
};

struct Fp8 : Row<BlockFormat::kFp8> {
  NDWIRE_HOST_DEVICE static float Value(uint8_t code, float scale) {
    return DecodeE4m3(code) * scale;
  }
};

// Its head is the least and the greatest value.
struct MinMax8 : Row<BlockFormat::kMinMax8> {
  NDWIRE_HOST_DEVICE static float Scale(const uint8_t* head) {
    return std::max(std::abs(LoadFloat(head)), std::abs(LoadFloat(head + 4)));
  }
  NDWIRE_HOST_DEVICE static float Value(uint8_t code, float scale) {
    return static_cast<int8_t>(code) / 127.0F * scale;
  }
};

// Returns `visit(F{})`, where F is the struct of a readable format. Formats
// that differ only in what their rows are share one.
template <typename Visit>
constexpr auto VisitFormat(BlockFormat format, Visit visit) {
  using enum BlockFormat;
  // clang-format off
  switch (format) {
    case kQ40: return visit(Q40{});
    case kQ41: return visit(Q41{});
    case kQ50: return visit(Q50{});
    case kQ51: return visit(Q51{});
    case kQ2K: return visit(Q2K{});
    case kQ3K: return visit(Q3K{});
    case kQ4K: return visit(Q4K{});
    case kQ5K: return visit(Q5K{});
    case kQ6K: return visit(Q6K{});
    case kIq4Nl: return visit(Iq4Nl{});
    case kIq4Xs: return visit(Iq4Xs{});
    case kMxfp4: return visit(Mxfp4{});
    case kNf4: return visit(Nf4{});
    case kNvfp4: return visit(Nvfp4{});
    case kFp8: case kFp8Tensor: return visit(Fp8{});
    case kInt8: case kInt8Tensor: return visit(Int8{});
    case kMinMax8: return visit(MinMax8{});
    default: return visit(Q80{});
  }
  // clang-format on
}

// What the levels of a group are multiplied by.
template <typename F>
NDWIRE_HOST_DEVICE float FullScale(const uint8_t* block, int group,
                                   float tensor_scale, auto half) {
  const float scale = F::Scale(block, group, half);
  return F::kFormat == BlockFormat::kNvfp4 ? tensor_scale * scale : scale;
}

template <typename F>
NDWIRE_HOST_DEVICE float BlockValue(const uint8_t* block, int index,
                                    float tensor_scale) {
  const int group = index / kGroup;
  const float value = F::Level(F::Code(block, group, index % kGroup)) *
                      FullScale<F>(block, group, tensor_scale, LoadHalf());
  if constexpr (F::kHasOffset)
    return value + F::Offset(block, group, LoadHalf());
  return value;
}

// Value number `column` of row number `row` of a chunk, whose rows take
// `row_bytes` each, as BlockFormatInfo gives them.
template <typename F>
NDWIRE_HOST_DEVICE float DequantizeAt(const uint8_t* chunk, size_t row_bytes,
                                      size_t row, size_t column) {
  const uint8_t* const start = chunk + row * row_bytes;
  if constexpr (F::kValues == 1) {
    return F::Value(start[F::kHead + column], F::Scale(start));
  } else {
    const uint8_t* const block = start + column / F::kValues * F::kBytes;
    const auto index = static_cast<int>(column % F::kValues);
    return F::kFormat == BlockFormat::kNvfp4
               ? BlockValue<F>(block + sizeof(float), index, LoadFloat(chunk))
               : BlockValue<F>(block, index, 1);
  }
}

}  // namespace ndwire::blocks

#endif  // NDWIRE_SRC_SCALAR_DEQUANTIZE_H_
