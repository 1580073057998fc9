// A byte plane of a block in shared memory, where each thread has a row of 64
// neighbours. A thread's digits then lie side by side in every level, at the
// sum of the population counts of the threads before it.

#ifndef NDWIRE_SRC_CUDA_KERNELS_PLANE_ROWS_H_
#define NDWIRE_SRC_CUDA_KERNELS_PLANE_ROWS_H_

#include <cstdint>

#include "src/cuda/jobs.h"
#include "src/cuda/kernels/block.h"
#include "src/scalar/planes.h"

namespace ndwire::cuda {

inline constexpr uint32_t kRowValues = kBlockValues / kThreads;
static_assert(kRowValues == 64);

struct PlaneRows {
  NDWIRE_DEVICE uint8_t* row(uint32_t thread) {
    return reinterpret_cast<uint8_t*>(words[thread]);
  }
  // The four bytes from `value`, a multiple of 4, on.
  NDWIRE_DEVICE uint32_t quad(uint32_t value) const {
    return words[value / kRowValues][value % kRowValues / 4];
  }

  // The odd length puts the same place of 32 rows in 32 banks.
  uint32_t words[kThreads][kRowValues / 4 + 1];
};

// Some values of a row. The first is the highest bit of the first half.
struct RowSet {
  // Those that lie among the `count` values of the block.
  static NDWIRE_DEVICE RowSet All(uint32_t count, uint32_t thread) {
    RowSet set;
    NDWIRE_UNROLL
    for (uint32_t half = 0; half < 2; ++half) {
      const auto left =
          static_cast<int>(count - thread * kRowValues - 32 * half);
      set.halves[half] = left >= 32 ? ~0U : left <= 0 ? 0 : ~(~0U >> left);
    }
    return set;
  }

  NDWIRE_DEVICE uint32_t size() const {
    return CountOnes(halves[0]) + CountOnes(halves[1]);
  }

  // The members for which `keep(index)`, called in order, is true.
  template <typename Keep>
  NDWIRE_DEVICE RowSet Filter(Keep keep) const {
    RowSet kept = {};
    NDWIRE_UNROLL
    for (int half = 0; half < 2; ++half) {
      for (uint32_t left = halves[half]; left != 0;) {
        const int bit = HighestBit(left);
        left ^= 1U << bit;
        if (keep(32 * half + 31 - bit)) kept.halves[half] |= 1U << bit;
      }
    }
    return kept;
  }

  uint32_t halves[2];
};

// Copies a struct of whole words, from wherever it is, with all threads.
template <typename T, typename Word>
NDWIRE_DEVICE void CopyWords(int thread, Word word, T& to) {
  static_assert(sizeof(T) % 4 == 0);
  for (uint32_t i = thread; i < sizeof(T) / 4; i += kThreads) {
    reinterpret_cast<uint32_t*>(&to)[i] = word(i);
  }
}

struct alignas(16) Words4 {
  uint32_t words[4];
};

}  // namespace ndwire::cuda

#endif  // NDWIRE_SRC_CUDA_KERNELS_PLANE_ROWS_H_
