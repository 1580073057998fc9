#include "src/io/ndw_archive.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/str_format.h"
#include "src/core/status.h"
#include "src/format/frame.h"
#include "src/format/index.h"
#include "src/format/tree_frame.h"
#include "src/io/foreign.h"
#include "src/io/ndw_array.h"
#include "src/io/scan.h"
#include "src/scalar/little_endian.h"

namespace ndwire {
namespace {

class NdwArchive final : public Archive {
 public:
  explicit NdwArchive(std::shared_ptr<const Source> source)
      : source_(std::move(source)), end_(source_->size()) {}

  absl::Status Open() {
    std::array<std::byte, kFileHeaderBytes> bytes;
    const auto head =
        std::span(bytes).first(std::min<uint64_t>(bytes.size(), end_));
    NDWIRE_RETURN_IF_ERROR(source_->Read(0, head));
    if (!LooksLikeNdw(head)) return ExplainForeign(*source_, "an ndw file");
    NDWIRE_ASSIGN_OR_RETURN(header_, Header::Parse(head));
    if (header_.file) {
      NDWIRE_RETURN_IF_ERROR(ReadIndex());
    } else {
      NDWIRE_RETURN_IF_ERROR(ScanFrames(*source_, header_, index_).status());
      NDWIRE_RETURN_IF_ERROR(index_.SortNames());
    }
    const FrameRef& ref = index_.side_frames().metadata;
    if (ref.offset == 0) return absl::OkStatus();
    NDWIRE_ASSIGN_OR_RETURN(const Buffer body,
                            ReadSideFrame(FrameKind::kMetadata, ref));
    NDWIRE_ASSIGN_OR_RETURN(metadata_, ParseMetadata(body.span()));
    return absl::OkStatus();
  }

  const std::string& name() const override { return source_->name(); }
  std::string_view format() const override { return "ndw"; }
  uint64_t stored_bytes() const override { return source_->size(); }
  const Metadata& metadata() const override { return metadata_; }
  size_t size() const override { return index_.size(); }

  absl::StatusOr<std::vector<Origin>> origins() const override {
    const FrameRef& ref = index_.side_frames().origin;
    if (ref.offset == 0) return std::vector<Origin>();
    NDWIRE_ASSIGN_OR_RETURN(const Buffer body,
                            ReadSideFrame(FrameKind::kOrigin, ref));
    return ParseOrigins(body.span());
  }

  absl::StatusOr<std::optional<size_t>> Find(
      std::string_view name) const override {
    return index_.Find(name);
  }

  absl::StatusOr<std::unique_ptr<StoredArray>> Array(
      size_t index) const override {
    return NdwArray::Open(*source_, end_, index_, index);
  }

  absl::StatusOr<std::optional<Tree>> Skeleton() const override {
    if (const FrameRef& ref = index_.side_frames().tree; ref.offset != 0) {
      NDWIRE_ASSIGN_OR_RETURN(const Buffer body,
                              ReadSideFrame(FrameKind::kTree, ref));
      NDWIRE_ASSIGN_OR_RETURN(Tree tree, ParseTree(body.span()));
      return std::optional<Tree>(std::move(tree));
    }
    if (size() != 1) return std::optional<Tree>();
    NDWIRE_ASSIGN_OR_RETURN(const std::optional<size_t> bare, Find(""));
    return bare ? std::optional<Tree>(Tensor()) : std::optional<Tree>();
  }

  // Walks the file as if it had no index, and compares the two.
  absl::Status CheckStructure() const override {
    if (!header_.file) return absl::OkStatus();
    NDWIRE_RETURN_IF_ERROR(index_.CheckNames());
    Index scanned;
    NDWIRE_ASSIGN_OR_RETURN(const uint64_t ends,
                            ScanFrames(*source_, header_, scanned, &index_));
    // An append leaves frames behind that the index no longer lists.
    const bool appended = ends > 1;
    if (!appended && (scanned.size() != size() ||
                      scanned.side_frames() != index_.side_frames())) {
      return absl::DataLossError("the index does not list the file's frames");
    }
    std::vector<uint64_t> payloads(scanned.size());
    for (size_t i = 0; i < scanned.size(); ++i)
      payloads[i] = scanned[i].payload;
    for (size_t i = 0; i < size(); ++i) {
      const Index::Array listed = index_[i];
      const size_t found =
          appended ? std::ranges::lower_bound(payloads, listed.payload) -
                         payloads.begin()
                   : i;
      if (found < scanned.size() && Agree(listed, scanned[found], appended)) {
        continue;
      }
      NDWIRE_ASSIGN_OR_RETURN(const std::string_view name,
                              ParseName(listed.descriptor));
      return InArray(absl::DataLossError("it is damaged: the index differs "
                                         "from its frame or chunk checksums"),
                     name);
    }
    return absl::OkStatus();
  }

