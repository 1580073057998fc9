#include "src/codec/codec.h"

#include <bit>

#include "absl/strings/str_format.h"
#include "src/codec/blocks.h"
#include "src/codec/grid.h"
#include "src/codec/lossless.h"
#include "src/codec/zstd.h"
#include "src/core/allocator.h"
#include "src/core/status.h"
#include "src/simd/copy.h"

namespace ndwire {
namespace {

constexpr bool kBigEndianHost = std::endian::native == std::endian::big;

// The bytes that change places with the byte order.
size_t SwapWidth(DType dtype) {
  return IsText(dtype) ? 1 : DTypeSize(Info(dtype).component);
}

absl::Status DecodeLittleEndian(const Codec& codec, DType dtype,
                                std::span<const std::byte> coded,
                                std::span<std::byte> values, Stores stores) {
  if (codec.kind == Codec::Kind::kZstd) return ZstdDecode(coded, values);
  if (codec.kind != Codec::Kind::kRaw) {
    return DecodeLossless(dtype, coded, values, stores);
  }
  if (coded.size() != values.size()) {
    return absl::DataLossError(absl::StrFormat(
        "it holds %d bytes, but %d are needed", coded.size(), values.size()));
  }
  simd::CopyBytes(coded.data(), values.data(), values.size(), stores);
  return absl::OkStatus();
}

}  // namespace

size_t EncodedChunkBound(const Codec& codec, size_t size) {
  if (codec.kind == Codec::Kind::kRaw) return size;
  return codec.kind == Codec::Kind::kZstd ? ZstdBound(size)
                                          : LosslessBound(size);
}

absl::StatusOr<size_t> EncodeChunk(const Codec& codec, const ChunkType& type,
                                   std::span<const std::byte> values,
                                   std::span<std::byte> out) {
  // Codecs see little-endian bytes only, so every host writes the same.
  if constexpr (kBigEndianHost) {
    thread_local Scratch scratch;
    NDWIRE_ASSIGN_OR_RETURN(const std::span swapped,
                            scratch.Get(values.size()));
    const size_t width = SwapWidth(type.dtype);
    simd::SwapBytes(values.data(), swapped.data(), values.size() / width,
                    width);
    values = swapped;
  }
  if (codec.kind == Codec::Kind::kZstd) {
    return ZstdEncode(values, codec.level, out);
  }
  if (codec.kind != Codec::Kind::kRaw) {
    const bool fast = codec.kind == Codec::Kind::kFast;
    return EncodeLossless(type, EffortFor(type.dtype, fast), values, out);
  }
  simd::CopyBytes(values.data(), out.data(), values.size(), Stores::kCached);
  return values.size();
}

absl::Status DecodeChunk(const Codec& codec, const ChunkType& type,
                         std::span<const std::byte> coded,
                         std::span<std::byte> values, Stores stores) {
  const DType dtype = type.dtype;
  if (codec.kind == Codec::Kind::kBlocks) {
    NDWIRE_RETURN_IF_ERROR(CheckDecodable(codec));
    return DecodeBlocks(codec.format, type, coded, values, stores);
  }
  if (codec.lossy()) return DecodeGrid(dtype, coded, values, stores);
  NDWIRE_RETURN_IF_ERROR(
      DecodeLittleEndian(codec, dtype, coded, values, stores));
  if constexpr (kBigEndianHost) {
    const size_t width = SwapWidth(dtype);
    simd::SwapBytes(values.data(), values.data(), values.size() / width, width);
  }
  return absl::OkStatus();
}

}  // namespace ndwire
