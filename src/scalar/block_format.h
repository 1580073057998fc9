// The fixed-rate formats: ggml's block types, and those of other engines.
// docs/quantization.md has their bytes.

#ifndef NDWIRE_SRC_SCALAR_BLOCK_FORMAT_H_
#define NDWIRE_SRC_SCALAR_BLOCK_FORMAT_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "src/scalar/host_device.h"

namespace ndwire {

// Files hold these numbers. Those below kFirstOwnFormat are ggml's type ids.
// clang-format off
enum class BlockFormat : uint8_t {
  kQ40 = 2, kQ41 = 3, kQ50 = 6, kQ51 = 7, kQ80 = 8, kQ81 = 9,
  kQ2K = 10, kQ3K = 11, kQ4K = 12, kQ5K = 13, kQ6K = 14, kQ8K = 15,
  kIq2Xxs = 16, kIq2Xs = 17, kIq3Xxs = 18, kIq1S = 19, kIq4Nl = 20,
  kIq3S = 21, kIq2S = 22, kIq4Xs = 23, kIq1M = 29, kTq10 = 34, kTq20 = 35,
  kMxfp4 = 39, kGgmlNvfp4 = 40, kQ10 = 41, kQ20 = 42,
  kNf4 = 128, kNvfp4, kFp8, kFp8Tensor, kInt8, kInt8Tensor, kMinMax8,
};
// clang-format on
inline constexpr unsigned kFirstOwnFormat = 128;

struct BlockFormatInfo {
  enum class Support : uint8_t { kCarried, kRead, kWritten };
  // What a scale belongs to.
  enum class Scope : uint8_t { kBlock, kChannel, kTensor };

  BlockFormat format;
  std::string_view name;
  // The values and the bytes of a whole block. Outside Scope::kBlock, a block
  // is one value, and the head belongs to a row.
  uint16_t values;
  uint16_t bytes;
  Support support = Support::kCarried;
  // Of a format that is written: the bytes that precede the codes.
  uint8_t head = 0;
  Scope scope = Scope::kBlock;

  constexpr bool ggml() const {
    return static_cast<unsigned>(format) < kFirstOwnFormat;
  }
  constexpr bool readable() const { return support != Support::kCarried; }
  constexpr bool writable() const { return support == Support::kWritten; }

  // nvfp4 starts each chunk with the scale of the tensor.
  NDWIRE_HOST_DEVICE constexpr size_t chunk_head() const {
    return format == BlockFormat::kNvfp4 ? sizeof(float) : 0;
  }

  // The bytes of a row of `count` values. A short last block stops after the
  // last byte that holds one of its codes. Only a written format has those.
  NDWIRE_HOST_DEVICE constexpr size_t row_bytes(size_t count) const {
    if (scope != Scope::kBlock) return head + count;
    const size_t whole = count / values * bytes;
    const size_t rest = count % values;
    if (rest == 0) return whole;
    return whole + (ggml() ? std::min<size_t>(head + rest, bytes)
                           : head + (rest + 1) / 2);
  }

  // The same for a chunk of `count` values, in rows of `row`.
  NDWIRE_HOST_DEVICE constexpr size_t chunk_bytes(size_t count,
                                                  size_t row) const {
    return chunk_head() + count / row * row_bytes(row);
  }
};

namespace block_table {
using enum BlockFormat;
using enum BlockFormatInfo::Support;
using enum BlockFormatInfo::Scope;

inline constexpr BlockFormatInfo kBlockFormats[] = {
    {kMinMax8, "minmax8", 1, 1, kWritten, 8, kTensor},
    {kQ80, "q8_0", 32, 34, kWritten, 2},
    {kQ40, "q4_0", 32, 18, kWritten, 2},
    {kNf4, "nf4", 64, 36, kWritten, 4},
    {kMxfp4, "mxfp4", 32, 17, kWritten, 1},
    {kNvfp4, "nvfp4", 16, 9, kWritten, 1},
    {kFp8, "fp8", 1, 1, kWritten, 4, kChannel},
    {kFp8Tensor, "fp8:tensor", 1, 1, kWritten, 4, kTensor},
    {kInt8, "int8", 1, 1, kWritten, 4, kChannel},
    {kInt8Tensor, "int8:tensor", 1, 1, kWritten, 4, kTensor},
    {kQ41, "q4_1", 32, 20, kRead},
    {kQ50, "q5_0", 32, 22, kRead},
    {kQ51, "q5_1", 32, 24, kRead},
    {kQ2K, "q2_k", 256, 84, kRead},
    {kQ3K, "q3_k", 256, 110, kRead},
    {kQ4K, "q4_k", 256, 144, kRead},
    {kQ5K, "q5_k", 256, 176, kRead},
    {kQ6K, "q6_k", 256, 210, kRead},
    {kIq4Nl, "iq4_nl", 32, 18, kRead},
    {kIq4Xs, "iq4_xs", 256, 136, kRead},
    {kQ81, "q8_1", 32, 36},
    {kQ8K, "q8_k", 256, 292},
    {kIq2Xxs, "iq2_xxs", 256, 66},
    {kIq2Xs, "iq2_xs", 256, 74},
    {kIq3Xxs, "iq3_xxs", 256, 98},
    {kIq1S, "iq1_s", 256, 50},
    {kIq3S, "iq3_s", 256, 110},
    {kIq2S, "iq2_s", 256, 82},
    {kIq1M, "iq1_m", 256, 56},
    {kTq10, "tq1_0", 256, 54},
    {kTq20, "tq2_0", 256, 66},
    {kGgmlNvfp4, "ggml_nvfp4", 64, 36},
    {kQ10, "q1_0", 128, 18},
    {kQ20, "q2_0", 64, 18},
};
}  // namespace block_table

inline constexpr const auto& kBlockFormats = block_table::kBlockFormats;

// Null for a number that names no format.
constexpr const BlockFormatInfo* FindBlockFormat(uint32_t number) {
  for (const BlockFormatInfo& info : kBlockFormats) {
    if (static_cast<uint32_t>(info.format) == number) return &info;
  }
  return nullptr;
}

// Null unless `type` is the id of one of ggml's block types.
constexpr const BlockFormatInfo* FindGgmlType(uint32_t type) {
  return type < kFirstOwnFormat ? FindBlockFormat(type) : nullptr;
}

constexpr const BlockFormatInfo& Info(BlockFormat format) {
  return *FindBlockFormat(static_cast<uint32_t>(format));
}

}  // namespace ndwire

#endif  // NDWIRE_SRC_SCALAR_BLOCK_FORMAT_H_
