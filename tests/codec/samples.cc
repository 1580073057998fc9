#include "tests/codec/samples.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

namespace ndwire {
namespace {

double Uniform(Random& random) { return std::ldexp((random() >> 11) + 1, -53); }

double Normal(Random& random) {
  const double radius = std::sqrt(-2 * std::log(Uniform(random)));
  return radius * std::cos(2 * std::numbers::pi * Uniform(random));
}

// Rounded toward zero, with subnormals.
uint64_t FloatBits(double value, DType dtype) {
  const DTypeInfo& type = Info(dtype);
  const int bias = (1 << (type.exponent_bits - 1)) - 1;
  const int exponent = std::max(std::ilogb(value), 1 - bias);
  const auto mantissa = static_cast<uint64_t>(
      std::ldexp(std::abs(value), type.mantissa_bits - exponent));
  return (value < 0 ? 1ULL << (type.bits - 1) : 0) +
         (static_cast<uint64_t>(exponent + bias - 1) << type.mantissa_bits) +
         mantissa;
}

auto Weights(DType dtype, double scale, double mean = 0,
             uint64_t live = ~0ULL) {
  return [=](size_t, Random& random) {
    return FloatBits((Normal(random) + mean) * scale, dtype) & live;
  };
}

uint64_t Scrambled(uint64_t number) {
  for (int round = 0; round < 3; ++round) {
    number = (number ^ number >> 29) * 0x9E3779B97F4A7C15 + 1;
  }
  return number >> 7;
}

}  // namespace

Numbers Kind::Make(size_t count) const {
  Random random(count);
  Numbers values(count);
  for (size_t i = 0; i < count; ++i) {
    values[i] = value(i, random) & ~0ULL >> (64 - 8 * DTypeSize(dtype));
  }
  return values;
}

// The entropy of a normal variable is 3.46 bits more than its mantissa's width.
const std::vector<Kind>& Kinds() {
  using enum DType;
  using enum Method;
  static const auto& kinds = *new std::vector<Kind>{
      {"bfloat16", kBfloat16, kPlanes, 10.56, Weights(kBfloat16, 0.02)},
      {"float16", kFloat16, kPlanes, 13.52, Weights(kFloat16, 0.02)},
      {"float32", kFloat32, kPlanes, 26.58, Weights(kFloat32, 0.02)},
      {"float64", kFloat64, kPlanes, 55.62, Weights(kFloat64, 0.02)},
      {"float8_e4m3fn", kFloat8E4m3fn, kPlanes, 6.56,
       Weights(kFloat8E4m3fn, 50)},
      {"float8_e5m2", kFloat8E5m2, kPlanes, 5.56, Weights(kFloat8E5m2, 50)},
      {"large bfloat16", kBfloat16, kPlanes, 10.56, Weights(kBfloat16, 1e9)},
      {"mostly positive", kFloat32, kPlanes, 25.9,
       Weights(kFloat32, 0.02, 1.2)},
      {"bfloat16 as float32", kFloat32, kPlanes, 10.58,
       Weights(kFloat32, 0.02, 0, 0xFFFF0000)},
      {"bfloat16 as float16", kFloat16, kPlanes, 10.52,
       Weights(kFloat16, 0.02, 0, 0xFFF8)},
      {"mixed precisions", kFloat32, kPieces, 20.2,
       [](size_t i, Random& r) {
         return Weights(kFloat32, 1, 0, i < 131072 ? ~0x1FFFULL : ~0ULL)(i, r);
       }},
      {"rare outliers", kBfloat16, kPlanes, 10.6,
       [](size_t i, Random& r) {
         return i % 1999 == 7 ? r() : Weights(kBfloat16, 0.02)(i, r);
       }},
      {"pruned", kBfloat16, kSparse, 6.35,
       [](size_t i, Random& r) {
         return r() % 2 == 0 ? 0 : Weights(kBfloat16, 0.02)(i, r);
       }},
      {"nearly all zero", kFloat64, kSparse, 0.09,
       [](size_t, Random& r) { return r() % 1000 == 0 ? r() : 0; }},
      {"mask", kBool, kSparse, 0.49,
       [](size_t, Random& r) -> uint64_t { return r() % 10 == 0; }},
      {"small signed", kInt64, kPlanes, 7.15,
       [](size_t, Random& r) -> uint64_t {
         return std::llround(32 * Normal(r));
       }},
      {"sorted", kInt32, kPredicted, 4.1,
       [](size_t i, Random& r) { return 1000 * i + r() % 8; }},
      {"timestamps", kDatetime64, kPredicted, 0.01,
       [](size_t i, Random&) { return (1ULL << 60) + 1000000000 * i; }},
      {"smooth", kUint16, kPredicted, 5,
       [](size_t i, Random&) -> uint64_t {
         const size_t y = i / kSampleRow;
         return std::llround(30000 + 20000 * std::sin(i % kSampleRow * 0.03) *
                                         std::cos(y * 0.02));
       }},
      {"periodic", kUint32, kZstd, 0.2,
       [](size_t i, Random&) { return Scrambled(i % 1024); }},
      {"one periodic byte", kUint16, kSplit, 8.1,
       [](size_t i, Random& r) { return Scrambled(i % 301) << 8 | r() % 256; }},
      {"constant", kFloat32, kConstant, 0.001,
       [](size_t, Random&) { return 42ULL; }},
      {"noise", kUint64, kStored, 64.001,
       [](size_t, Random& r) { return r(); }},
  };
  return kinds;
}

ByteVector LittleEndianBytes(const Numbers& values, int width) {
  ByteVector bytes(values.size() * width);
  for (size_t i = 0; i < bytes.size(); ++i) {
    bytes[i] = static_cast<std::byte>(values[i / width] >> i % width * 8);
  }
  return bytes;
}

}  // namespace ndwire
