#ifndef NDWIRE_SRC_SIMD_READ_AHEAD_H_
#define NDWIRE_SRC_SIMD_READ_AHEAD_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace ndwire::simd {

// Fetches the next block's input a little at a time, from the loops that work
// on this one in the cache. Otherwise memory and processor take turns to idle.
class ReadAhead {
 public:
  // Stays at `cached`: fetching an address that is not mapped is slow.
  explicit ReadAhead(const void* cached)
      : next_(reinterpret_cast<uintptr_t>(cached)) {}
  // Spreads `size` bytes at `next`, which need not exist, over loops that will
  // pass `work` bytes in all.
  ReadAhead(const void* next, size_t size, size_t work)
      : next_(reinterpret_cast<uintptr_t>(next)),
        rate_(std::min<size_t>(size * 16 / work + 1, 16)) {}

  // Called for each `bytes` that a loop passes: 16, 32 or 64.
  void Step(size_t bytes) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): it may point at no object.
    __builtin_prefetch(reinterpret_cast<const void*>(next_), 0, 2);
    next_ += bytes / 16 * rate_;
  }

 private:
  uintptr_t next_;
  size_t rate_ = 0;
};

// An encoder writes through the cache, so it also fetches where the next block
// will go.
struct EncoderAhead {
  explicit EncoderAhead(const void* cached) : input(cached), output(cached) {}

  void Step(size_t bytes) {
    input.Step(bytes);
    output.Step(bytes);
  }

  ReadAhead input;
  ReadAhead output;
};

}  // namespace ndwire::simd

#endif  // NDWIRE_SRC_SIMD_READ_AHEAD_H_
