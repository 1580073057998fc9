// Codecs as text.

#include <charconv>
#include <cmath>
#include <iterator>
#include <optional>
#include <string>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "src/codec/codec.h"
#include "src/codec/zstd.h"
#include "src/core/status.h"

namespace ndwire {
namespace {

using Kind = Codec::Kind;

constexpr int kFewestBits = 2;
constexpr int kMostBits = 12;

std::optional<Codec> ParseName(std::string_view name) {
  if (name == "auto") return Codec{Kind::kAuto};
  if (name == "fast") return Codec{Kind::kFast};
  if (name == "raw") return Codec{Kind::kRaw};
  if (name == "zstd") return Codec{Kind::kZstd, kDefaultZstdLevel};
  if (name == "fp8:channel") return Codec::Blocks(BlockFormat::kFp8);
  if (name == "int8:channel") return Codec::Blocks(BlockFormat::kInt8);
  for (const BlockFormatInfo& info : kBlockFormats) {
    if (info.writable() && name == info.name) return Codec::Blocks(info.format);
  }
  return std::nullopt;
}

std::optional<Codec> ParseWithNumber(std::string_view name,
                                     const std::string& number) {
  Codec codec;
  if (name == "zstd") {
    codec.kind = Kind::kZstd;
    if (absl::SimpleAtoi(number, &codec.level) &&
        codec.level >= kLowestZstdLevel && codec.level <= kHighestZstdLevel) {
      return codec;
    }
  }
  if (name == "bits") codec.kind = Kind::kBits;
  if (name == "abs") codec.kind = Kind::kAbs;
  if (name == "rel") codec.kind = Kind::kRel;
  if (codec.lossy() && absl::SimpleAtod(number, &codec.target) &&
      HasValidTarget(codec)) {
    return codec;
  }
  return std::nullopt;
}

// The shortest text that parses back to `number`.
std::string WithNumber(std::string_view name, double number) {
  char text[32];
  const char* const end =
      std::to_chars(text, std::end(text), number, std::chars_format::general)
          .ptr;
  return absl::StrFormat("%s:%s", name, std::string_view(text, end - text));
}

}  // namespace

bool HasValidTarget(const Codec& codec) {
  if (codec.kind == Kind::kBits) {
    return codec.target >= kFewestBits && codec.target <= kMostBits;
  }
  return codec.target > 0 && std::isfinite(codec.target);
}

absl::StatusOr<Codec> ParseCodec(std::string_view spec) {
  std::optional<Codec> codec = ParseName(spec);
  if (const size_t colon = spec.find(':'); !codec && colon != spec.npos) {
    codec = ParseWithNumber(spec.substr(0, colon),
                            std::string(spec.substr(colon + 1)));
  }
  if (codec) return *codec;
  return absl::InvalidArgumentError(absl::StrFormat(
      "unknown codec %s; the valid ones are auto, fast, raw, zstd and "
      "zstd:LEVEL with a level from %d to %d, which are exact; and bits:B with "
      "B from %d to %d, abs:E and rel:E with E above 0, minmax8, q8_0, q4_0, "
      "nf4, mxfp4, nvfp4, fp8[:channel|:tensor] and int8[:channel|:tensor]",
      Quoted(spec), kLowestZstdLevel, kHighestZstdLevel, kFewestBits,
      kMostBits));
}

std::string CodecSpec(const Codec& codec) {
  switch (codec.kind) {
    case Kind::kAuto:
      return "auto";
    case Kind::kFast:
      return "fast";
    case Kind::kZstd:
      return absl::StrFormat("zstd:%d", codec.level);
    case Kind::kBits:
      return WithNumber("bits", codec.target);
    case Kind::kAbs:
      return WithNumber("abs", codec.target);
    case Kind::kRel:
      return WithNumber("rel", codec.target);
    case Kind::kBlocks:
      return std::string(Info(codec.format).name);
    case Kind::kRaw:
      break;
  }
  return "raw";
}

absl::Status CheckDecodable(const Codec& codec) {
  if (codec.kind != Kind::kBlocks || Info(codec.format).readable()) {
    return absl::OkStatus();
  }
  return absl::UnimplementedError(absl::StrFormat(
      "ndwire can list and copy ggml's type %s, but not read its values",
      Info(codec.format).name));
}

}  // namespace ndwire
