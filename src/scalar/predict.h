// Prediction of a value from its neighbours, in wrapping integers.

#ifndef NDWIRE_SRC_SCALAR_PREDICT_H_
#define NDWIRE_SRC_SCALAR_PREDICT_H_

#include <concepts>
#include <cstddef>
#include <cstdint>

#include "src/scalar/host_device.h"
#include "src/scalar/little_endian.h"

namespace ndwire {

// Subtracts the value `above` places back, unless that is 0; then, if `left`,
// the difference one place back. Values before the first are 0.
struct Predictor {
  bool left = false;
  uint32_t above = 0;
};

// 0, -1, 1, -2, ... become 0, 1, 2, 3, ...
template <std::unsigned_integral T>
NDWIRE_HOST_DEVICE constexpr T ZigZag(T value) {
  return static_cast<T>(value << 1 ^ -(value >> (8 * sizeof(T) - 1)));
}
template <std::unsigned_integral T>
NDWIRE_HOST_DEVICE constexpr T UnZigZag(T code) {
  return static_cast<T>(code >> 1 ^ -(code & 1));
}

// What is stored for little-endian value `i`.
template <std::unsigned_integral T>
NDWIRE_HOST_DEVICE T Residual(const std::byte* values, size_t i,
                              Predictor predictor) {
  const auto back = [&](bool used, size_t distance) -> T {
    return used && distance <= i
               ? LoadLittle<T>(values + (i - distance) * sizeof(T))
               : 0;
  };
  const bool above = predictor.above != 0;
  return ZigZag<T>(back(true, 0) - back(predictor.left, 1) -
                   back(above, predictor.above) +
                   back(predictor.left && above, size_t{predictor.above} + 1));
}

}  // namespace ndwire

#endif  // NDWIRE_SRC_SCALAR_PREDICT_H_
