#include "src/io/container_writer.h"

#include <array>

#include "src/core/status.h"
#include "src/format/limits.h"
#include "src/scalar/little_endian.h"

namespace ndwire {
namespace {

uint64_t FrameSize(size_t body_size) {
  return FrameHead{FrameKind::kEnd, body_size}.frame_size();
}

}  // namespace

uint64_t ContainerWriter::MessageOverhead(const SideBodies& bodies) {
  uint64_t size = kMessageHeaderBytes + FrameSize(0);
  for (const auto* body : {&bodies.metadata, &bodies.tree, &bodies.origin}) {
    if (!body->empty()) size += FrameSize(body->size());
  }
  return size;
}

uint64_t ContainerWriter::ArrayOverhead(const Descriptor& descriptor,
                                        size_t body_size) {
  return FrameSize(body_size) + descriptor.alignment +
         descriptor.raw_chunks() * kChecksumBytes;
}

absl::Status ContainerWriter::Start() {
  return out_.Append(ByteSpan(header_.bytes()).first(header_.size()));
}

absl::Status ContainerWriter::StartArray(const Descriptor& descriptor,
                                         ByteSpan body) {
  NDWIRE_RETURN_IF_ERROR(AddFrame(FrameKind::kArray, body).status());
  NDWIRE_RETURN_IF_ERROR(
      index_.AddArray(out_.offset(), body, descriptor.chunks()));
  return descriptor.raw_chunks() > 0 ? out_.Pad(descriptor.alignment)
                                     : absl::OkStatus();
}

absl::Status ContainerWriter::AddChunk(const Descriptor& descriptor,
                                       uint64_t chunk,
                                       const StoredChunk& stored,
                                       Appender::Postponed* later) {
  const uint64_t raw_chunks = descriptor.raw_chunks();
  index_.AddChunk(
      stored.bytes.size() - (chunk < raw_chunks ? 0 : kChunkFramingBytes),
      stored.checksum);
  digest_.Add(stored.checksum);
  NDWIRE_RETURN_IF_ERROR(out_.Append(stored.bytes, later));
  if (chunk + 1 == raw_chunks) NDWIRE_RETURN_IF_ERROR(AddRawChecksums());
  return chunk + 1 == descriptor.chunks() ? out_.Pad(8) : absl::OkStatus();
}

absl::Status ContainerWriter::AddRawChecksums() {
  for (const uint64_t checksum : index_[index_.size() - 1].chunk_checksums) {
    std::array<std::byte, kChecksumBytes> bytes;
    StoreLittle(checksum, bytes.data());
    NDWIRE_RETURN_IF_ERROR(out_.Append(bytes));
  }
  return absl::OkStatus();
}

absl::Status ContainerWriter::Finish(const SideBodies& bodies) {
  const auto add = [&](FrameKind kind, ByteSpan body,
                       FrameRef& ref) -> absl::Status {
    if (body.empty()) return absl::OkStatus();
    NDWIRE_ASSIGN_OR_RETURN(ref, AddFrame(kind, body));
    return absl::OkStatus();
  };
  // Those that opening needs lie nearest to the index.
  SideFrames& side = index_.side_frames();
  NDWIRE_RETURN_IF_ERROR(add(FrameKind::kOrigin, bodies.origin, side.origin));
  NDWIRE_RETURN_IF_ERROR(add(FrameKind::kTree, bodies.tree, side.tree));
  NDWIRE_RETURN_IF_ERROR(
      add(FrameKind::kMetadata, bodies.metadata, side.metadata));
  if (header_.file) return FinishFile();
  NDWIRE_RETURN_IF_ERROR(AddFrame(FrameKind::kEnd, {}).status());
  return out_.Flush();
}

absl::Status ContainerWriter::FinishFile() {
  NDWIRE_RETURN_IF_ERROR(index_.SortNames());
  NDWIRE_RETURN_IF_ERROR(AddIndex(index_));
  if (!out_.seekable()) return absl::OkStatus();
  header_.committed = out_.offset();
  return out_.Write({0, header_.bytes()});
}

absl::Status ContainerWriter::AddIndex(const Index& index) {
  NDWIRE_ASSIGN_OR_RETURN(const FrameRef frame,
                          AddFrame(FrameKind::kIndex, index.Encode()));
  std::array<std::byte, 8> offset;
  StoreLittle(frame.offset, offset.data());
  NDWIRE_RETURN_IF_ERROR(AddFrame(FrameKind::kEnd, offset).status());
  return out_.Flush();
}

absl::StatusOr<FrameRef> ContainerWriter::AddFrame(FrameKind kind,
                                                   ByteSpan body) {
  NDWIRE_ASSIGN_OR_RETURN(const Buffer compressed, CompressBody(kind, body));
  if (compressed.size() > 0) body = compressed.span();
  const FrameHead head = {kind, body.size(), compressed.size() > 0};
  const uint64_t offset = out_.offset();
  const bool digested = kind == FrameKind::kEnd && !header_.file;
  NDWIRE_ASSIGN_OR_RETURN(const std::span room, out_.Room(head.frame_size()));
  const uint64_t checksum =
      StoreFrame(head, body, digested ? digest_.value() : offset, room.data());
  digest_.Add(checksum);
  NDWIRE_RETURN_IF_ERROR(out_.Append(room));
  return FrameRef{offset, checksum};
}

}  // namespace ndwire
