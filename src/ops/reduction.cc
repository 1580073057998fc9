#include "src/ops/reduction.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <utility>

#include "absl/container/fixed_array.h"

namespace ndwire::ops {
namespace {

// The partial results that are worked on together.
constexpr int64_t kTileBytes = 64 << 10;
// A loop shorter than this is a poor one to run vectors along.
constexpr int64_t kShort = 16;
// Columns are added in turn for this many rows at most.
constexpr int64_t kDirectRows = 64;
// When there are few results, threads share parts of this size instead.
constexpr int64_t kPartBytes = 128 << 10;
constexpr int64_t kEnoughTasks = 64;

// Not initialized, and on the stack if small.
using Tiles = absl::FixedArray<std::byte, 2048>;

// `nest` as rows of one loop each, with no second loop to make blocks of.
LoopNest WithSingleRows(LoopNest nest) {
  if (nest[1].extent > 1) nest.insert(nest.begin() + 1, Loop());
  return nest;
}

// Runs along the longest loop if the first is short, whatever its stride.
void PreferLong(LoopNest& nest) {
  if (nest[0].extent >= kShort) return;
  std::swap(nest[0], *std::ranges::max_element(nest, {}, &Loop::extent));
}

}  // namespace

// Reduces one tile of results over some of the terms.
class Reduction::Worker {
 public:
  Worker(const Reduction& job, const simd::Reducer& reducer, const Grid& terms,
         size_t tile_bytes, bool direct)
      : job_(job),
        reducer_(reducer),
        terms_(terms),
        tile_bytes_(tile_bytes),
        direct_(direct),
        strides_(job.by_columns_
                     ? simd::PlaneStrides{job.reduced_[0].strides[0],
                                          job.kept_[0].strides[0]}
                     : simd::PlaneStrides{job.kept_[0].strides[0],
                                          job.reduced_[0].strides[0]}),
        reader_(job.input_, strides_, reducer.input) {}

  // `spare` has room for a tile at each level of the tree.
  void Reduce(const Block& tile, int64_t first, int64_t end, std::byte* out,
              std::byte* spare) {
    if (end - first == 1) return ReduceBlock(tile, terms_[first], out);
    const int64_t middle = first + (end - first) / 2;
    Reduce(tile, first, middle, out, spare);
    Reduce(tile, middle, end, spare, spare + tile_bytes_);
    reducer_.join(out, spare, out, tile.columns);
  }

 private:
  void ReduceBlock(const Block& tile, const Block& terms, std::byte* out) {
    Block block{
        {tile.offsets[0] + terms.offsets[0]}, tile.columns, terms.columns};
    if (job_.by_columns_) std::swap(block.rows, block.columns);
    const auto width = static_cast<ptrdiff_t>(DTypeSize(reducer_.input));
    const simd::Matrix matrix{
        direct_ ? job_.input_.At(block.offsets[0]) : reader_.Read(block, 0),
        (direct_ ? strides_.row : block.columns) * width,
        static_cast<size_t>(block.rows), static_cast<size_t>(block.columns)};
    (job_.by_columns_ ? reducer_.each_column : reducer_.each_row)(matrix, out);
  }

  const Reduction& job_;
  const simd::Reducer& reducer_;
  const Grid& terms_;
  size_t tile_bytes_;
  bool direct_;
  simd::PlaneStrides strides_;
  BlockReader reader_;
};

Reduction::Reduction(const View& input, LoopNest kept, LoopNest reduced)
    : input_(input) {
  for (LoopNest* nest : {&kept, &reduced}) {
    JoinLoops(*nest);
    PreferLong(*nest);
  }
  kept_ = WithSingleRows(std::move(kept));
  reduced_ = WithSingleRows(std::move(reduced));
  const Loop& results = kept_[0];
  const Loop& terms = reduced_[0];
  by_columns_ = std::min(results.extent, terms.extent) < kShort
                    ? results.extent > terms.extent
                    : std::abs(results.strides[0]) < std::abs(terms.strides[0]);
}

void Reduction::Run(const simd::Reducer& reducer, size_t partial_size,
                    int threads, Finish finish) const {
  const Loop& along = by_columns_ ? kept_[0] : reduced_[0];
  const bool direct = along.strides[0] == 1 && input_.dtype == reducer.input;
  const int shift = std::countr_zero(
      std::max(DTypeSize(input_.dtype), DTypeSize(reducer.input)));
  // The elements of a block, and of its rows and columns.
  const int64_t capacity = direct ? simd::kMostColumns : kBlockBytes >> shift;
  int64_t columns = std::min(along.extent, capacity);
  const int64_t most_results = kTileBytes >> std::bit_width(partial_size - 1);
  if (by_columns_)
    columns = std::min(columns, direct ? most_results : capacity / 8);
  if (!by_columns_ && std::abs(kept_[0].strides[0]) == 1) {
    columns = std::min(columns, capacity / std::min(kept_[0].extent, kShort));
  }
  const int64_t rows = by_columns_ && direct
                           ? kDirectRows
                           : std::min(capacity / columns,
                                      by_columns_ ? kDirectRows : most_results);
  const int64_t tile_size =
      std::min(by_columns_ ? columns : rows, kept_[0].extent);
  const Grid tiles(kept_, {1, tile_size});
  const Grid terms(reduced_, {1, by_columns_ ? rows : columns});

  const int64_t bytes = CountSteps(kept_) * CountSteps(reduced_) *
                        static_cast<int64_t>(DTypeSize(input_.dtype));
  const int64_t tile_count = tiles.size();
  const int64_t term_count = terms.size();
  const int64_t tile_bytes = (tile_size * partial_size + 63) / 64 * 64;
  const int64_t part_bytes = std::max(kPartBytes, kDirectRows * tile_bytes);
  const auto parts =
      static_cast<int64_t>(std::bit_floor<uint64_t>(std::clamp<int64_t>(
          std::min(bytes / part_bytes, kEnoughTasks) / tile_count, 1,
          term_count)));
  Tiles saved(parts > 1 ? tile_count * parts * tile_bytes : 0);

  Share(tile_count * parts, bytes, threads, [&](int64_t first, int64_t end) {
    Worker worker(*this, reducer, terms, tile_bytes, direct);
    Tiles levels((1 + std::bit_width<uint64_t>(term_count - 1)) * tile_bytes);
    std::byte* const partials = levels.data();
    std::byte* const spare = partials + tile_bytes;
    const auto start = [&](int64_t part) {
      return term_count / parts * part + std::min(part, term_count % parts);
    };
    for (int64_t task = first; task < end; ++task) {
      if (parts == 1) {
        const Block tile = tiles[task];
        worker.Reduce(tile, 0, term_count, partials, spare);
        finish(partials, tile.columns, tile.offsets);
      } else {
        const int64_t part = task % parts;
        worker.Reduce(tiles[task / parts], start(part), start(part + 1),
                      partials, spare);
        std::copy_n(partials, tile_bytes, &saved[task * tile_bytes]);
      }
    }
  });

  for (int64_t index = 0; parts > 1 && index < tile_count; ++index) {
    const Block tile = tiles[index];
    std::byte* const partials = &saved[index * parts * tile_bytes];
    for (int64_t gap = 1; gap < parts; gap *= 2) {
      for (int64_t part = 0; part < parts; part += 2 * gap) {
        std::byte* const left = partials + part * tile_bytes;
        reducer.join(left, left + gap * tile_bytes, left, tile.columns);
      }
    }
    finish(partials, tile.columns, tile.offsets);
  }
}

}  // namespace ndwire::ops
