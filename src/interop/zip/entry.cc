#include "src/interop/zip/entry.h"

#include <libdeflate.h>
#include <zlib.h>

#include <algorithm>
#include <iterator>

#include "absl/strings/str_format.h"
#include "src/core/status.h"
#include "src/format/chunk_grid.h"
#include "src/io/pipeline.h"
#include "src/simd/crc32.h"

namespace ndwire::zip {
namespace {

// Scattered reads are not remembered beyond this; Check reads them again.
constexpr size_t kMaxParts = 4096;

// Many times as fast as zlib's.
uint32_t Crc32(std::span<const std::byte> bytes) {
  simd::FoldedBytes folded;
  const size_t done = simd::FoldForCrc32(bytes, folded);
  const uint32_t crc =
      done == 0 ? 0 : libdeflate_crc32(0, folded.data(), folded.size());
  return libdeflate_crc32(crc, bytes.data() + done, bytes.size() - done);
}

}  // namespace

absl::Status Entry::Fetch(uint64_t offset, std::span<std::byte> out) const {
  if (const absl::Status status = bytes_->Read(offset_ + offset, out);
      !status.ok()) {
    return Annotate(status, "zip entry " + Quoted(path_));
  }
  const uint64_t end = offset + out.size();
  std::unique_lock lock(mutex_);
  for (Range gap = FirstGap(offset, end); gap.first < gap.second;
       gap = FirstGap(gap.second, end)) {
    lock.unlock();
    const uint32_t crc =
        Crc32(out.subspan(gap.first - offset, gap.second - gap.first));
    lock.lock();
    if (FirstGap(gap.first, gap.second) == gap) AddPart(gap, crc);
  }
  return Verdict();
}

absl::Status Entry::Check() const {
  LoanedScratch scratch;
  while (true) {
    std::unique_lock lock(mutex_);
    const auto [start, end] = FirstGap(0, size());
    if (start == end) return Verdict();
    lock.unlock();
    NDWIRE_RETURN_IF_ERROR(
        View(start, std::min<uint64_t>(end - start, kBandBytes), *scratch)
            .status());
  }
}

absl::StatusOr<Buffer> Entry::Map(uint64_t offset, uint64_t size,
                                  bool writable) const {
  NDWIRE_RETURN_IF_ERROR(CheckRange(offset, size));
  NDWIRE_ASSIGN_OR_RETURN(Buffer mapped,
                          bytes_->Map(offset_ + offset, size, writable));
  NDWIRE_RETURN_IF_ERROR(Check());
  return mapped;
}

Entry::Range Entry::FirstGap(uint64_t start, uint64_t end) const {
  const auto next = parts_.upper_bound(start);
  if (next != parts_.begin()) {
    start = std::clamp(std::prev(next)->second.end, start, end);
  }
  return {start, next == parts_.end() ? end : std::min(end, next->first)};
}

void Entry::AddPart(Range range, uint32_t crc) const {
  const auto join = [](Part& left, const Part& right) {
    const auto length = static_cast<z_off_t>(right.end - left.end);
    left = {right.end,
            static_cast<uint32_t>(crc32_combine(left.crc, right.crc, length))};
  };
  Part part = {range.second, crc};
  auto next = parts_.upper_bound(range.first);
  if (next != parts_.end() && next->first == part.end) {
    join(part, next->second);
    next = parts_.erase(next);
  }
  if (next != parts_.begin() && std::prev(next)->second.end == range.first) {
    join(std::prev(next)->second, part);
  } else if (parts_.size() < kMaxParts || range.first == 0) {
    parts_.emplace_hint(next, range.first, part);
  }
}

absl::Status Entry::Verdict() const {
  const auto whole = parts_.find(0);
  // torch can be told to write 0 for every CRC.
  if (crc_ == 0 || whole == parts_.end() || whole->second.end < size() ||
      whole->second.crc == crc_) {
    return absl::OkStatus();
  }
  return absl::DataLossError(
      absl::StrFormat("zip entry %s has the CRC %08x, but must have %08x",
                      Quoted(path_), whole->second.crc, crc_));
}

}  // namespace ndwire::zip
