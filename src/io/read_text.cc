#include "src/io/read_text.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "src/core/status.h"
#include "src/core/threads.h"
#include "src/format/descriptor.h"
#include "src/format/limits.h"
#include "src/io/pipeline.h"
#include "src/io/read_boxes.h"
#include "src/simd/copy.h"

namespace ndwire {
namespace {

// A part of an array's text. It holds an element's place until the text is in
// memory.
struct Extent {
  size_t start;
  size_t end;
};
static_assert(sizeof(Extent) == sizeof(std::string_view));

constexpr size_t kElementsPerTask = size_t{1} << 16;

bool ContinuesCharacter(char byte) { return (byte & 0xC0) == 0x80; }

absl::Status InvalidText(uint64_t offset) {
  return absl::DataLossError(absl::StrFormat(
      "its strings are not valid UTF-8 at byte %d of their text", offset));
}

class TextArray {
 public:
  explicit TextArray(const StoredArray& array)
      : array_(array), grid_(GridOf(array.info())), ends_(array.text_ends()) {}

  const ChunkGrid& grid() const { return grid_; }
  bool utf8() const { return array_.info().dtype == DType::kString; }
  uint64_t text_bytes() const { return ends_.empty() ? 0 : ends_.back(); }

  // Fills in where the text of each element of a chunk of the grid lies.
  absl::Status ReadExtents(uint64_t chunk, Extent* extents) const {
    const size_t count = grid_.elements(chunk);
    LoanedScratch scratch;
    NDWIRE_ASSIGN_OR_RETURN(const std::span<std::byte> bytes,
                            scratch->Get(count * sizeof(uint64_t)));
    NDWIRE_RETURN_IF_ERROR(array_.ReadChunk(chunk, bytes, Stores::kCached));
    const auto* lengths = reinterpret_cast<const uint64_t*>(bytes.data());
    uint64_t start = chunk == 0 ? 0 : ends_[chunk - 1];
    const uint64_t end = ends_[chunk];
    size_t i = 0;
    for (; i < count && lengths[i] <= end - start; start += lengths[i++]) {
      extents[i] = {static_cast<size_t>(start),
                    static_cast<size_t>(start + lengths[i])};
    }
    if (i == count && start == end) return absl::OkStatus();
    return absl::DataLossError(absl::StrFormat(
        "the lengths in chunk %d do not add up to the size of its text",
        chunk));
  }
  absl::StatusOr<std::span<Extent>> ReadExtents(uint64_t chunk,
                                                Scratch& scratch) const {
    const size_t count = grid_.elements(chunk);
    NDWIRE_ASSIGN_OR_RETURN(const std::span<std::byte> bytes,
                            scratch.Get(count * sizeof(Extent)));
    auto* extents = reinterpret_cast<Extent*>(bytes.data());
    NDWIRE_RETURN_IF_ERROR(ReadExtents(chunk, extents));
    return std::span(extents, count);
  }

  // A piece is a chunk of text.
  size_t piece_size(uint64_t piece) const {
    return std::min(kTextChunkBytes, text_bytes() - piece * kTextChunkBytes);
  }
  absl::Status ReadPiece(uint64_t piece, char* out) const {
    return array_.ReadChunk(
        grid_.size() + piece,
        std::as_writable_bytes(std::span(out, piece_size(piece))),
        Stores::kCached);
  }

