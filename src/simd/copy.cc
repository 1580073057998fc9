#include "src/simd/copy.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "src/simd/elements.h"
#include "src/simd/loop_nest.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "src/simd/copy.cc"
#include "hwy/cache_control.h"
#include "hwy/foreach_target.h"  // Must precede highway.h.
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace ndwire::simd::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;
namespace {

// With a constant stride the compiler makes this loads and shuffles.
template <typename T, int64_t kStride>
void Gather(const std::byte* from, std::byte* to, int64_t count) {
  NDWIRE_VECTORIZE
  for (int64_t i = 0; i < count; ++i) {
    StoreAt(LoadAt<T>(from, i * kStride), to, i);
  }
}

template <typename T>
void Fill(T value, std::byte* to, int64_t count) {
  for (int64_t i = 0; i < count; ++i) StoreAt(value, to, i);
}

// `kRows` contiguous rows become the columns of a contiguous matrix.
template <typename T, int64_t kRows>
void Interleave(const std::byte* from, int64_t stride, std::byte* to,
                int64_t count) {
  NDWIRE_VECTORIZE
  for (int64_t i = 0; i < count; ++i) {
    for (int64_t row = 0; row < kRows; ++row) {
      StoreAt(LoadAt<T>(from, row * stride + i), to, i * kRows + row);
    }
  }
}

template <typename T>
HWY_NOINLINE void CopyLine(const std::byte* from, int64_t from_stride,
                           std::byte* to, int64_t to_stride, int64_t count) {
  if (to_stride == 1) {
    if (from_stride == 1) {
      std::memcpy(to, from, static_cast<size_t>(count) * sizeof(T));
      return;
    }
    if (from_stride == 0) return Fill(LoadAt<T>(from), to, count);
    if constexpr (sizeof(T) <= 8) {
      if (from_stride == -1) return Gather<T, -1>(from, to, count);
      if (from_stride == 2) return Gather<T, 2>(from, to, count);
      if (from_stride == 3) return Gather<T, 3>(from, to, count);
      if (from_stride == 4) return Gather<T, 4>(from, to, count);
    }
  }
#pragma GCC unroll 4
  for (int64_t i = 0; i < count; ++i) {
    StoreAt(LoadAt<T>(from, i * from_stride), to, i * to_stride);
  }
}

// Rows of `kBytes` or more, such as those of a narrow tile. They lie too far
// apart for the processor to fetch ahead, and are too short for a call each.
template <int64_t kBytes>
HWY_NOINLINE void CopyShortRows(int64_t rows, int64_t size,
                                const std::byte* from, int64_t from_step,
                                std::byte* to, int64_t to_step) {
  constexpr int64_t kRowsAhead = 16;
  for (int64_t row = 0; row < rows; ++row) {
    const std::byte* const in = from + row * from_step;
    std::byte* const out = to + row * to_step;
    const std::byte* const next =
        to + std::min(row + kRowsAhead, rows - 1) * to_step;
    for (int64_t i = 0; i < size; i += kBytes) {
      // The last piece overlaps the one before it.
      const int64_t at = std::min(i, size - kBytes);
      __builtin_prefetch(next + at, 1);
      std::memcpy(out + at, in + at, kBytes);
    }
    __builtin_prefetch(next + size - 1, 1);
  }
}

template <typename T>
void CopyLines(int64_t rows, int64_t columns, const std::byte* from,
               PlaneStrides in, std::byte* to, PlaneStrides out) {
  constexpr int64_t kSize = sizeof(T);
  if constexpr (kSize <= 8) {
    if (in.row == 1 && out.column == 1 && out.row == columns) {
      if (columns == 2) return Interleave<T, 2>(from, in.column, to, rows);
      if (columns == 3) return Interleave<T, 3>(from, in.column, to, rows);
      if (columns == 4) return Interleave<T, 4>(from, in.column, to, rows);
    }
  }
  if (const int64_t size = columns * kSize;
      in.column == 1 && out.column == 1 && size >= 16 && size <= 512) {
    const auto copy = size >= 64 ? CopyShortRows<64> : CopyShortRows<16>;
    return copy(rows, size, from, in.row * kSize, to, out.row * kSize);
  }
  if (columns >= 8 || rows <= columns) {
    for (int64_t row = 0; row < rows; ++row) {
      CopyLine<T>(from + row * in.row * kSize, in.column,
                  to + row * out.row * kSize, out.column, columns);
    }
    return;
  }
  // Short rows: go down the columns, in bands that stay in the cache.
  constexpr int64_t kBand = 256;
  for (int64_t row = 0; row < rows; row += kBand) {
    for (int64_t column = 0; column < columns; ++column) {
      CopyLine<T>(from + (row * in.row + column * in.column) * kSize, in.row,
                  to + (row * out.row + column * out.column) * kSize, out.row,
                  std::min(kBand, rows - row));
    }
  }
}

#if HWY_TARGET != HWY_SCALAR
// A vector whose 16-byte blocks lie `stride` elements apart.
template <typename D>
HWY_INLINE hn::Vec<D> LoadBlocks(D d, const hn::TFromD<D>* from,
                                 int64_t stride) {
  constexpr int64_t kBlocks = hn::MaxLanes(D()) * sizeof(*from) / 16;
  if constexpr (kBlocks == 1) {
    return hn::LoadU(d, from);
  } else {
    const hn::Half<D> half;
    return hn::Combine(d, LoadBlocks(half, from + kBlocks / 2 * stride, stride),
                       LoadBlocks(half, from, stride));
  }
}

// Transposes 16 bytes from each of Lanes(d) rows into rows of one vector.
template <typename D, typename T = hn::TFromD<D>>
HWY_INLINE void TransposeStrip(D d, const T* from, int64_t from_stride, T* to,
                               int64_t to_stride) {
  constexpr int64_t kSide = 16 / sizeof(T);
  hn::Vec<D> rows[kSide];
#pragma GCC unroll 16
  for (int64_t i = 0; i < kSide; ++i) {
    rows[i] = LoadBlocks(d, from + i * from_stride, kSide * from_stride);
  }
#pragma GCC unroll 4
  for (int64_t round = 1; round < kSide; round *= 2) {
    hn::Vec<D> mixed[kSide];
#pragma GCC unroll 8
    for (int64_t i = 0; i < kSide / 2; ++i) {
      mixed[2 * i] = hn::InterleaveLower(d, rows[i], rows[i + kSide / 2]);
      mixed[2 * i + 1] = hn::InterleaveUpper(d, rows[i], rows[i + kSide / 2]);
    }
#pragma GCC unroll 16
    for (int64_t i = 0; i < kSide; ++i) rows[i] = mixed[i];
  }
#pragma GCC unroll 16
  for (int64_t i = 0; i < kSide; ++i)
    hn::StoreU(rows[i], d, to + i * to_stride);
}

// False if the tile is smaller than a strip. The last strips overlap the ones
// before them, so no edge is left.
template <typename T, size_t kBytes>
bool TransposeTile(int64_t rows, int64_t columns, const std::byte* from,
                   int64_t from_stride, std::byte* to, int64_t to_stride) {
  const hn::CappedTag<T, kBytes / sizeof(T)> d;
  constexpr int64_t kSide = 16 / sizeof(T);
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  if (rows < kSide || columns < lanes) return false;
  // A band is one cache line of the source.
  for (int64_t band = 0; band < rows; band += 4 * kSide) {
    for (int64_t j = 0; j < columns; j += lanes) {
      const int64_t column = std::min(j, columns - lanes);
      for (int64_t i = band; i < std::min(rows, band + 4 * kSide); i += kSide) {
        const int64_t row = std::min(i, rows - kSide);
        TransposeStrip(
            d, reinterpret_cast<const T*>(from) + column * from_stride + row,
            from_stride, reinterpret_cast<T*>(to) + row * to_stride + column,
            to_stride);
      }
    }
  }
  return true;
}
#endif

template <typename T>
void CopyTile(int64_t rows, int64_t columns, const std::byte* from,
              PlaneStrides in, std::byte* to, PlaneStrides out) {
#if HWY_TARGET != HWY_SCALAR
  if constexpr (sizeof(T) <= 8) {
    if (in.row == 1 && out.column == 1 &&
        (TransposeTile<T, 64>(rows, columns, from, in.column, to, out.row) ||
         TransposeTile<T, 16>(rows, columns, from, in.column, to, out.row))) {
      return;
    }
  }
#endif
  CopyLines<T>(rows, columns, from, in, to, out);
}

template <typename T>
void CopyPlaneOf(int64_t rows, int64_t columns, const std::byte* from,
                 PlaneStrides in, std::byte* to, PlaneStrides out) {
  if (rows == 1 || std::abs(in.row) != 1 || std::abs(in.column) <= 1) {
    return CopyLines<T>(rows, columns, from, in, to, out);
  }
  // A transposition, in tiles that use whole cache lines on both sides. A thin
  // matrix gets long tiles.
  constexpr int64_t kSize = sizeof(T);
  constexpr int64_t kSide = 64;
  const int64_t height = columns <= 4 ? 16 * kSide : kSide;
  const int64_t width = rows <= 4 ? 16 * kSide : kSide;
  for (int64_t row = 0; row < rows; row += height) {
    for (int64_t column = 0; column < columns; column += width) {
      CopyTile<T>(std::min(height, rows - row),
                  std::min(width, columns - column),
                  from + (row * in.row + column * in.column) * kSize, in,
                  to + (row * out.row + column * out.column) * kSize, out);
    }
  }
}

template <size_t kWidth>
void SwapValues(const std::byte* from, std::byte* to, size_t count) {
  const size_t size = count * kWidth;
  size_t done = 0;
#if HWY_TARGET != HWY_SCALAR
  const hn::ScalableTag<uint8_t> d;
  const auto order =
      hn::Xor(hn::And(hn::Iota(d, 0), hn::Set(d, 15)), hn::Set(d, kWidth - 1));
  for (; done + hn::Lanes(d) <= size; done += hn::Lanes(d)) {
    const auto bytes =
        hn::LoadU(d, reinterpret_cast<const uint8_t*>(from) + done);
    hn::StoreU(hn::TableLookupBytes(bytes, order), d,
               reinterpret_cast<uint8_t*>(to) + done);
  }
#endif
  for (; done < size; done += kWidth) {
    auto value = LoadAt<std::array<std::byte, kWidth>>(from + done);
    std::ranges::reverse(value);
    StoreAt(value, to + done);
  }
}

// `to` and `size` are multiples of `kBytes`.
template <size_t kBytes>
HWY_INLINE void StreamVectors(const std::byte* from, std::byte* to,
                              size_t size) {
  const hn::CappedTag<uint32_t, kBytes / 4> d;
  for (size_t i = 0; i < size; i += 4 * hn::Lanes(d)) {
    hn::Stream(hn::LoadU(d, reinterpret_cast<const uint32_t*>(from + i)), d,
               reinterpret_cast<uint32_t*>(to + i));
  }
}

}  // namespace

