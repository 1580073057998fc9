#include "src/core/allocator.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <limits>
#include <memory>
#include <utility>

#include "absl/strings/str_format.h"
#include "src/core/status.h"

namespace ndwire {
namespace {

constexpr size_t kAlignment = 64;
// A buffer this small shares one allocation with its reference count.
constexpr size_t kLargestJoined = 4096;
constexpr size_t kHugePage = size_t{2} << 20;
// A smaller batch would leave too much of a huge page unused.
constexpr size_t kLeastArena = size_t{4} << 20;
constexpr size_t kArenaStep = size_t{64} << 20;
// Smaller pieces of an arena are not worth a system call when released.
constexpr size_t kLeastReturned = size_t{64} << 10;
constexpr size_t kLargest = std::numeric_limits<size_t>::max() / 4;

size_t RoundUp(size_t size, size_t unit) { return (size + unit - 1) & -unit; }

std::byte* AlignUp(void* pointer, size_t unit) {
  return static_cast<std::byte*>(pointer) +
         (-reinterpret_cast<uintptr_t>(pointer) & (unit - 1));
}

absl::Status OutOfMemory(size_t size) {
  return absl::ResourceExhaustedError(
      absl::StrFormat("out of memory: cannot allocate %d bytes", size));
}

// There must be room after `data + size` up to the end of its huge page.
void PreferHugePages([[maybe_unused]] std::byte* data,
                     [[maybe_unused]] size_t size) {
#ifdef MADV_HUGEPAGE
  const size_t whole = RoundUp(size, kHugePage);
  const bool wastes_little = whole - size <= size / 8;
  madvise(data, wastes_little ? whole : whole - kHugePage, MADV_HUGEPAGE);
#endif
}

// Gives the whole pages of a released piece back to the system.
void ReturnPages(std::byte* data, size_t size) {
  static const size_t page = sysconf(_SC_PAGESIZE);
  std::byte* const first = AlignUp(data, page);
  madvise(first, (data + size - first) & -page, MADV_DONTNEED);
}

// Mapped directly: ReturnPages would leave holes of small pages in malloc's
// heap.
absl::StatusOr<std::shared_ptr<std::byte>> MapArena(size_t size) {
  const size_t length = size + 2 * kHugePage;
  void* const block = mmap(nullptr, length, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (block == MAP_FAILED) return OutOfMemory(size);
  std::byte* const data = AlignUp(block, kHugePage);
  PreferHugePages(data, size);
  return std::shared_ptr<std::byte>(
      data, [block, length](std::byte*) { munmap(block, length); });
}

// A buffer within `arena`, which gives its own pages back.
Buffer PieceOf(const std::shared_ptr<std::byte>& arena, std::byte* start,
               size_t size) {
  if (size < kLeastReturned) return {{arena, start}, size};
  return {{start, [arena, size](std::byte* data) { ReturnPages(data, size); }},
          size};
}

absl::StatusOr<Buffer> AllocateAligned(size_t size, bool zeroed) {
  if (size > kLargest) return OutOfMemory(size);
  // Aligned here, because aligned_alloc is slower and never reuses a large
  // block.
  const bool huge = size >= 2 * kHugePage;
  const size_t unit = huge ? kHugePage : kAlignment;
  const size_t room = RoundUp(size, unit) + unit;
  void* const block = zeroed ? std::calloc(room, 1) : std::malloc(room);
  if (block == nullptr) return OutOfMemory(size);
  std::byte* const data = AlignUp(block, unit);
  if (huge) PreferHugePages(data, size);
  return Buffer({data, [block](std::byte*) { std::free(block); }}, size);
}

}  // namespace

absl::StatusOr<Buffer> Buffer::Allocate(size_t size) {
  if (size <= kLargestJoined) {
    const auto block =
        std::make_shared_for_overwrite<std::byte[]>(size + kAlignment);
    return Buffer({block, AlignUp(block.get(), kAlignment)}, size);
  }
  return AllocateAligned(size, /*zeroed=*/false);
}

absl::StatusOr<Buffer> Buffer::AllocateZeroed(size_t size) {
  return AllocateAligned(size, /*zeroed=*/true);
}

absl::StatusOr<std::vector<Buffer>> AllocateBatch(
    std::span<const size_t> sizes) {
  size_t total = 0;
  for (const size_t size : sizes) {
    if (size > kLargest || total > kLargest) return OutOfMemory(size + total);
    total += RoundUp(size, kAlignment);
  }
  std::vector<Buffer> buffers;
  buffers.reserve(sizes.size());
  if (total < kLeastArena || sizes.size() == 1) {
    for (const size_t size : sizes) {
      NDWIRE_ASSIGN_OR_RETURN(buffers.emplace_back(), Buffer::Allocate(size));
    }
    return buffers;
  }
  NDWIRE_ASSIGN_OR_RETURN(const std::shared_ptr<std::byte> arena,
                          MapArena(total));
  std::byte* next = arena.get();
  for (const size_t size : sizes) {
    buffers.push_back(PieceOf(arena, next, size));
    next += RoundUp(size, kAlignment);
  }
  return buffers;
}

absl::StatusOr<Buffer> GrowingBatch::Add(size_t size) {
  if (size > kLargest) return OutOfMemory(size);
  const size_t room = RoundUp(size, kAlignment);
  total_ += room;
  if (total_ < kLeastArena) return Buffer::Allocate(size);
  if (room > rest_.size()) {
    // Pages that are never used cost address space only.
    const size_t length = RoundUp(std::max(room, kArenaStep), kHugePage);
    NDWIRE_ASSIGN_OR_RETURN(arena_, MapArena(length));
    rest_ = {arena_.get(), length};
  }
  return PieceOf(arena_, std::exchange(rest_, rest_.subspan(room)).data(),
                 size);
}

absl::StatusOr<std::span<std::byte>> Scratch::Get(size_t size) {
  if (size > buffer_.size()) {
    buffer_ = {};
    // With room to spare, so that slowly growing sizes allocate rarely.
    NDWIRE_ASSIGN_OR_RETURN(buffer_, Buffer::Allocate(size + size / 4));
  }
  return buffer_.span().first(size);
}

}  // namespace ndwire