 private:
  const StoredArray& array_;
  ChunkGrid grid_;
  std::span<const uint64_t> ends_;
};

// Fills in the extents of the elements that `chunk` shares with `box`, and
// returns the text from the first of them to the last.
absl::StatusOr<Extent> LocateElements(const TextArray& array, uint64_t chunk,
                                      const Box& box, Extent* out,
                                      const Dims& out_strides) {
  const Box whole = array.grid().box(chunk);
  const Box part = whole.Intersect(box);
  const Dims strides = array.grid().strides(whole.shape);
  Extent* const first = out + box.Offset(part.origin, out_strides);
  if (part.shape == whole.shape && whole.SameLayout(strides, out_strides)) {
    NDWIRE_RETURN_IF_ERROR(array.ReadExtents(chunk, first));
  } else {
    LoanedScratch scratch;
    NDWIRE_ASSIGN_OR_RETURN(const std::span<Extent> extents,
                            array.ReadExtents(chunk, *scratch));
    simd::CopyStrided(part.shape, sizeof(Extent),
                      reinterpret_cast<const std::byte*>(
                          &extents[whole.Offset(part.origin, strides)]),
                      strides, reinterpret_cast<std::byte*>(first),
                      out_strides);
  }
  Dims last = part.shape;
  for (size_t i = 0; i < last.size(); ++i) last[i] += part.origin[i] - 1;
  return Extent{first->start, out[box.Offset(last, out_strides)].end};
}

// The pieces that hold `ranges`, which are in order.
std::vector<uint64_t> PiecesOf(const std::vector<Extent>& ranges) {
  std::vector<uint64_t> pieces;
  for (const auto& [start, end] : ranges) {
    if (start == end) continue;
    uint64_t piece = start / kTextChunkBytes;
    if (!pieces.empty() && pieces.back() == piece) ++piece;
    for (; piece < CountTextChunks(end); ++piece) pieces.push_back(piece);
  }
  return pieces;
}

// `text` holds the array's text from `base` on. If that is valid UTF-8, so is
// each element that, like the one after it, starts a character.
absl::Status MakeViews(std::span<Extent> extents, const char* text, size_t base,
                       bool utf8, const std::vector<Extent>& ranges) {
  // Within a range, text that the box leaves out may follow an element.
  const auto splits_character = [&](size_t end) {
    const auto range = std::ranges::lower_bound(ranges, end, {}, &Extent::end);
    return range->end > end && ContinuesCharacter(text[end - base]);
  };
  for (size_t i = 0; i < extents.size(); ++i) {
    const auto [start, end] = extents[i];
    std::string_view view;
    if (start < end) {
      view = {text + (start - base), end - start};
      const bool followed = i + 1 < extents.size() &&
                            extents[i + 1].start == end &&
                            extents[i + 1].end > end;
      if (utf8 && (ContinuesCharacter(view[0]) ||
                   (!followed && splits_character(end)))) {
        return InvalidText(start);
      }
    }
    std::construct_at(reinterpret_cast<std::string_view*>(&extents[i]), view);
  }
  return absl::OkStatus();
}

// Checks text as it arrives in pieces, which may end within a character.
class Utf8Checker {
 public:
  absl::Status Add(std::string_view piece, bool last) {
    pending_ += piece;
    const size_t invalid = std::min(FindInvalidUtf8(pending_), pending_.size());
    if (pending_.size() - invalid > (last ? 0 : 3)) {
      return InvalidText(checked_ + invalid);
    }
    pending_.erase(0, invalid);
    checked_ += invalid;
    return absl::OkStatus();
  }

