#ifndef NDWIRE_SRC_SIMD_STORES_H_
#define NDWIRE_SRC_SIMD_STORES_H_

#include <cstdint>

namespace ndwire {

// How a kernel writes its output.
enum class Stores : uint8_t {
  // Through the cache: the output is small, or is read again at once.
  kCached,
  // Past it, which saves reading the lines first: the output is part of a job
  // that is larger than the cache.
  kStreaming,
};

constexpr Stores StoresFor(uint64_t job_bytes) {
  return job_bytes >= (uint64_t{16} << 20) ? Stores::kStreaming
                                           : Stores::kCached;
}

}  // namespace ndwire

#endif  // NDWIRE_SRC_SIMD_STORES_H_
