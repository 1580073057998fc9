#include "src/codec/codec.h"

#include <bit>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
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

absl::StatusOr<Codec> ParseCodec(std::string_view spec) {
  if (spec == "auto") return Codec{Codec::Kind::kAuto};
  if (spec == "fast") return Codec{Codec::Kind::kFast};
  if (spec == "raw") return Codec{Codec::Kind::kRaw};
  if (spec == "zstd") return Codec{Codec::Kind::kZstd, kDefaultZstdLevel};
  constexpr std::string_view kZstd = "zstd:";
  if (int level = 0;
      spec.starts_with(kZstd) &&
      absl::SimpleAtoi(std::string(spec.substr(kZstd.size())), &level) &&
      level >= kLowestZstdLevel && level <= kHighestZstdLevel) {
    return Codec{Codec::Kind::kZstd, level};
  }
  return absl::InvalidArgumentError(absl::StrFormat(
      "unknown codec %s; the valid ones are auto, fast, raw, zstd and "
      "zstd:LEVEL with a level from %d to %d",
      Quoted(spec), kLowestZstdLevel, kHighestZstdLevel));
}

std::string CodecSpec(const Codec& codec) {
  switch (codec.kind) {
    case Codec::Kind::kAuto:
      return "auto";
    case Codec::Kind::kFast:
      return "fast";
    case Codec::Kind::kZstd:
      return absl::StrFormat("zstd:%d", codec.level);
    case Codec::Kind::kRaw:
      break;
  }
  return "raw";
}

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

absl::Status DecodeChunk(const Codec& codec, DType dtype,
                         std::span<const std::byte> coded,
                         std::span<std::byte> values, Stores stores) {
  NDWIRE_RETURN_IF_ERROR(
      DecodeLittleEndian(codec, dtype, coded, values, stores));
  if constexpr (kBigEndianHost) {
    const size_t width = SwapWidth(dtype);
    simd::SwapBytes(values.data(), values.data(), values.size() / width, width);
  }
  return absl::OkStatus();
}

}  // namespace ndwire