 private:
  std::string pending_;
  uint64_t checked_ = 0;
};

}  // namespace

absl::StatusOr<Tensor> ReadText(const StoredArray& stored, const Box& box,
                                const Dims& strides, uint64_t max_bytes,
                                int threads) {
  const TextArray array(stored);
  const size_t count = box.elements();
  const uint64_t view_bytes = count * sizeof(Extent);
  NDWIRE_RETURN_IF_ERROR(CheckLimit("the size of the text", array.text_bytes(),
                                    std::numeric_limits<size_t>::max()));
  NDWIRE_RETURN_IF_ERROR(CheckLimit("the decoded size", view_bytes, max_bytes));
  NDWIRE_ASSIGN_OR_RETURN(const Buffer views, Buffer::Allocate(view_bytes));
  const std::span extents(reinterpret_cast<Extent*>(views.data()), count);
  std::vector<Extent> ranges(array.grid().CountTouched(box));
  NDWIRE_RETURN_IF_ERROR(
      ParallelFor(ranges.size(), threads, [&](size_t i, int) -> absl::Status {
        NDWIRE_ASSIGN_OR_RETURN(
            ranges[i], LocateElements(array, array.grid().Touched(box, i), box,
                                      extents.data(), strides));
        return absl::OkStatus();
      }));

  // Pieces that are not needed cost address space only.
  const std::vector<uint64_t> pieces = PiecesOf(ranges);
  const size_t base = pieces.empty() ? 0 : pieces[0] * kTextChunkBytes;
  const size_t size = pieces.empty() ? 0
                                     : pieces.back() * kTextChunkBytes - base +
                                           array.piece_size(pieces.back());
  NDWIRE_RETURN_IF_ERROR(
      CheckLimit("the decoded size", view_bytes + size, max_bytes));
  NDWIRE_ASSIGN_OR_RETURN(const Buffer text_buffer, Buffer::Allocate(size));
  auto* const text = reinterpret_cast<char*>(text_buffer.data());
  NDWIRE_RETURN_IF_ERROR(
      ParallelFor(pieces.size(), threads, [&](size_t i, int) {
        return array.ReadPiece(pieces[i],
                               text + (pieces[i] * kTextChunkBytes - base));
      }));

  NDWIRE_RETURN_IF_ERROR(
      ParallelFor(ranges.size(), threads, [&](size_t i, int) {
        const auto [start, end] = ranges[i];
        if (!array.utf8() || start == end) return absl::OkStatus();
        const size_t invalid =
            FindInvalidUtf8({text + (start - base), end - start});
        return invalid == std::string_view::npos ? absl::OkStatus()
                                                 : InvalidText(start + invalid);
      }));
  const size_t tasks = (count + kElementsPerTask - 1) / kElementsPerTask;
  NDWIRE_RETURN_IF_ERROR(ParallelFor(tasks, threads, [&](size_t i, int) {
    const std::span rest = extents.subspan(i * kElementsPerTask);
    return MakeViews(rest.first(std::min(rest.size(), kElementsPerTask)), text,
                     base, array.utf8(), ranges);
  }));
  return Tensor::Wrap(
      array.utf8() ? DType::kString : DType::kBytes, box.shape, strides,
      views.data(),
      std::make_shared<std::pair<Buffer, Buffer>>(views, text_buffer));
}

absl::Status VerifyText(const StoredArray& stored) {
  const TextArray array(stored);
  const uint64_t pieces = CountTextChunks(array.text_bytes());
  Utf8Checker checker;
  std::string piece;
  uint64_t pieces_read = 0;
  const auto read_up_to = [&](uint64_t end) {
    for (; pieces_read < CountTextChunks(end); ++pieces_read) {
      piece.resize(array.piece_size(pieces_read));
      NDWIRE_RETURN_IF_ERROR(array.ReadPiece(pieces_read, piece.data()));
      if (!array.utf8()) continue;
      NDWIRE_RETURN_IF_ERROR(checker.Add(piece, pieces_read + 1 == pieces));
    }
    return absl::OkStatus();
  };
  LoanedScratch scratch;
  for (uint64_t chunk = 0; chunk < array.grid().size(); ++chunk) {
    NDWIRE_ASSIGN_OR_RETURN(const std::span<Extent> extents,
                            array.ReadExtents(chunk, *scratch));
    for (const auto& [start, end] : extents) {
      if (!array.utf8() || start == end) continue;
      NDWIRE_RETURN_IF_ERROR(read_up_to(start + 1));
      if (ContinuesCharacter(piece[start % kTextChunkBytes])) {
        return InvalidText(start);
      }
    }
  }
  return read_up_to(array.text_bytes());
}

}  // namespace ndwire
