#ifndef NDWIRE_SRC_SIMD_CRC32_H_
#define NDWIRE_SRC_SIMD_CRC32_H_

#include <array>
#include <cstddef>
#include <span>

namespace ndwire::simd {

using FoldedBytes = std::array<std::byte, 256>;

// Folds the start of `bytes` into a few that have the same CRC-32 (that of
// zip), and returns how many they stand for. It is 0 without AVX-512, and for
// short input, where libdeflate does as well. Debian 12's has no AVX-512.
size_t FoldForCrc32(std::span<const std::byte> bytes, FoldedBytes& folded);

}  // namespace ndwire::simd

#endif  // NDWIRE_SRC_SIMD_CRC32_H_