void StreamLines(const std::byte* from, std::byte* to, size_t size) {
  const size_t head = std::min(size, -reinterpret_cast<uintptr_t>(to) % 64);
  const size_t end = size - (size - head) % 64;
  // A cached store to part of a line waits for the rest to be read. Streamed
  // parts of one line, from pieces that follow each other, are joined instead.
  const bool in_parts = (reinterpret_cast<uintptr_t>(to) | size) % 16 == 0;
  if (in_parts) {
    StreamVectors<16>(from, to, head);
  } else if (head > 0) {
    std::memcpy(to, from, head);
  }
  StreamVectors<64>(from + head, to + head, end - head);
  if (in_parts) {
    StreamVectors<16>(from + end, to + end, size - end);
  } else if (end < size) {
    std::memcpy(to + end, from + end, size - end);
  }
}

void CopyAnyPlane(int64_t rows, int64_t columns, size_t width,
                  const std::byte* from, PlaneStrides in, std::byte* to,
                  PlaneStrides out) {
  // clang-format off
  switch (width) {
    case 1: return CopyPlaneOf<uint8_t>(rows, columns, from, in, to, out);
    case 2: return CopyPlaneOf<uint16_t>(rows, columns, from, in, to, out);
    case 4: return CopyPlaneOf<uint32_t>(rows, columns, from, in, to, out);
    case 8: return CopyPlaneOf<uint64_t>(rows, columns, from, in, to, out);
    case 16: return CopyPlaneOf<std::array<std::byte, 16>>(rows, columns, from, in, to, out);
    default: break;
  }
  // clang-format on
  const auto size = static_cast<int64_t>(width);
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < columns; ++column) {
      std::memcpy(to + (row * out.row + column * out.column) * size,
                  from + (row * in.row + column * in.column) * size, width);
    }
  }
}

