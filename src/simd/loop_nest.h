// The loops that visit the same index of up to three strided arrays.

#ifndef NDWIRE_SRC_SIMD_LOOP_NEST_H_
#define NDWIRE_SRC_SIMD_LOOP_NEST_H_

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <span>

#include "absl/container/inlined_vector.h"

namespace ndwire {

// A number of elements for each array.
using Offsets = std::array<int64_t, 3>;

struct Loop {
  int64_t extent = 1;
  Offsets strides = {};
};

// The innermost loop is the first.
using LoopNest = absl::InlinedVector<Loop, 4>;

// Adds a loop, keeping them in the storage order of array 0.
inline void AddLoop(LoopNest& nest, const Loop& loop) {
  if (loop.extent == 1) return;
  nest.push_back(loop);
  for (size_t i = nest.size() - 1;
       i > 0 && std::abs(nest[i].strides[0]) < std::abs(nest[i - 1].strides[0]);
       --i) {
    std::swap(nest[i], nest[i - 1]);
  }
}

// Joins each loop with the one inside it, if every array steps evenly through
// both. Then pads the nest to two loops.
inline void JoinLoops(LoopNest& nest) {
  size_t size = 0;
  for (const Loop& loop : nest) {
    bool even = size > 0;
    for (size_t k = 0; even && k < loop.strides.size(); ++k) {
      const Loop& inner = nest[size - 1];
      even = loop.strides[k] == inner.strides[k] * inner.extent;
    }
    if (even) {
      nest[size - 1].extent *= loop.extent;
    } else {
      nest[size++] = loop;
    }
  }
  while (nest.size() > size) nest.pop_back();
  while (nest.size() < 2) nest.emplace_back();
}

// Makes the first two loops a good plane to work on. If `array` is stored along
// another loop than the first, that loop becomes the second, and the result is
// true: the plane is a transposition. If the plane is tiny, the longest does.
inline bool ChoosePlane(LoopNest& nest, size_t array) {
  const int64_t inner = std::abs(nest[0].strides[array]);
  auto* second = nest.begin() + 1;
  auto* best = std::find_if(second, nest.end(), [&](const Loop& loop) {
    return inner > 1 && std::abs(loop.strides[array]) == 1;
  });
  const bool transposes = best != nest.end();
  if (!transposes) {
    if (nest[0].extent * nest[1].extent >= 64) return false;
    best = std::ranges::max_element(second, nest.end(), {}, &Loop::extent);
  }
  std::rotate(second, best, best + 1);
  return transposes;
}

inline int64_t CountSteps(std::span<const Loop> loops) {
  int64_t count = 1;
  for (const Loop& loop : loops) count *= loop.extent;
  return count;
}

// Where the arrays are after `step` steps of `loops`.
inline Offsets OffsetsAt(std::span<const Loop> loops, int64_t step) {
  Offsets offsets = {};
  for (const Loop& loop : loops) {
    if (step == 0) break;
    const bool last = step < loop.extent;
    const int64_t index = last ? step : step % loop.extent;
    step = last ? 0 : step / loop.extent;
    for (size_t k = 0; k < offsets.size(); ++k) {
      offsets[k] += index * loop.strides[k];
    }
  }
  return offsets;
}

}  // namespace ndwire

#endif  // NDWIRE_SRC_SIMD_LOOP_NEST_H_
