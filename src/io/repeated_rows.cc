#include "src/io/repeated_rows.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <random>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/string_view.h"
#include "src/core/status.h"
#include "src/format/limits.h"
#include "src/io/pipeline.h"
#include "src/simd/checksum.h"

namespace ndwire {
namespace {

constexpr size_t kLeastRowBytes = 64;
// Their numbers are held in memory.
constexpr uint64_t kMostRows = uint64_t{1} << 23;
// A sample costs a cache miss, which is nothing beside coding this much.
constexpr uint64_t kBytesPerSample = uint64_t{64} << 10;
constexpr uint64_t kMostSamples = 2048;

// The elements of the fewest fastest axes that make a row long enough, or 0 if
// chunks cut through it.
uint64_t RowLength(const Descriptor& descriptor) {
  const ArrayInfo& info = descriptor.info;
  const Dims axes = StorageAxes(info.shape, info.strides);
  uint64_t length = 1;
  for (size_t i = axes.size(); i-- > 0;) {
    if (info.chunk_shape[axes[i]] != info.shape[axes[i]]) break;
    length *= info.shape[axes[i]];
    const uint64_t bytes = length * descriptor.item_size;
    if (bytes >= kLeastRowBytes) return bytes <= kBandBytes ? length : 0;
  }
  return 0;
}

// The array's rows, a chunk at a time.
struct Rows {
  absl::StatusOr<ByteSpan> Read(uint64_t chunk) {
    NDWIRE_ASSIGN_OR_RETURN(room, scratch->Get(descriptor.decoded_size(chunk)));
    return values(descriptor, chunk, room);
  }

  const ChunkValues& values;
  const Descriptor& descriptor;
  size_t row_bytes;
  LoanedScratch scratch;
  std::span<std::byte> room;
};

// Whether the first `prefix` bytes of rows repeat, in a sample from `chunks`
// chunks. A constant row, which costs little anyway, is no evidence.
absl::StatusOr<bool> SampleRepeats(Rows& rows, uint64_t chunks, size_t prefix,
                                   bool skip_constant) {
  const Descriptor& descriptor = rows.descriptor;
  const size_t item = descriptor.item_size;
  const uint64_t wanted = std::clamp<uint64_t>(
      descriptor.grid_bytes / kBytesPerSample, 32, kMostSamples);
  std::minstd_rand random;  // NOLINT(cert-msc*): files must be reproducible.
  std::vector<uint64_t> hashes;
  size_t samples = 0;
  for (uint64_t i = 0; i < chunks; ++i) {
    NDWIRE_ASSIGN_OR_RETURN(const ByteSpan bytes,
                            rows.Read(i * descriptor.grid.size() / chunks));
    // One row from each stretch, so that none is drawn twice.
    const size_t count = bytes.size() / rows.row_bytes;
    const size_t stretch = std::max<size_t>(count * chunks / wanted, 1);
    for (size_t first = 0; first + stretch <= count; first += stretch) {
      const std::byte* row =
          &bytes[(first + random() % stretch) * rows.row_bytes];
      ++samples;
      if (skip_constant && std::memcmp(row, row + item, prefix - item) == 0) {
        continue;
      }
      hashes.push_back(simd::Checksum({row, prefix}, 0));
    }
  }
  std::ranges::sort(hashes);
  size_t repeats = 0;
  size_t repeated = 0;
  for (size_t i = 1; i < hashes.size(); ++i) {
    if (hashes[i] != hashes[i - 1]) continue;
    ++repeats;
    if (i == 1 || hashes[i] != hashes[i - 2]) ++repeated;
  }
  // One or two rows that repeat are padding, unless they are most of the array.
  return repeated >= 3 || 2 * repeats > samples;
}

class Dictionary {
 public:
  // False if there are more than `most` distinct rows.
  absl::StatusOr<bool> Build(Rows& rows, size_t most) {
    row_bytes_ = rows.row_bytes;
    numbers_.reserve(rows.descriptor.grid_bytes / row_bytes_);
    absl::flat_hash_map<absl::string_view, uint32_t> seen;
    for (uint64_t chunk = 0; chunk < rows.descriptor.grid.size(); ++chunk) {
      NDWIRE_ASSIGN_OR_RETURN(const ByteSpan bytes, rows.Read(chunk));
      const bool lasting = bytes.data() != rows.room.data();
      if (!lasting && copies_.size() == 0) {
        NDWIRE_ASSIGN_OR_RETURN(copies_, Buffer::Allocate(most * row_bytes_));
      }
      chunk_starts_.push_back(numbers_.size());
      for (size_t at = 0; at < bytes.size(); at += row_bytes_) {
        const std::byte* row = &bytes[at];
        auto found = seen.find(View(row));
        if (found == seen.end()) {
          if (distinct_.size() == most) return false;
          if (!lasting) row = Copy(row);
          found = seen.emplace(View(row), distinct_.size()).first;
          distinct_.push_back(row);
        }
        numbers_.push_back(found->second);
      }
    }
    return true;
  }

