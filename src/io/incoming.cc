#include "src/io/incoming.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_format.h"
#include "ndwire/delta.h"
#include "src/core/status.h"
#include "src/format/limits.h"
#include "src/format/strings_frame.h"
#include "src/format/tree_frame.h"
#include "src/io/arrived_tree.h"
#include "src/io/foreign.h"
#include "src/io/ndw_archive.h"
#include "src/scalar/little_endian.h"

namespace ndwire {
namespace {

using Part = Walker::Part;

// A header and an End frame.
constexpr uint64_t kLeastMessageBytes = 24;
// Less is decoded sooner than another thread would start on it.
constexpr uint64_t kLeastQueuedChunk = uint64_t{64} << 10;
constexpr uint64_t kLeastQueuedMessage = uint64_t{2} << 20;
// Frames and chunks that wait may take as much as the tensors, and this more.
constexpr uint64_t kOtherBytes = uint64_t{16} << 20;
// About what these take in memory, beside their bytes.
constexpr uint64_t kBytesPerArray = 1024;
constexpr uint64_t kBytesPerChunk = 32;
constexpr uint64_t kBytesPerSideByte = 8;

}  // namespace

Incoming::Incoming(const ReadOptions& options, Mode mode)
    : options_(options),
      mode_(mode),
      part_(head_.data(), kMessageHeaderBytes),
      keeping_(mode == Mode::kCollect),
      meter_(options.progress, 0),
      queue_(options.threads) {}

uint64_t Incoming::received() const {
  return (walker_ ? walker_->offset() : 0) + filled_;
}

uint64_t Incoming::least_left() const {
  return (walker_ ? walker_->least_left() : kLeastMessageBytes) - filled_;
}

absl::Status Incoming::Add(size_t size) {
  filled_ += size;
  if (!walker_) {
    // At once, since a peer that speaks something else may now wait.
    const ByteSpan start = ByteSpan(head_).first(filled_);
    if (!LooksLikeNdw(start)) {
      return ExplainForeign(*Source::FromMemory(start), "an ndwire message");
    }
  }
  while (!done() && room().empty()) {
    NDWIRE_RETURN_IF_ERROR(walker_ ? PassPart() : PassHeader());
  }
  return absl::OkStatus();
}

absl::Status Incoming::Drain() {
  queue_.Drain();
  return Tolerate(queue_.status());
}

absl::Status Incoming::CutShort() const {
  absl::Status status = absl::DataLossError(absl::StrFormat(
      "cut short: the stream ends after %d bytes of a message that has at "
      "least %d",
      received(), received() + least_left()));
  return walker_ ? walker_->Blame(status) : status;
}

absl::StatusOr<Received> Incoming::Result() {
  NDWIRE_RETURN_IF_ERROR(refusal_);
  NDWIRE_RETURN_IF_ERROR(index_.SortNames());
  NDWIRE_ASSIGN_OR_RETURN(
      Tree tree, ArrivedTree(arrays_, index_, std::move(skeleton_), options_));
  NDWIRE_RETURN_IF_ERROR(meter_.Add(0, 0));
  return Received{std::move(tree), std::move(metadata_)};
}

absl::Status Incoming::PassHeader() {
  const auto of_file = Header{true}.bytes();
  if (filled_ == kMessageHeaderBytes &&
      std::ranges::equal(part_, ByteSpan(of_file).first(filled_))) {
    part_ = head_;
    return absl::OkStatus();
  }
  NDWIRE_ASSIGN_OR_RETURN(header_, Header::Parse(part_));
  if (keeping_) NDWIRE_RETURN_IF_ERROR(Keep(part_));
  walker_.emplace(header_, index_);
  return PreparePart();
}

absl::Status Incoming::PassPart() {
  const Part part = walker_->part();
  const uint64_t chunk = walker_->chunk();
  if (keeping_ && part != Part::kFrameHead) {
    NDWIRE_RETURN_IF_ERROR(walker_->Blame(Keep(part_)));
  }
  NDWIRE_RETURN_IF_ERROR(walker_->Pass(part_));
  if (part == Part::kFrame) {
    NDWIRE_RETURN_IF_ERROR(Tolerate(PassFrame()));
  } else if (mode_ == Mode::kDecode && part == Part::kPadding) {
    NDWIRE_RETURN_IF_ERROR(Tolerate(FinishArray()));
  } else if (mode_ == Mode::kDecode && part == Part::kChunk && !keeping_) {
    chunk_ = part_;
    if (chunk < walker_->descriptor().raw_chunks()) {
      NDWIRE_RETURN_IF_ERROR(arrays_.back().AddRaw(chunk, chunk_));
      NDWIRE_RETURN_IF_ERROR(meter_.Add(ShareOf(chunk), 0));
    }
  } else if (mode_ == Mode::kDecode && part == Part::kChecksum && !keeping_) {
    NDWIRE_RETURN_IF_ERROR(Tolerate(PassChecksum(arrays_.back(), chunk)));
  }
  return PreparePart();
}

absl::Status Incoming::PassChecksum(ArrivingArray& array, uint64_t chunk) {
  const auto checksum = LoadLittle<uint64_t>(part_.data());
  if (chunk < array.descriptor().raw_chunks()) {
    return array.CheckRaw(chunk, checksum);
  }
  const auto decode = [&array, chunk, stored = chunk_, checksum] {
    return array.AddFramed(chunk, stored, checksum);
  };
  const uint64_t share = ShareOf(chunk);
  if (share < kLeastQueuedChunk || decoded_bytes_ < kLeastQueuedMessage) {
    NDWIRE_RETURN_IF_ERROR(decode());
  } else {
    queue_.Push(decode);
    NDWIRE_RETURN_IF_ERROR(queue_.status());
  }
  return meter_.Add(share, 0);
}

uint64_t Incoming::ShareOf(uint64_t chunk) const {
  const ChunkGrid& grid = walker_->descriptor().grid;
  if (chunk >= grid.size()) return 0;
  return grid.elements(chunk) * DTypeSize(arrays_.back().tensor().dtype());
}

absl::Status Incoming::PassFrame() {
  const FrameKind kind = walker_->head().kind;
  if (kind == FrameKind::kArray) return StartArray();
  if (kind == FrameKind::kEnd && header_.file) return CheckFileEnd();
  if (kind != FrameKind::kIndex && kind != FrameKind::kTree &&
      kind != FrameKind::kMetadata) {
    return absl::OkStatus();
  }
  NDWIRE_ASSIGN_OR_RETURN(const Buffer body, FrameBody(frame_));
  if (kind == FrameKind::kIndex) return CheckIndex(body);
  NDWIRE_RETURN_IF_ERROR(Charge(kBytesPerSideByte * body.size()));
  if (kind == FrameKind::kTree) {
    NDWIRE_ASSIGN_OR_RETURN(skeleton_, ParseTree(body.span()));
  } else {
    NDWIRE_ASSIGN_OR_RETURN(metadata_, ParseMetadata(body.span()));
  }
  return absl::OkStatus();
}

// A file has no digest: its index is what ties the chunks to their arrays.
absl::Status Incoming::CheckIndex(const Buffer& body) {
  NDWIRE_ASSIGN_OR_RETURN(const Index listed, Index::Parse(body));
  bool same = listed.size() == index_.size() && listed.TreeEdits().empty() &&
              listed.side_frames() == index_.side_frames();
  for (size_t i = 0; same && i < listed.size(); ++i) {
    same = listed[i].payload == index_[i].payload &&
           std::ranges::equal(listed[i].descriptor, index_[i].descriptor) &&
           std::ranges::equal(listed[i].chunk_checksums,
                              index_[i].chunk_checksums);
  }
  index_end_ = walker_->offset();
  if (same) return absl::OkStatus();
  return absl::DataLossError("the index does not list the file's frames");
}

absl::Status Incoming::CheckFileEnd() const {
  const uint64_t end = walker_->offset();
  if (header_.committed > end) {
    return absl::InvalidArgumentError(
        "the file has been edited, so it cannot be read in one pass; load it, "
        "or compact it first");
  }
  if (index_end_ + kTrailerBytes == end &&
      (header_.committed == 0 || header_.committed == end)) {
    return absl::OkStatus();
  }
  return absl::DataLossError("the end frame does not follow the index");
}

absl::Status Incoming::StartArray() {
  const Descriptor& descriptor = walker_->descriptor();
  const ArrayInfo& info = descriptor.info;
  NDWIRE_RETURN_IF_ERROR(walker_->Blame(
      Charge(kBytesPerArray + kBytesPerChunk * descriptor.chunks())));
  if (mode_ != Mode::kDecode) return absl::OkStatus();
  ArrivingArray& added = arrays_.emplace_back(descriptor, options_);
  const uint64_t size = added.decoded_bytes();
  decoded_bytes_ += std::min(size, ~decoded_bytes_);
  NDWIRE_RETURN_IF_ERROR(walker_->Blame(
      CheckLimit("the decoded size up to here", decoded_bytes_, limit())));
  NDWIRE_RETURN_IF_ERROR(added.Start(batch_));
  if (info.tied_to) return absl::OkStatus();
  meter_.Expect(size);
  NDWIRE_RETURN_IF_ERROR(meter_.Add(0, 0));
  if (added.piecewise()) return absl::OkStatus();
  // With so much before it, the payload is aligned as it is in the message.
  keeping_ = true;
  kept_start_ = walker_->offset() % descriptor.alignment;
  return Reserve(kept_start_).status();
}

absl::Status Incoming::FinishArray() {
  if (!std::exchange(keeping_, false)) return absl::OkStatus();
  Index::Array entry = index_[index_.size() - 1];
  entry.payload = kept_start_;
  NDWIRE_RETURN_IF_ERROR(arrays_.back().AddWhole(collected().span(), entry));
  other_bytes_ -= std::exchange(kept_size_, 0);
  return meter_.Add(arrays_.back().decoded_bytes(), 0);
}

absl::Status Incoming::PreparePart() {
  const uint64_t size = walker_->size();
  filled_ = 0;
  switch (walker_->part()) {
    case Part::kFrame: {
      NDWIRE_RETURN_IF_ERROR(Charge(size));
      NDWIRE_ASSIGN_OR_RETURN(frame_, Buffer::Allocate(size));
      std::ranges::copy(part_, frame_.data());
      filled_ = part_.size();
      part_ = frame_.span();
      break;
    }
    case Part::kAlignment: {
      NDWIRE_ASSIGN_OR_RETURN(part_, padding_.Get(size));
      break;
    }
    case Part::kChunk: {
      if (size > kMaxStoredChunkBytes) {
        return walker_->Blame(absl::DataLossError(absl::StrFormat(
            "chunk %d is damaged: it has %d bytes, but at most %d are allowed",
            walker_->chunk(), size, kMaxStoredChunkBytes)));
      }
      const bool decoding = mode_ == Mode::kDecode && !keeping_;
      part_ = decoding ? arrays_.back().Place(walker_->chunk())
                       : std::span<std::byte>();
      if (!part_.empty()) break;
      NDWIRE_ASSIGN_OR_RETURN(part_, queue_.Room(size));
      break;
    }
    default:
      part_ = std::span(head_).first(size);
  }
  return absl::OkStatus();
}

absl::Status Incoming::Charge(uint64_t bytes) {
  other_bytes_ += bytes;
  return CheckLimit("the size of the frames and of the chunks that are held",
                    other_bytes_, limit() + limit() / 2 + kOtherBytes);
}

absl::StatusOr<std::byte*> Incoming::Reserve(size_t size) {
  NDWIRE_RETURN_IF_ERROR(Charge(size));
  if (size > kept_.size() - kept_size_) {
    NDWIRE_ASSIGN_OR_RETURN(Buffer larger,
                            Buffer::Allocate(2 * (kept_size_ + size)));
    std::copy_n(kept_.data(), kept_size_, larger.data());
    kept_ = std::move(larger);
  }
  return kept_.data() + std::exchange(kept_size_, kept_size_ + size);
}

absl::Status Incoming::Keep(ByteSpan bytes) {
  NDWIRE_ASSIGN_OR_RETURN(std::byte* const end, Reserve(bytes.size()));
  std::copy(bytes.begin(), bytes.end(), end);
  return absl::OkStatus();
}

absl::Status Incoming::Tolerate(absl::Status status) {
  if (status.ok() || !IsWrongBase(status)) return status;
  refusal_.Update(status);
  mode_ = Mode::kSkip;
  keeping_ = false;
  return absl::OkStatus();
}

}  // namespace ndwire
