#ifndef NDWIRE_SRC_SIMD_CHECKSUM_H_
#define NDWIRE_SRC_SIMD_CHECKSUM_H_

#include <cstddef>
#include <cstdint>
#include <span>

namespace ndwire::simd {

// XXH3-64.
uint64_t Checksum(std::span<const std::byte> bytes, uint64_t seed);

}  // namespace ndwire::simd

#endif  // NDWIRE_SRC_SIMD_CHECKSUM_H_
