// Unaligned little-endian integers, on any host.

#ifndef NDWIRE_SRC_SCALAR_LITTLE_ENDIAN_H_
#define NDWIRE_SRC_SCALAR_LITTLE_ENDIAN_H_

#include <bit>
#include <concepts>
#include <cstddef>
#include <cstring>

#include "src/scalar/host_device.h"

namespace ndwire {

// Swaps the bytes on a big-endian host, so it is its own inverse.
template <std::unsigned_integral T>
NDWIRE_HOST_DEVICE constexpr T LittleEndian(T value) {
  if constexpr (std::endian::native == std::endian::little) return value;
  T swapped = 0;
  for (size_t i = 0; i < sizeof(T); ++i) {
    swapped = static_cast<T>(swapped << 8 | (value >> (8 * i) & 0xFF));
  }
  return swapped;
}

template <std::unsigned_integral T>
NDWIRE_HOST_DEVICE T LoadLittle(const void* from) {
  T value;
  std::memcpy(&value, from, sizeof(T));
  return LittleEndian(value);
}

template <std::unsigned_integral T>
NDWIRE_HOST_DEVICE void StoreLittle(T value, void* to) {
  value = LittleEndian(value);
  std::memcpy(to, &value, sizeof(T));
}

}  // namespace ndwire

#endif  // NDWIRE_SRC_SCALAR_LITTLE_ENDIAN_H_
