// Estimates of coded size. They steer the encoder, so they use no library
// function whose last bit could differ between systems.

#ifndef NDWIRE_SRC_CODEC_ENTROPY_H_
#define NDWIRE_SRC_CODEC_ENTROPY_H_

#include <bit>
#include <cmath>
#include <cstdint>

namespace ndwire {

// Within 0.0001, for positive `x`.
constexpr float Log2(float x) {
  const auto bits = std::bit_cast<uint32_t>(x);
  const float mantissa = std::bit_cast<float>((bits & 0x7FFFFF) | 0x3F800000);
  // The series of 2 atanh(z) / ln 2, where mantissa = (1 + z) / (1 - z).
  const float z = (mantissa - 1) / (mantissa + 1);
  const float square = z * z;
  return static_cast<float>(static_cast<int>(bits >> 23) - 127) +
         z * (2.88539F +
              square * (0.96180F + square * (0.57708F + square * 0.45F)));
}

// The same over the range of double.
inline double WideLog2(double x) {
  int exponent = 0;
  const double mantissa = std::frexp(x, &exponent);
  return exponent + double{Log2(static_cast<float>(mantissa))};
}

// Within 0.02%.
inline double Exp2(double x) {
  const double whole = std::floor(x);
  const double f = x - whole;
  return std::ldexp(1 + f * (0.6951 + f * (0.2266 + f * 0.0783)),
                    static_cast<int>(whole));
}

// The bits that an ideal code spends on an event of probability `p`, times `p`.
constexpr float Surprise(float p) { return p > 0 ? -p * Log2(p) : 0; }

}  // namespace ndwire

#endif  // NDWIRE_SRC_CODEC_ENTROPY_H_
