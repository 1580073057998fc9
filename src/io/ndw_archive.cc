#include "src/io/ndw_archive.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "src/core/status.h"
#include "src/format/frame.h"
#include "src/format/index.h"
#include "src/io/ndw_array.h"
#include "src/io/read_frames.h"
#include "src/io/scan.h"
#include "src/io/wrapped_archive.h"

namespace ndwire {
namespace {

class NdwArchive final : public Archive {
 public:
  explicit NdwArchive(std::shared_ptr<const Source> source)
      : source_(std::move(source)) {}

  absl::Status Open() {
    NDWIRE_ASSIGN_OR_RETURN(header_, ReadHeader(source_));
    end_ = header_.committed != 0 ? header_.committed : source_->size();
    if (header_.file) {
      NDWIRE_ASSIGN_OR_RETURN(index_, ReadIndex(*source_, header_));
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

  const Header& header() const { return header_; }
  const Index& index() const { return index_; }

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

  absl::StatusOr<std::string> NameOf(size_t index) const override {
    NDWIRE_ASSIGN_OR_RETURN(const std::string_view name,
                            ParseName(index_[index].descriptor));
    return std::string(name);
  }

  absl::StatusOr<std::optional<Tree>> Skeleton() const override {
    if (index_.side_frames().tree.offset != 0) {
      NDWIRE_ASSIGN_OR_RETURN(StoredTree stored,
                              ReadStoredTree(*source_, end_, index_));
      return std::optional<Tree>(std::move(stored.tree));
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

  absl::Status CheckUnlistedChunks() const {
    Index scanned;
    // A failure is CheckStructure's to tell.
    if (!header_.file ||
        ScanFrames(*source_, header_, scanned, &index_).value_or(1) == 1) {
      return absl::OkStatus();
    }
    absl::flat_hash_set<uint64_t> listed;
    for (size_t i = 0; i < size(); ++i) listed.insert(index_[i].payload);
    Scratch scratch;
    for (size_t i = 0; i < scanned.size(); ++i) {
      const std::span<const uint32_t> sizes = scanned[i].chunk_sizes;
      if (sizes.empty() || listed.contains(scanned[i].payload)) continue;
      NDWIRE_ASSIGN_OR_RETURN(const auto array,
                              NdwArray::Open(*source_, end_, scanned, i));
      for (size_t chunk = 0; chunk < sizes.size(); ++chunk) {
        NDWIRE_ASSIGN_OR_RETURN(const std::span room,
                                scratch.Get(sizes[chunk]));
        NDWIRE_RETURN_IF_ERROR(
            InArray(array->ReadStored(chunk, room), array->info().name));
      }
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

  absl::StatusOr<Buffer> ReadSideFrame(FrameKind kind,
                                       const FrameRef& ref) const {
    return ReadFrameBody(*source_, end_, kind, ref);
  }

  std::shared_ptr<const Source> source_;
  // What follows is an append that never committed.
  uint64_t end_ = 0;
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

absl::Status CheckUnlistedChunks(const Archive& archive) {
  const auto* file = dynamic_cast<const NdwArchive*>(&Unwrapped(archive));
  if (file == nullptr) return absl::OkStatus();
  return Annotate(file->CheckUnlistedChunks(),
                  "in what edits have left behind, which compact drops");
}

absl::StatusOr<NdwFile> OpenNdwFile(std::shared_ptr<const Source> source) {
  NDWIRE_ASSIGN_OR_RETURN(auto archive, OpenNdw(std::move(source)));
  const auto& opened = static_cast<const NdwArchive&>(*archive);
  return NdwFile{archive, {archive, &opened.index()}, opened.header()};
}

}  // namespace ndwire
