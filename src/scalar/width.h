#ifndef NDWIRE_SRC_SCALAR_WIDTH_H_
#define NDWIRE_SRC_SCALAR_WIDTH_H_

#include <cstdint>

namespace ndwire {

// Returns `visit(T{})` for the unsigned T of `width` bytes: 1, 2, 4 or 8.
template <typename Visit>
constexpr auto WithUnsigned(int width, Visit visit) {
  if (width == 1) return visit(uint8_t{});
  if (width == 2) return visit(uint16_t{});
  if (width == 4) return visit(uint32_t{});
  return visit(uint64_t{});
}

}  // namespace ndwire

#endif  // NDWIRE_SRC_SCALAR_WIDTH_H_