 private:
  // An append may have renamed the array.
  static bool Agree(const Index::Array& a, const Index::Array& b,
                    bool appended) {
    return a.payload == b.payload &&
           std::ranges::equal(a.chunk_sizes, b.chunk_sizes) &&
           std::ranges::equal(a.chunk_checksums, b.chunk_checksums) &&
           (appended || std::ranges::equal(a.descriptor, b.descriptor));
  }

  absl::Status ReadIndex() {
    if (header_.committed > end_) return CutShort(end_, header_.committed);
    if (header_.committed != 0) end_ = header_.committed;
    constexpr uint64_t kLeast = kFileHeaderBytes + kTrailerBytes;
    if (end_ < kLeast) return CutShort(end_, kLeast);

    const uint64_t trailer_offset = end_ - kTrailerBytes;
    const absl::StatusOr<Buffer> trailer =
        ReadFrame(FrameKind::kEnd, trailer_offset, end_);
    if (absl::IsDataLoss(trailer.status()) && header_.committed == 0) {
      return absl::DataLossError(absl::StrFormat(
          "cut short or damaged: its %d bytes do not close with an end frame",
          end_));
    }
    NDWIRE_RETURN_IF_ERROR(trailer.status());
    if (trailer->size() != kTrailerBytes) {
      return absl::DataLossError("the end frame does not hold an offset");
    }
    const auto offset = LoadLittle<uint64_t>(trailer->data() + kFrameHeadBytes);
    NDWIRE_ASSIGN_OR_RETURN(
        const Buffer frame,
        ReadFrame(FrameKind::kIndex, offset, trailer_offset));
    if (offset + frame.size() != trailer_offset) {
      return absl::DataLossError("the end frame does not follow the index");
    }
    NDWIRE_ASSIGN_OR_RETURN(const Buffer body, FrameBody(frame));
    NDWIRE_ASSIGN_OR_RETURN(index_, Index::Parse(body));
    return absl::OkStatus();
  }

  // The whole of a frame that must lie before `end`, checked.
  absl::StatusOr<Buffer> ReadFrame(FrameKind kind, uint64_t offset,
                                   uint64_t end) const {
    std::array<std::byte, kFrameHeadBytes> bytes;
    NDWIRE_RETURN_IF_ERROR(source_->Read(offset, bytes));
    const FrameHead head = FrameHead::Load(bytes.data());
    if (head.kind != kind || offset + head.frame_size() > end) {
      return absl::DataLossError(absl::StrFormat(
          "the %s at offset %d is damaged: it has kind %d and %d bytes",
          FrameName(kind), offset, static_cast<int>(head.kind),
          head.body_size));
    }
    NDWIRE_RETURN_IF_ERROR(head.CheckSizeAt(offset));
    NDWIRE_ASSIGN_OR_RETURN(Buffer frame, Buffer::Allocate(head.frame_size()));
    std::ranges::copy(bytes, frame.data());
    NDWIRE_RETURN_IF_ERROR(source_->Read(offset + bytes.size(),
                                         frame.span().subspan(bytes.size())));
    NDWIRE_RETURN_IF_ERROR(CheckFrame(frame.span(), offset, offset).status());
    return frame;
  }

  absl::StatusOr<Buffer> ReadSideFrame(FrameKind kind,
                                       const FrameRef& ref) const {
    NDWIRE_ASSIGN_OR_RETURN(const Buffer frame,
                            ReadFrame(kind, ref.offset, end_));
    NDWIRE_RETURN_IF_ERROR(CompareChecksums(
        absl::StrFormat("the %s", FrameName(kind)),
        LoadLittle<uint64_t>(frame.end() - kChecksumBytes), ref.checksum));
    return FrameBody(frame);
  }

  std::shared_ptr<const Source> source_;
  // What follows is an append that never committed.
  uint64_t end_;
  Header header_;
  Index index_;
  Metadata metadata_;
};

}  // namespace

bool LooksLikeNdw(ByteSpan head) {
  const std::string_view start(reinterpret_cast<const char*>(head.data()),
                               std::min(head.size(), kMagic.size()));
  return !start.empty() && kMagic.starts_with(start);
}

absl::StatusOr<std::shared_ptr<const Archive>> OpenNdw(
    std::shared_ptr<const Source> source) {
  auto archive = std::make_shared<NdwArchive>(std::move(source));
  NDWIRE_RETURN_IF_ERROR(Annotate(archive->Open(), archive->name()));
  return archive;
}

}  // namespace ndwire
