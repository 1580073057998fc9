#include "src/simd/checksum.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "src/simd/checksum.cc"
#include "hwy/foreach_target.h"  // Must precede highway.h.
#include "hwy/highway.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace ndwire::simd {

// In checksum_x86.cc.
uint64_t ChecksumAvx512(const void* data, size_t size, uint64_t seed);
uint64_t ChecksumAvx2(const void* data, size_t size, uint64_t seed);

namespace HWY_NAMESPACE {

uint64_t Xxh3(const void* data, size_t size, uint64_t seed) {
#if HWY_TARGET == HWY_AVX3_DL
  return ChecksumAvx512(data, size, seed);
#elif HWY_TARGET == HWY_AVX2
  return ChecksumAvx2(data, size, seed);
#else
  return XXH3_64bits_withSeed(data, size, seed);
#endif
}

}  // namespace HWY_NAMESPACE

#if HWY_ONCE
HWY_EXPORT(Xxh3);

uint64_t Checksum(std::span<const std::byte> bytes, uint64_t seed) {
  // xxHash uses no vectors for so few bytes.
  if (bytes.size() <= 128) {
    return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
  }
  return HWY_DYNAMIC_DISPATCH(Xxh3)(bytes.data(), bytes.size(), seed);
}
#endif

}  // namespace ndwire::simd
