// What the encoder and decoder of a uniform grid share: the order of its codes,
// and the way from coarse values to all of them.

#ifndef NDWIRE_SRC_CODEC_GRID_PASSES_H_
#define NDWIRE_SRC_CODEC_GRID_PASSES_H_

#include <algorithm>
#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "ndwire/dtype.h"
#include "src/core/allocator.h"
#include "src/core/status.h"
#include "src/scalar/grid.h"
#include "src/simd/grid.h"

namespace ndwire {

inline constexpr size_t kMaxGridPasses = 32;

// The finest first. Each works on the even values of the one before.
using GridPasses = std::vector<GridPass>;

// The codes lie coarsest first. Those of a pass start at this position, and end
// where those of the pass before it start.
constexpr size_t EvenCount(const GridPass& pass) {
  return pass.outer * pass.evens() * pass.inner;
}
constexpr size_t OddCount(const GridPass& pass) {
  return pass.outer * pass.odds() * pass.inner;
}
// The values that no pass predicts.
inline size_t BaseCount(const GridPasses& passes, size_t count) {
  return passes.empty() ? count : EvenCount(passes.back());
}

// Calls `visit(begin, end)` for the codes of each inner chunk. Passes differ in
// their codes, but a small one cannot pay for a table of its own.
template <typename Visit>
absl::Status ForEachCodeChunk(const GridPasses& passes, size_t count,
                              Visit visit) {
  constexpr size_t kLeastAlone = 16384;
  size_t begin = 0;
  for (size_t p = passes.size(); p-- > 0;) {
    if (OddCount(passes[p]) < kLeastAlone) continue;
    NDWIRE_RETURN_IF_ERROR(visit(begin, EvenCount(passes[p])));
    begin = EvenCount(passes[p]);
  }
  return visit(begin, count);
}

// The type that codes of `width` bytes are stored as.
constexpr DType CodeType(size_t width) {
  if (width <= 2) return width == 1 ? DType::kUint8 : DType::kUint16;
  return width == 4 ? DType::kUint32 : DType::kUint64;
}

template <typename T>
absl::StatusOr<T*> RoomFor(Scratch& scratch, size_t count) {
  NDWIRE_ASSIGN_OR_RETURN(const std::span room, scratch.Get(count * sizeof(T)));
  return reinterpret_cast<T*>(room.data());
}

// Fills `values`, which has room for `count`. `correct(pass, first, predicted)`
// turns predictions into values by the codes from `first` on. The base counts
// as the pass after the last.
template <typename Real, typename Correct>
absl::Status Rebuild(const GridPasses& passes, size_t count, Real centre,
                     Real* values, Correct correct) {
  const auto kernels = simd::GridKernels<Real>::Best();
  const size_t most_evens = passes.empty() ? 0 : EvenCount(passes[0]);
  thread_local Scratch scratch;
  NDWIRE_ASSIGN_OR_RETURN(Real* const odds,
                          RoomFor<Real>(scratch, count / 2 + 16 + most_evens));
  // The two take turns, so that the last merge goes into `values`.
  Real* evens = values;
  Real* merged = odds + (count / 2 + 15) / 16 * 16;
  if (passes.size() % 2 != 0) std::swap(evens, merged);

  const std::span base(evens, BaseCount(passes, count));
  std::ranges::fill(base, centre);
  correct(passes.size(), 0, base);
  for (size_t p = passes.size(); p-- > 0; std::swap(evens, merged)) {
    kernels.predict(passes[p], evens, odds);
    correct(p, EvenCount(passes[p]), std::span(odds, OddCount(passes[p])));
    kernels.merge(passes[p], evens, odds, merged);
  }
  return absl::OkStatus();
}

}  // namespace ndwire

#endif  // NDWIRE_SRC_CODEC_GRID_PASSES_H_
