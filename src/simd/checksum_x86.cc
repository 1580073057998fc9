// Compiled once with -mavx2 and once with -mavx512f. It includes nothing but
// xxHash, whose functions are all static, so that the linker cannot hand those
// instructions to any other caller.

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace ndwire::simd {

#ifdef __AVX512F__
uint64_t ChecksumAvx512(const void* data, size_t size, uint64_t seed) {
#else
uint64_t ChecksumAvx2(const void* data, size_t size, uint64_t seed) {
#endif
  return XXH3_64bits_withSeed(data, size, seed);
}

}  // namespace ndwire::simd
