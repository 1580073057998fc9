#include "src/format/chunk_grid.h"

#include <algorithm>

namespace ndwire {
namespace {

// Of a positive `a`, without overflow.
int64_t DivideUp(int64_t a, int64_t b) { return a <= b ? 1 : (a - 1) / b + 1; }

}  // namespace

int64_t Box::elements() const {
  int64_t count = 1;
  for (const int64_t extent : shape) count *= extent;
  return count;
}

Box Box::Intersect(const Box& other) const {
  Box part = *this;
  for (size_t i = 0; i < shape.size(); ++i) {
    part.origin[i] = std::max(origin[i], other.origin[i]);
    part.shape[i] =
        std::min(origin[i] + shape[i], other.origin[i] + other.shape[i]) -
        part.origin[i];
  }
  return part;
}

int64_t Box::Offset(const Dims& index, const Dims& strides) const {
  int64_t offset = 0;
  for (size_t i = 0; i < shape.size(); ++i) {
    offset += (index[i] - origin[i]) * strides[i];
  }
  return offset;
}

bool Box::SameLayout(const Dims& strides, const Dims& other) const {
  for (size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] > 1 && strides[i] != other[i]) return false;
  }
  return true;
}

ChunkGrid::ChunkGrid(const Dims& shape, const Dims& strides,
                     const Dims& chunk_shape)
    : shape_(shape),
      chunk_shape_(chunk_shape),
      axes_(StorageAxes(shape, strides)),
      size_(1) {
  for (size_t i = 0; i < shape.size(); ++i) {
    size_ *= shape[i] == 0 ? 0 : DivideUp(shape[i], chunk_shape[i]);
  }
}

Dims ChunkGrid::Bands(const Dims& shape, const Dims& strides,
                      size_t item_size) {
  Dims band = shape;
  auto room = static_cast<int64_t>(kBandBytes / item_size);
  if (Box{{}, shape}.elements() <= room) return band;
  const Dims axes = StorageAxes(shape, strides);
  for (size_t i = axes.size(); i-- > 0;) {
    int64_t& extent = band[axes[i]];
    if (extent <= room) {
      room /= extent;
    } else {
      extent = DivideUp(extent, DivideUp(extent, room));
      room = 1;
    }
  }
  return band;
}

template <typename Visit>
void ChunkGrid::ForEachAxis(uint64_t chunk, Visit visit) const {
  for (size_t i = axes_.size(); i-- > 0;) {
    const int64_t axis = axes_[i];
    int64_t start = 0;
    if (chunk > 0) {
      const uint64_t count = DivideUp(shape_[axis], chunk_shape_[axis]);
      start = static_cast<int64_t>(chunk % count) * chunk_shape_[axis];
      chunk /= count;
    }
    visit(axis, start, std::min(chunk_shape_[axis], shape_[axis] - start));
  }
}

Box ChunkGrid::box(uint64_t chunk) const {
  Box box = Box::Whole(shape_);
  ForEachAxis(chunk, [&](int64_t axis, int64_t start, int64_t extent) {
    box.origin[axis] = start;
    box.shape[axis] = extent;
  });
  return box;
}

int64_t ChunkGrid::elements(uint64_t chunk) const {
  int64_t count = 1;
  ForEachAxis(chunk,
              [&](int64_t, int64_t, int64_t extent) { count *= extent; });
  return count;
}

std::pair<int64_t, int64_t> ChunkGrid::row_and_sheet(uint64_t chunk) const {
  int64_t row = 1;
  int64_t rows = 1;
  ForEachAxis(chunk, [&](int64_t, int64_t, int64_t extent) {
    if (rows == 1) (row == 1 ? row : rows) = extent;
  });
  return {row, row * rows};
}

bool ChunkGrid::banded() const {
  bool cut = false;
  for (size_t i = axes_.size(); i-- > 0;) {
    if (cut && chunk_shape_[axes_[i]] > 1) return false;
    cut |= chunk_shape_[axes_[i]] < shape_[axes_[i]];
  }
  return true;
}

int64_t ChunkGrid::first_element(uint64_t chunk) const {
  int64_t first = 0;
  int64_t stride = 1;
  ForEachAxis(chunk, [&](int64_t axis, int64_t start, int64_t) {
    first += start * stride;
    stride *= shape_[axis];
  });
  return first;
}

std::pair<uint64_t, uint64_t> ChunkGrid::TouchedAlong(const Box& box,
                                                      size_t axis) const {
  const int64_t first = box.origin[axis] / chunk_shape_[axis];
  const int64_t end =
      DivideUp(box.origin[axis] + box.shape[axis], chunk_shape_[axis]);
  return {first, end - first};
}

uint64_t ChunkGrid::CountTouched(const Box& box) const {
  if (box.elements() == 0) return 0;
  if (size_ == 1) return 1;
  uint64_t count = 1;
  for (size_t axis = 0; axis < shape_.size(); ++axis) {
    count *= TouchedAlong(box, axis).second;
  }
  return count;
}

uint64_t ChunkGrid::Touched(const Box& box, uint64_t index) const {
  if (size_ == 1) return 0;
  uint64_t chunk = 0;
  uint64_t stride = 1;
  for (size_t i = axes_.size(); i-- > 0;) {
    const int64_t axis = axes_[i];
    const auto [first, count] = TouchedAlong(box, axis);
    chunk += (first + index % count) * stride;
    index /= count;
    stride *= DivideUp(shape_[axis], chunk_shape_[axis]);
  }
  return chunk;
}

}  // namespace ndwire
