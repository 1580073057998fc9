// Moving elements without looking at them. No pointer needs to be aligned.

#ifndef NDWIRE_SRC_SIMD_COPY_H_
#define NDWIRE_SRC_SIMD_COPY_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

#include "src/simd/stores.h"

namespace ndwire::simd {

// memcpy, with a choice of stores.
void CopyBytes(const std::byte* from, std::byte* to, size_t size,
               Stores stores);

// Copies every element of `shape`, each of `width` bytes. Strides count
// elements and may be negative, or zero in `from`. The two must not overlap.
void CopyStrided(std::span<const int64_t> shape, size_t width,
                 const std::byte* from, std::span<const int64_t> from_strides,
                 std::byte* to, std::span<const int64_t> to_strides);

// The strides of a matrix, in elements.
struct PlaneStrides {
  int64_t row;
  int64_t column;
};

// CopyStrided for two axes, without the cost of planning.
void CopyPlane(int64_t rows, int64_t columns, size_t width,
               const std::byte* from, PlaneStrides from_strides, std::byte* to,
               PlaneStrides to_strides);

// Reverses the bytes of each of `count` values of `width` bytes (1, 2, 4, 8 or
// 16). `to` may equal `from`.
void SwapBytes(const std::byte* from, std::byte* to, size_t count,
               size_t width);

// CopyBytes with streaming stores, for one of many pieces. Other threads may
// not see the bytes until this one has called FinishStreaming.
void StreamBytes(const std::byte* from, std::byte* to, size_t size);
void FinishStreaming();

// Streams `count` elements of `width` bytes to `to`, as `make(begin, size,
// block)` puts them in a buffer. The blocks are so small that the processor
// reads for one while it writes another.
template <typename Make>
void Stream(std::byte* to, size_t count, size_t width, Make make) {
  constexpr size_t kBlockBytes = 1024;
  alignas(64) std::byte block[kBlockBytes];
  // The first block ends at a cache line, so that the others fill theirs.
  size_t size = (kBlockBytes - reinterpret_cast<uintptr_t>(to) % 64) / width;
  const size_t full_size = kBlockBytes / width;
  for (size_t begin = 0; begin < count; begin += size, size = full_size) {
    size = std::min(size, count - begin);
    make(begin, size, block);
    StreamBytes(block, to + begin * width, size * width);
  }
}

}  // namespace ndwire::simd

#endif  // NDWIRE_SRC_SIMD_COPY_H_
