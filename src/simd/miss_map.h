#ifndef NDWIRE_SRC_SIMD_MISS_MAP_H_
#define NDWIRE_SRC_SIMD_MISS_MAP_H_

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "src/scalar/planes.h"

namespace ndwire::simd {

// The positions in a block of the few values that its code cannot express.
class MissMap {
 public:
  // Marks `first + i` for each bit i. They must lie in one aligned run of 64.
  void Mark(size_t first, uint64_t bits) {
    words_[first / 64] |= bits << first % 64;
    marked_words_[first / 4096] |= uint64_t{1} << first / 64 % 64;
  }

  // Calls `take(position)` for each mark in order, and clears them.
  template <typename Take>
  void Drain(Take take) {
    for (size_t group = 0; group < marked_words_.size(); ++group) {
      DrainWord(marked_words_[group], group,
                [&](size_t word) { DrainWord(words_[word], word, take); });
    }
  }

 private:
  template <typename Take>
  static void DrainWord(uint64_t& word, size_t index, Take take) {
    for (uint64_t bits = std::exchange(word, 0); bits != 0; bits &= bits - 1) {
      take(64 * index + std::countr_zero(bits));
    }
  }

  std::array<uint64_t, kBlockValues / 64> words_{};
  std::array<uint64_t, kBlockValues / 4096> marked_words_{};
};

}  // namespace ndwire::simd

#endif  // NDWIRE_SRC_SIMD_MISS_MAP_H_