void SwapAny(const std::byte* from, std::byte* to, size_t count, size_t width) {
  if (width == 2) return SwapValues<2>(from, to, count);
  if (width == 4) return SwapValues<4>(from, to, count);
  if (width == 8) return SwapValues<8>(from, to, count);
  if (width == 16) return SwapValues<16>(from, to, count);
  if (to != from) CopyBytes(from, to, count, Stores::kCached);
}

}  // namespace ndwire::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ndwire::simd {

HWY_EXPORT(StreamLines);
HWY_EXPORT(CopyAnyPlane);
HWY_EXPORT(SwapAny);

void StreamBytes(const std::byte* from, std::byte* to, size_t size) {
  HWY_DYNAMIC_DISPATCH(StreamLines)(from, to, size);
}

void FinishStreaming() { hwy::FlushStream(); }

void CopyBytes(const std::byte* from, std::byte* to, size_t size,
               Stores stores) {
  if (size == 0) return;
  if (stores == Stores::kCached) {
    std::memcpy(to, from, size);
    return;
  }
  StreamBytes(from, to, size);
  FinishStreaming();
}

void CopyPlane(int64_t rows, int64_t columns, size_t width,
               const std::byte* from, PlaneStrides from_strides, std::byte* to,
               PlaneStrides to_strides) {
  HWY_DYNAMIC_DISPATCH(CopyAnyPlane)
  (rows, columns, width, from, from_strides, to, to_strides);
}

void CopyStrided(std::span<const int64_t> shape, size_t width,
                 const std::byte* from, std::span<const int64_t> from_strides,
                 std::byte* to, std::span<const int64_t> to_strides) {
  LoopNest nest;
  for (size_t i = shape.size(); i-- > 0;) {
    if (shape[i] == 0) return;
    AddLoop(nest, {shape[i], {to_strides[i], from_strides[i]}});
  }
  JoinLoops(nest);
  ChoosePlane(nest, 1);
  const std::span<const Loop> outer = std::span(nest).subspan(2);
  const auto size = static_cast<int64_t>(width);
  for (int64_t step = 0, steps = CountSteps(outer); step < steps; ++step) {
    const Offsets offsets = OffsetsAt(outer, step);
    CopyPlane(nest[1].extent, nest[0].extent, width, from + offsets[1] * size,
              {nest[1].strides[1], nest[0].strides[1]}, to + offsets[0] * size,
              {nest[1].strides[0], nest[0].strides[0]});
  }
}

void SwapBytes(const std::byte* from, std::byte* to, size_t count,
               size_t width) {
  HWY_DYNAMIC_DISPATCH(SwapAny)(from, to, count, width);
}

}  // namespace ndwire::simd
#endif
