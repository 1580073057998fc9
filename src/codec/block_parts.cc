#include "src/codec/block_parts.h"

#include <algorithm>
#include <cstring>

#include "src/codec/cursor.h"
#include "src/scalar/dequantize.h"
#include "src/simd/elements.h"

namespace ndwire {
namespace {

using blocks::kGroup;

// ggml doubles the levels of mxfp4 and halves its scales. Other engines do not.
template <typename F>
constexpr float kLevelUnit = F::kFormat == BlockFormat::kMxfp4 ? 2 : 1;

template <typename F>
void ExtractCodes(const uint8_t* row, size_t count, std::byte* out) {
  if constexpr (F::kValues == 1) {
    std::memcpy(out, row + F::kHead, count);
  } else {
    for (size_t first = 0; first < count; first += kGroup) {
      const uint8_t* const block = row + first / F::kValues * F::kBytes;
      const int group = first % F::kValues / kGroup;
      const int lanes = std::min<size_t>(kGroup, count - first);
      NDWIRE_VECTORIZE
      for (int lane = 0; lane < lanes; ++lane) {
        StoreAt(F::Code(block, group, lane), out, first + lane);
      }
    }
  }
}

// Returns where the next row's go.
template <typename F>
std::byte* ExtractFactors(BlockPart part, const uint8_t* row, size_t count,
                          std::byte* out) {
  if constexpr (F::kValues == 1) {
    StoreAt(F::Scale(row) / (F::kFormat == BlockFormat::kMinMax8 ? 127 : 1),
            out);
    out += sizeof(float);
  } else {
    for (size_t i = 0; i < count; i += F::kPerScale, out += sizeof(float)) {
      const uint8_t* const block = row + i / F::kValues * F::kBytes;
      const int group = i % F::kValues / kGroup;
      if (part == BlockPart::kScales) {
        StoreAt(F::Scale(block, group, blocks::LoadHalf()) * kLevelUnit<F>,
                out);
      } else if constexpr (F::kHasOffset) {
        StoreAt(F::Offset(block, group, blocks::LoadHalf()), out);
      }
    }
  }
  return out;
}

}  // namespace

PartsInfo PartsOf(BlockFormat format) {
  return blocks::VisitFormat(format, []<typename F>(F) {
    PartsInfo info;
    if (F::kFormat == BlockFormat::kFp8) info.code_type = DType::kFloat8E4m3fn;
    if constexpr (F::kValues > 1) {
      info.per_scale = F::kPerScale;
      info.has_offsets = F::kHasOffset;
      for (int8_t code = 0; F::kHasTable && code < 16; ++code) {
        info.code_type = DType::kUint8;
        info.levels.push_back(F::Level(code) / kLevelUnit<F>);
      }
    }
    return info;
  });
}

void ExtractPart(BlockFormat format, BlockPart part, size_t row,
                 std::span<const std::byte> coded, std::span<std::byte> out) {
  const std::span<const uint8_t> bytes = AsOctets(coded);
  if (part == BlockPart::kTensorScale) {
    StoreAt(blocks::LoadFloat(bytes.data()), out.data());
    return;
  }
  const BlockFormatInfo& info = Info(format);
  const size_t row_bytes = info.row_bytes(row);
  blocks::VisitFormat(format, [&]<typename F>(F) {
    std::byte* to = out.data();
    for (size_t at = info.chunk_head(); at < bytes.size(); at += row_bytes) {
      if (part == BlockPart::kCodes) {
        ExtractCodes<F>(&bytes[at], row, to);
        to += row;
      } else {
        to = ExtractFactors<F>(part, &bytes[at], row, to);
      }
    }
  });
}

}  // namespace ndwire
