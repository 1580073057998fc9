#include "src/io/read_frames.h"

#include <algorithm>
#include <array>
#include <span>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "src/core/status.h"
#include "src/format/limits.h"
#include "src/format/tree_edits.h"
#include "src/format/tree_frame.h"
#include "src/io/foreign.h"
#include "src/io/ndw_archive.h"
#include "src/scalar/little_endian.h"

namespace ndwire {
namespace {

// The most indexes in a chain. ndwire writes fewer than 24.
constexpr int kMaxChain = 64;

absl::StatusOr<Header> ReadHeaderOnce(const Source& source) {
  std::array<std::byte, kFileHeaderBytes> bytes;
  const auto head =
      std::span(bytes).first(std::min<uint64_t>(bytes.size(), source.size()));
  NDWIRE_RETURN_IF_ERROR(source.Read(0, head));
  if (!LooksLikeNdw(head)) return ExplainForeign(source, "an ndw file");
  return Header::Parse(head);
}

void Refresh(std::shared_ptr<const Source>& source) {
  if (auto now = source->Refreshed()) source = std::move(now);
}

// The whole of a frame that must lie before `end`, checked.
absl::StatusOr<Buffer> ReadFrame(const Source& source, uint64_t end,
                                 FrameKind kind, uint64_t offset) {
  std::array<std::byte, kFrameHeadBytes> bytes;
  NDWIRE_RETURN_IF_ERROR(source.Read(offset, bytes));
  const FrameHead head = FrameHead::Load(bytes.data());
  if (head.kind != kind || offset + head.frame_size() > end) {
    return absl::DataLossError(absl::StrFormat(
        "the %s at offset %d is damaged: it has kind %d and %d bytes",
        FrameName(kind), offset, static_cast<int>(head.kind), head.body_size));
  }
  NDWIRE_RETURN_IF_ERROR(head.CheckSizeAt(offset));
  NDWIRE_ASSIGN_OR_RETURN(Buffer frame, Buffer::Allocate(head.frame_size()));
  std::ranges::copy(bytes, frame.data());
  NDWIRE_RETURN_IF_ERROR(
      source.Read(offset + bytes.size(), frame.span().subspan(bytes.size())));
  NDWIRE_RETURN_IF_ERROR(CheckFrame(frame.span(), offset, offset).status());
  return frame;
}

uint64_t ChecksumOf(const Buffer& frame) {
  return LoadLittle<uint64_t>(frame.end() - kChecksumBytes);
}

// `length` counts it and those after it in the chain.
absl::StatusOr<Index> ParseChain(const Source& source, const Buffer& body,
                                 const FrameRef& frame, int length) {
  NDWIRE_ASSIGN_OR_RETURN(Index index, Index::Parse(body));
  index.frame() = frame;
  const FrameRef before = index.previous_frame();
  if (before.offset == 0) return index;
  NDWIRE_RETURN_IF_ERROR(
      CheckLimit("the length of a chain of indexes", length + 1, kMaxChain));
  NDWIRE_ASSIGN_OR_RETURN(
      const Buffer earlier,
      ReadFrameBody(source, frame.offset, FrameKind::kIndex, before));
  NDWIRE_ASSIGN_OR_RETURN(Index previous,
                          ParseChain(source, earlier, before, length + 1));
  NDWIRE_RETURN_IF_ERROR(
      index.Chain(std::make_shared<Index>(std::move(previous))));
  return index;
}

}  // namespace

absl::StatusOr<Header> ReadHeader(std::shared_ptr<const Source>& source) {
  absl::StatusOr<Header> header = ReadHeaderOnce(*source);
  // A read may overlap the write of a commit record, and see half of it.
  for (int tries = 0; tries < 2 && absl::IsDataLoss(header.status()); ++tries) {
    header = ReadHeaderOnce(*source);
  }
  if (header.ok() && header->committed > source->size()) Refresh(source);
  return header;
}

absl::StatusOr<Index> ReadIndex(const Source& source, const Header& header) {
  const uint64_t end = header.committed != 0 ? header.committed : source.size();
  if (end > source.size()) return CutShort(source.size(), end);
  constexpr uint64_t kLeast = kFileHeaderBytes + kTrailerBytes;
  if (end < kLeast) return CutShort(end, kLeast);

  const uint64_t trailer_offset = end - kTrailerBytes;
  const absl::StatusOr<Buffer> trailer =
      ReadFrame(source, end, FrameKind::kEnd, trailer_offset);
  if (absl::IsDataLoss(trailer.status()) && header.committed == 0) {
    return absl::DataLossError(absl::StrFormat(
        "cut short or damaged: its %d bytes do not close with an end frame",
        end));
  }
  NDWIRE_RETURN_IF_ERROR(trailer.status());
  if (trailer->size() != kTrailerBytes) {
    return absl::DataLossError("the end frame does not hold an offset");
  }
  const auto offset = LoadLittle<uint64_t>(trailer->data() + kFrameHeadBytes);
  NDWIRE_ASSIGN_OR_RETURN(
      const Buffer frame,
      ReadFrame(source, trailer_offset, FrameKind::kIndex, offset));
  if (offset + frame.size() != trailer_offset) {
    return absl::DataLossError("the end frame does not follow the index");
  }
  NDWIRE_ASSIGN_OR_RETURN(const Buffer body, FrameBody(frame));
  return ParseChain(source, body, {offset, ChecksumOf(frame)}, 1);
}

absl::StatusOr<Buffer> ReadFrameBody(const Source& source, uint64_t end,
                                     FrameKind kind, const FrameRef& ref) {
  NDWIRE_ASSIGN_OR_RETURN(const Buffer frame,
                          ReadFrame(source, end, kind, ref.offset));
  NDWIRE_RETURN_IF_ERROR(
      CompareChecksums(absl::StrFormat("the %s", FrameName(kind)),
                       ChecksumOf(frame), ref.checksum));
  return FrameBody(frame);
}

absl::StatusOr<StoredTree> ReadStoredTree(const Source& source, uint64_t end,
                                          const Index& index) {
  NDWIRE_ASSIGN_OR_RETURN(
      const Buffer body,
      ReadFrameBody(source, end, FrameKind::kTree, index.side_frames().tree));
  NDWIRE_ASSIGN_OR_RETURN(Tree tree, ParseTree(body.span()));
  const std::vector<std::byte> edits = index.TreeEdits();
  TreeEditor editor(tree);
  NDWIRE_RETURN_IF_ERROR(editor.Apply(edits));
  editor.Finish();
  return StoredTree{std::move(tree), body.size(), edits.size()};
}

}  // namespace ndwire
