#include "src/format/chunk_grid.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <set>
#include <vector>

namespace ndwire {
namespace {

Dims CBands(const Dims& shape, size_t item_size) {
  return ChunkGrid::Bands(shape, DenseStrides(shape), item_size);
}

TEST(ChunkGridTest, BandsAreEvenAndHoldWholeRows) {
  EXPECT_EQ(CBands({512, 512}, 4), Dims({512, 512}));
  EXPECT_EQ(CBands({513, 512}, 4), Dims({257, 512}));
  EXPECT_EQ(CBands({9, 3, 100000}, 4), Dims({1, 2, 100000}));
  EXPECT_EQ(CBands({2, (1 << 20) + 2}, 1), Dims({1, (1 << 19) + 1}));
  EXPECT_EQ(CBands({3, 0, 1 << 30}, 8), Dims({3, 0, 1 << 30}));
  EXPECT_EQ(CBands({}, 8), Dims());
  EXPECT_EQ(ChunkGrid::Bands({512, 513}, {1, 512}, 4), Dims({512, 257}));
}

TEST(ChunkGridTest, RowAndSheetFollowTheStorageOrder) {
  const Dims shape = {5, 1, 4, 3};
  const ChunkGrid grid(shape, DenseStrides(shape, Order::kFortran),
                       {3, 1, 4, 3});
  EXPECT_EQ(grid.row_and_sheet(0), (std::pair<int64_t, int64_t>(3, 12)));
  EXPECT_EQ(grid.row_and_sheet(1), (std::pair<int64_t, int64_t>(2, 8)));
}

// The storage positions of a box's elements, in rising order.
std::vector<int64_t> Positions(const Box& box, const Dims& strides) {
  std::vector<int64_t> positions;
  for (int64_t i = 0; i < box.elements(); ++i) {
    int64_t position = 0;
    int64_t rest = i;
    for (size_t axis = 0; axis < strides.size(); ++axis) {
      position += (box.origin[axis] + rest % box.shape[axis]) * strides[axis];
      rest /= box.shape[axis];
    }
    positions.push_back(position);
  }
  std::ranges::sort(positions);
  return positions;
}

TEST(ChunkGridTest, AgreesWithLookingAtEveryElement) {
  std::mt19937 random(1);
  const auto below = [&](int64_t n) -> int64_t { return random() % n; };
  for (int round = 0; round < 500; ++round) {
    Dims shape;
    Dims chunk_shape;
    Box wanted;
    for (int64_t rank = below(5); rank > 0; --rank) {
      shape.push_back(1 + below(6));
      chunk_shape.push_back(1 + below(shape.back()));
      wanted.origin.push_back(below(shape.back()));
      wanted.shape.push_back(below(shape.back() - wanted.origin.back() + 1));
    }
    Dims axes(shape.size());
    std::iota(axes.begin(), axes.end(), 0);
    std::ranges::shuffle(axes, random);
    const Dims strides = DenseStrides(shape, axes);
    SCOPED_TRACE(DimsToString(shape) + DimsToString(strides) +
                 DimsToString(chunk_shape));

    const ChunkGrid grid(shape, strides, chunk_shape);
    std::vector<uint64_t> chunk_of(Box::Whole(shape).elements(), grid.size());
    bool all_runs = true;
    int64_t last_first = -1;
    for (uint64_t chunk = 0; chunk < grid.size(); ++chunk) {
      const std::vector<int64_t> positions =
          Positions(grid.box(chunk), strides);
      ASSERT_EQ(grid.elements(chunk), std::ssize(positions));
      ASSERT_EQ(grid.first_element(chunk), positions[0]);
      ASSERT_GT(positions[0], std::exchange(last_first, positions[0]));
      all_runs &= positions.back() - positions[0] + 1 == std::ssize(positions);
      for (const int64_t position : positions) {
        ASSERT_EQ(std::exchange(chunk_of[position], chunk), grid.size());
      }
    }
    EXPECT_EQ(std::ranges::count(chunk_of, grid.size()), 0);
    EXPECT_EQ(grid.banded(), all_runs);

    std::set<uint64_t> touched;
    for (const int64_t position : Positions(wanted, strides)) {
      touched.insert(chunk_of[position]);
    }
    ASSERT_EQ(grid.CountTouched(wanted), touched.size());
    uint64_t index = 0;
    for (const uint64_t chunk : touched) {
      EXPECT_EQ(grid.Touched(wanted, index++), chunk);
    }
  }
}

}  // namespace
}  // namespace ndwire
