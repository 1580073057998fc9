// How an array is cut into chunks.

#ifndef NDWIRE_SRC_FORMAT_CHUNK_GRID_H_
#define NDWIRE_SRC_FORMAT_CHUNK_GRID_H_

#include <cstddef>
#include <cstdint>
#include <utility>

#include "ndwire/layout.h"

namespace ndwire {

inline constexpr size_t kBandBytes = size_t{1} << 20;

struct Box {
  Dims origin;
  Dims shape;

  static Box Whole(const Dims& shape) { return {Dims(shape.size()), shape}; }

  int64_t elements() const;
  // The part that lies in `other` too, which must not be empty.
  Box Intersect(const Box& other) const;
  // Where the element at `index` lies, if the box is in memory with `strides`.
  int64_t Offset(const Dims& index, const Dims& strides) const;
  // Whether its elements lie alike under both strides.
  bool SameLayout(const Dims& strides, const Dims& other) const;
};

// Boxes of `chunk_shape`, smaller at the far edges, that cover an array. Both
// the chunks and the elements within each are in the array's storage order.
class ChunkGrid {
 public:
  ChunkGrid() = default;
  // `strides` are dense. Unless the array is empty, each extent of
  // `chunk_shape` is from 1 to the array's.
  ChunkGrid(const Dims& shape, const Dims& strides, const Dims& chunk_shape);

  // The default chunk shape: bands of whole rows, evenly sized, of at most
  // kBandBytes. A longer row is split.
  static Dims Bands(const Dims& shape, const Dims& strides, size_t item_size);

  // The number of chunks: 0 for an empty array.
  uint64_t size() const { return size_; }
  Box box(uint64_t chunk) const;
  int64_t elements(uint64_t chunk) const;
  // The strides of the elements of a chunk whose box has `shape`.
  Dims strides(const Dims& shape) const { return DenseStrides(shape, axes_); }
  // The elements along a chunk's fastest axis, and along its two fastest. Axes
  // of extent 1 do not count.
  std::pair<int64_t, int64_t> row_and_sheet(uint64_t chunk) const;

  // Whether each chunk is one run of the array's elements. If so, this is where
  // a chunk starts among them.
  bool banded() const;
  int64_t first_element(uint64_t chunk) const;

  // How many chunks hold a part of `box`, and the one at `index` among those.
  uint64_t CountTouched(const Box& box) const;
  uint64_t Touched(const Box& box, uint64_t index) const;

 private:
  // Calls `visit(axis, start, extent)` for each axis of a chunk, fastest first.
  template <typename Visit>
  void ForEachAxis(uint64_t chunk, Visit visit) const;
  // The first position on the grid that `box` touches, and how many.
  std::pair<uint64_t, uint64_t> TouchedAlong(const Box& box, size_t axis) const;

  Dims shape_;
  Dims chunk_shape_;
  Dims axes_;  // Slowest first.
  uint64_t size_ = 0;
};

}  // namespace ndwire

#endif  // NDWIRE_SRC_FORMAT_CHUNK_GRID_H_
