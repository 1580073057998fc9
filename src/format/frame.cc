#include "src/format/frame.h"

#include <algorithm>
#include <cstring>
#include <memory>

#include "absl/strings/str_format.h"
#include "src/codec/codec.h"
#include "src/core/status.h"
#include "src/format/limits.h"
#include "src/scalar/little_endian.h"
#include "src/simd/checksum.h"

namespace ndwire {
namespace {

constexpr std::byte kVersion{1};
constexpr std::byte kFileFlag{1};
constexpr size_t kCommitOffset = 8;
constexpr size_t kCommitChecksumOffset = 16;

constexpr uint64_t kKindMask = 0x3F;
constexpr uint64_t kCompressedBit = 0x40;
constexpr uint64_t kOptionalBit = 0x80;

// Less gains little, and so small files do not depend on zstd's version.
constexpr size_t kLeastCompressed = 4096;
constexpr Codec kFrameCodec = {Codec::Kind::kZstd, 3};

uint64_t CommitChecksum(const std::byte* header) {
  return simd::Checksum({header, kCommitChecksumOffset}, 0);
}

uint64_t MaxExpanded(FrameKind kind) {
  return kind == FrameKind::kOrigin ? kMaxFrameBytes : kMaxExpandedBytes;
}

}  // namespace

absl::Status CutShort(uint64_t size, uint64_t needed) {
  return absl::DataLossError(absl::StrFormat(
      "cut short: it has %d bytes, but needs at least %d", size, needed));
}

absl::Status CompareChecksums(std::string_view what, uint64_t computed,
                              uint64_t stored) {
  if (computed == stored) return absl::OkStatus();
  return absl::DataLossError(absl::StrFormat(
      "%s is damaged: its checksum is %016x, but %016x was stored", what,
      computed, stored));
}

absl::StatusOr<Header> Header::Parse(ByteSpan head) {
  if (head.size() < kMessageHeaderBytes) {
    return CutShort(head.size(), kMessageHeaderBytes);
  }
  const std::byte version = head[4];
  const std::byte flags = head[5];
  // Every version repeats the two inverted, so damage never looks like news.
  if (head[6] != ~version || head[7] != ~flags) {
    return absl::DataLossError(
        "the header is damaged: version and flags differ from their copies");
  }
  if (version != kVersion || (flags & ~kFileFlag) != std::byte{0}) {
    return absl::UnimplementedError(absl::StrFormat(
        "format version %d with flags %#x needs a newer ndwire; this one reads "
        "version 1",
        std::to_integer<int>(version), std::to_integer<int>(flags)));
  }
  if (flags != kFileFlag) return Header{};
  if (head.size() < kFileHeaderBytes) {
    return CutShort(head.size(), kFileHeaderBytes);
  }
  NDWIRE_RETURN_IF_ERROR(
      CompareChecksums("the header", CommitChecksum(head.data()),
                       LoadLittle<uint64_t>(&head[kCommitChecksumOffset])));
  return Header{true, LoadLittle<uint64_t>(&head[kCommitOffset])};
}

std::array<std::byte, kFileHeaderBytes> Header::bytes() const {
  std::array<std::byte, kFileHeaderBytes> out = {};
  std::memcpy(out.data(), kMagic.data(), kMagic.size());
  out[4] = kVersion;
  out[5] = file ? kFileFlag : std::byte{0};
  out[6] = ~out[4];
  out[7] = ~out[5];
  if (file) {
    StoreLittle(committed, &out[kCommitOffset]);
    StoreLittle(CommitChecksum(out.data()), &out[kCommitChecksumOffset]);
  }
  return out;
}

void Digest::Add(uint64_t checksum) {
  std::array<std::byte, kChecksumBytes> bytes;
  StoreLittle(checksum, bytes.data());
  value_ = simd::Checksum(bytes, value_);
}

std::string_view FrameName(FrameKind kind) {
  switch (kind) {
    case FrameKind::kArray:
      return "array frame";
    case FrameKind::kMetadata:
      return "metadata frame";
    case FrameKind::kTree:
      return "tree frame";
    case FrameKind::kOrigin:
      return "origin frame";
    case FrameKind::kIndex:
      return "index frame";
    case FrameKind::kEnd:
      return "end frame";
  }
  return "frame";
}

FrameHead FrameHead::Load(const std::byte* frame) {
  const auto word = LoadLittle<uint64_t>(frame);
  return {static_cast<FrameKind>(word & kKindMask), word >> 8,
          (word & kCompressedBit) != 0, (word & kOptionalBit) != 0};
}

absl::Status FrameHead::CheckSize() const {
  return kind == FrameKind::kArray
             ? CheckLimit("the size of a descriptor", body_size,
                          kMaxDescriptorBytes)
             : CheckLimit("the size of a frame", body_size, kMaxFrameBytes);
}

absl::Status FrameHead::CheckSizeAt(uint64_t offset) const {
  absl::Status status = CheckSize();
  if (status.ok()) return status;
  return absl::DataLossError(
      absl::StrFormat("the %s at offset %d is damaged: %s", FrameName(kind),
                      offset, status.message()));
}

uint64_t StoreFrame(const FrameHead& head, ByteSpan body, uint64_t seed,
                    std::byte* out) {
  const size_t covered = head.frame_size() - kChecksumBytes;
  StoreLittle<uint64_t>(0, out + covered - 8);  // The padding.
  StoreLittle(head.body_size << 8 | static_cast<uint64_t>(head.kind) |
                  (head.compressed ? kCompressedBit : 0) |
                  (head.optional ? kOptionalBit : 0),
              out);
  std::ranges::copy(body, out + kFrameHeadBytes);
  const uint64_t checksum = simd::Checksum({out, covered}, seed);
  StoreLittle(checksum, out + covered);
  return checksum;
}

absl::StatusOr<uint64_t> CheckFrame(ByteSpan frame, uint64_t offset,
                                    uint64_t seed) {
  const ByteSpan covered = frame.first(frame.size() - kChecksumBytes);
  const uint64_t computed = simd::Checksum(covered, seed);
  const auto stored = LoadLittle<uint64_t>(&frame[covered.size()]);
  if (computed == stored) return computed;
  return CompareChecksums(
      absl::StrFormat("the %s at offset %d",
                      FrameName(FrameHead::Load(frame.data()).kind), offset),
      computed, stored);
}

absl::StatusOr<Buffer> CompressBody(FrameKind kind, ByteSpan body) {
  if (kind == FrameKind::kArray || body.size() < kLeastCompressed ||
      body.size() > MaxExpanded(kind)) {
    return Buffer();
  }
  NDWIRE_ASSIGN_OR_RETURN(
      const Buffer out,
      Buffer::Allocate(8 + EncodedChunkBound(kFrameCodec, body.size())));
  StoreLittle<uint64_t>(body.size(), out.data());
  NDWIRE_ASSIGN_OR_RETURN(
      const size_t size,
      EncodeChunk(kFrameCodec, {DType::kBytes}, body, out.span().subspan(8)));
  return 8 + size < body.size() ? out.first(8 + size) : Buffer();
}

absl::StatusOr<Buffer> FrameBody(const Buffer& frame) {
  const FrameHead head = FrameHead::Load(frame.data());
  Buffer body({frame.owner(), frame.data() + kFrameHeadBytes}, head.body_size);
  if (!head.compressed) return body;
  if (body.size() < 8) return CutShort(body.size(), 8);
  const auto size = LoadLittle<uint64_t>(body.data());
  NDWIRE_RETURN_IF_ERROR(
      CheckLimit("the expanded size of a frame", size, MaxExpanded(head.kind)));
  NDWIRE_ASSIGN_OR_RETURN(Buffer expanded, Buffer::Allocate(size));
  NDWIRE_RETURN_IF_ERROR(DecodeChunk(kFrameCodec, {DType::kBytes},
                                     body.span().subspan(8), expanded.span(),
                                     Stores::kCached));
  return expanded;
}

uint64_t FrameChunk(uint64_t chunk, size_t size, std::byte* out) {
  StoreLittle(static_cast<uint32_t>(size), out);
  const uint64_t checksum =
      simd::Checksum({out + kChunkHeadBytes, size}, chunk);
  StoreLittle(checksum, out + kChunkHeadBytes + size);
  return checksum;
}

}  // namespace ndwire