  size_t size() const { return distinct_.size(); }

  ByteSpan Values(const Descriptor& descriptor, uint64_t chunk,
                  std::span<std::byte> room) const {
    if (chunk < chunk_starts_.size()) {
      return std::as_bytes(std::span(numbers_).subspan(chunk_starts_[chunk]))
          .first(room.size());
    }
    size_t next = (chunk - chunk_starts_.size()) * descriptor.rows_per_chunk();
    for (size_t at = 0; at < room.size(); at += row_bytes_) {
      std::memcpy(&room[at], distinct_[next++], row_bytes_);
    }
    return room;
  }

 private:
  absl::string_view View(const std::byte* row) const {
    return {reinterpret_cast<const char*>(row), row_bytes_};
  }

  const std::byte* Copy(const std::byte* row) {
    std::byte* const place = copies_.data() + distinct_.size() * row_bytes_;
    std::memcpy(place, row, row_bytes_);
    return place;
  }

  size_t row_bytes_ = 0;
  // In the order of first use: in the caller's memory, or else in `copies_`.
  std::vector<const std::byte*> distinct_;
  Buffer copies_;
  std::vector<uint32_t> numbers_;
  std::vector<size_t> chunk_starts_;
};

}  // namespace

absl::StatusOr<std::optional<ChunkValues>> FindRepeatedRows(
    const ChunkValues& values, bool cheap, Descriptor& descriptor) {
  const uint64_t chunks = descriptor.grid.size();
  const uint64_t probed = cheap ? std::min<uint64_t>(chunks, 64)
                                : std::min<uint64_t>(chunks / 32, 4);
  if (chunks < 2 || probed == 0 || descriptor.raw() || descriptor.info.delta ||
      descriptor.codec.lossy() || descriptor.codec.kind == Codec::Kind::kZstd) {
    return std::nullopt;
  }
  const uint64_t length = RowLength(descriptor);
  const size_t row_bytes = length * descriptor.item_size;
  if (length == 0 || descriptor.grid_bytes / row_bytes > kMostRows) {
    return std::nullopt;
  }

  // A look at one cache line of each row rules out nearly every array.
  Rows rows = {values, descriptor, row_bytes};
  NDWIRE_ASSIGN_OR_RETURN(bool repeats,
                          SampleRepeats(rows, probed, kLeastRowBytes, false));
  if (!repeats) return std::nullopt;
  NDWIRE_ASSIGN_OR_RETURN(
      repeats,
      SampleRepeats(rows, probed, std::min<size_t>(row_bytes, 4096), true));
  if (!repeats) return std::nullopt;

  auto dictionary = std::make_shared<Dictionary>();
  const uint64_t room =
      std::min(descriptor.grid_bytes / 2, kMaxDictionaryBytes);
  NDWIRE_ASSIGN_OR_RETURN(repeats, dictionary->Build(rows, room / row_bytes));
  if (!repeats) return std::nullopt;
  descriptor.dictionary = {length, dictionary->size()};
  descriptor.extra_chunks = descriptor.needed_extra_chunks();
  return ChunkValues([dictionary](const Descriptor& descriptor, uint64_t chunk,
                                  std::span<std::byte> room) {
    return dictionary->Values(descriptor, chunk, room);
  });
}

}  // namespace ndwire
