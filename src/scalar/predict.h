// Prediction of a value from its neighbours, in wrapping integers.

#ifndef NDWIRE_SRC_SCALAR_PREDICT_H_
#define NDWIRE_SRC_SCALAR_PREDICT_H_

#include <concepts>
#include <cstddef>
#include <cstdint>

#include "src/scalar/host_device.h"
#include "src/scalar/little_endian.h"

namespace ndwire {

// From each value, subtracts the one `near` places back. Unless `far` is 0,
// does the same to the differences with `far`. Values before the first are 0.
struct Predictor {
  uint32_t near = 1;
  uint32_t far = 0;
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
  const auto back = [&](size_t distance) -> T {
    return distance <= i ? LoadLittle<T>(values + (i - distance) * sizeof(T))
                         : 0;
  };
  const size_t far = predictor.far;
  const T earlier = far == 0 ? 0 : back(far) - back(far + predictor.near);
  return ZigZag<T>(back(0) - back(predictor.near) - earlier);
}

}  // namespace ndwire

#endif  // NDWIRE_SRC_SCALAR_PREDICT_H_
