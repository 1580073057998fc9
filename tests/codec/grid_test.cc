#include "src/codec/grid.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <functional>
#include <limits>
#include <random>
#include <string_view>
#include <vector>

#include "src/scalar/grid.h"
#include "src/simd/cast.h"
#include "tests/codec/reference_grid.h"
#include "tests/codec/samples.h"
#include "tests/support/simd_paths.h"
#include "tests/support/status_matchers.h"

namespace ndwire {
namespace {

using Doubles = std::vector<double>;
using Shape = std::array<size_t, 3>;
using enum DType;

constexpr std::array kFloats = {kFloat16, kBfloat16, kFloat32, kFloat64};
constexpr double kInfinity = std::numeric_limits<double>::infinity();

double Normal(Random& random) { return std::normal_distribution()(random); }

struct Field {
  std::string_view name;
  std::function<double(double z, double y, double x, Random&)> value;

  Doubles Make(const Shape& shape) const {
    Random random(7);
    Doubles values(shape[0] * shape[1] * shape[2]);
    for (size_t i = 0; i < values.size(); ++i) {
      const size_t row = i / shape[2];
      const size_t sheet = row / shape[1];
      values[i] = value(sheet, row % shape[1], i % shape[2], random);
    }
    return values;
  }
};

const Field kNoise = {"noise",
                      [](auto, auto, auto, Random& r) { return Normal(r); }};
const Field kWaves = {"waves", [](double z, double y, double x, Random&) {
                        return std::sin(x / 9 + z / 7) * std::cos(y / 11);
                      }};
const std::array<Field, 8> kFields = {{
    kNoise,
    kWaves,
    {"long tails",
     [](auto, auto, auto, Random& r) {
       return std::student_t_distribution(2.5)(r);
     }},
    {"rows of many scales",
     [](auto, double y, auto, Random& r) {
       return Normal(r) * std::exp(3 * std::sin(y * y));
     }},
    {"negative", [](auto, auto, auto, Random& r) { return Normal(r) - 9; }},
    {"rectified",
     [](auto, auto, auto, Random& r) { return std::max(Normal(r), 0.0); }},
    {"squares",
     [](auto, auto, auto, Random& r) { return std::pow(Normal(r), 2); }},
    {"smooth along one axis",
     [](auto, double y, double x, Random& r) {
       return std::sin(y / 20 + x * x) + Normal(r) / 100;
     }},
}};

ByteVector As(DType dtype, const Doubles& values) {
  ByteVector bytes(values.size() * DTypeSize(dtype));
  simd::Cast(kFloat64, std::as_bytes(std::span(values)).data(), dtype,
             bytes.data(), values.size(), Stores::kCached);
  return bytes;
}

Doubles Widen(DType dtype, const ByteVector& bytes) {
  Doubles values(bytes.size() / DTypeSize(dtype));
  simd::Cast(dtype, bytes.data(), kFloat64,
             std::as_writable_bytes(std::span(values)).data(), values.size(),
             Stores::kCached);
  return values;
}

// Every buffer has its exact size, so that AddressSanitizer sees any overrun.
struct Trip {
  Trip(const GridTarget& target, DType dtype, const Doubles& values,
       const Shape& shape = {})
      : bytes(As(dtype, values)), decoded(bytes.size()) {
    ByteVector out(GridBound(bytes.size()));
    const auto size = EncodeGrid(target, {dtype, shape[2], shape[1] * shape[2]},
                                 bytes, out, errors);
    EXPECT_TRUE(IsOk(size));
    coded.assign(out.data(), out.data() + size.value_or(1));
    EXPECT_TRUE(IsOk(DecodeGrid(dtype, coded, decoded, Stores::kStreaming)));
    before = Widen(dtype, bytes);
    after = Widen(dtype, decoded);
    const size_t width = DTypeSize(dtype);
    for (size_t i = 0; i < before.size(); ++i) {
      if (std::memcmp(&bytes[i * width], &decoded[i * width], width) == 0)
        continue;
      const double error = std::abs(before[i] - after[i]);
      max = std::isnan(error) ? kInfinity : std::max(max, error);
      squares += error * error;
    }
  }

  double bits() const { return 8.0 * coded.size() / before.size(); }
  GridMethod method() const { return static_cast<GridMethod>(coded[0]); }

  ByteVector bytes, decoded, coded;
  Doubles before, after;
  ErrorSums errors;
  double max = 0;
  double squares = 0;
};

TEST(GridTest, BitsReachesItsSize) {
  const Shape shape = {1, 256, 512};
  for (const Field& field : kFields) {
    const Doubles values = field.Make(shape);
    for (const double bits : {2.0, 2.7, 4.5, 8.5, 12.0}) {
      SCOPED_TRACE(testing::Message() << field.name << " at " << bits);
      const Trip trip({.bits = bits}, kFloat32, values, shape);
      // Unless the step is the finest, a millionth of the range.
      if (trip.max > 3e-6) {
        EXPECT_GT(trip.bits(), bits * 0.99);
      }
      EXPECT_LT(trip.bits(), bits * 1.01);
      EXPECT_NEAR(trip.errors.max, trip.max, trip.max * 1e-6);
      EXPECT_NEAR(trip.errors.squares, trip.squares, trip.squares * 1e-4);
    }
  }
}

// No code of B bits leaves a normal distribution less than 4^-B of its
// variance. A plain grid, however it is coded, leaves 1.42 times that.
TEST(GridTest, BitsComesCloseToShannonsBound) {
  const Doubles values = kNoise.Make({1, 1, 1 << 18});
  for (const double bits : {2.0, 3.0, 4.5, 6.0, 8.5, 12.0}) {
    const Trip trip({.bits = bits}, kFloat32, values);
    const double excess =
        trip.squares / values.size() * std::pow(4, trip.bits());
    EXPECT_GT(excess, 1) << bits;
    EXPECT_LT(excess, bits < 4 ? 1.35 : 1.22) << bits;
  }
}

TEST(GridTest, TheBoundHoldsInEveryDTypeAndShape) {
  Random random(1);
  for (int round = 0; round < 400; ++round) {
    const Shape shape = {1 + random() % 9, 1 + random() % 40,
                         1 + random() % 70};
    const Field& field = kFields[random() % kFields.size()];
    const DType dtype = kFloats[random() % kFloats.size()];
    // Into the subnormal numbers, and past the largest.
    const int range = dtype == kFloat16 ? 20 : dtype == kFloat64 ? 1040 : 135;
    const int exponent = round % 2 ? 0 : random() % (2 * range) - range;
    Doubles values = field.Make(shape);
    for (double& value : values) value = std::ldexp(value, exponent);
    const double bound = std::min(
        std::ldexp(std::exp(-0.001 * (random() % 16000)), exponent), 1e308);
    SCOPED_TRACE(testing::Message() << "round " << round << ", " << field.name);
    const Trip trip({.bound = bound}, dtype, values, shape);
    EXPECT_LE(trip.max, bound);
    EXPECT_LE(trip.coded.size(), trip.bytes.size() + 2);
    const Trip sized({.bits = 2 + random() % 1000 / 100.0}, dtype, values,
                     shape);
    EXPECT_LT(sized.max, kInfinity);
    EXPECT_NEAR(sized.errors.max, sized.max, sized.max * 1e-6);
  }
}

TEST(GridTest, SmoothFieldsCostFarLessThanNoise) {
  for (const Shape& shape : {Shape{1, 1, 50001}, {1, 201, 300}, {33, 40, 47}}) {
    EXPECT_LT(Trip({.bound = 1e-3}, kFloat32, kWaves.Make(shape), shape).bits(),
              3);
    EXPECT_LT(
        Trip({.bound = 1e-12}, kFloat64, kWaves.Make(shape), shape).bits(), 31);
  }
}

TEST(GridTest, KeepsSpecialValuesAndOutliersWithoutHarm) {
  const Shape shape = {1, 200, 300};
  const std::array odd = {std::nan(""), kInfinity, -kInfinity, 6e4, -12345.678};
  for (const DType dtype : kFloats) {
    for (const GridTarget target : {GridTarget{.bits = 4}, {.bound = 0.03}}) {
      for (const Field& field : {kNoise, kWaves}) {
        Doubles values = field.Make(shape);
        const Trip clean(target, dtype, values, shape);
        for (size_t i = 0; i < odd.size(); ++i) values[i * 12000] = odd[i];
        const Trip trip(target, dtype, values, shape);
        for (size_t i = 1; i < odd.size(); ++i) {
          EXPECT_EQ(trip.after[i * 12000], trip.before[i * 12000]);
        }
        EXPECT_LT(trip.max, kInfinity);
        // Any change of the sample may give a smooth field other passes, which
        // under `bits` moves its error either way.
        const bool varies = target.bits > 0 && field.name == kWaves.name;
        EXPECT_LT(trip.squares, clean.squares * (varies ? 2 : 1.3));
        EXPECT_LT(trip.bits(), clean.bits() * 1.02 + 0.08);
      }
    }
  }
}

TEST(GridTest, AMaskOfNansIsCheap) {
  const Shape shape = {1, 300, 300};
  Doubles values = kWaves.Make(shape);
  for (double& value : values) value = value > 0.4 ? std::nan("") : value;
  const Trip trip({.bound = 1e-3}, kFloat32, values, shape);
  EXPECT_LE(trip.max, 1e-3);
  EXPECT_LT(trip.bits(), 3);
}

TEST(GridTest, KeepsWhatIsSmallerExactly) {
  for (const double value : {0.0, -0.0, -3.25, std::nan(""), kInfinity}) {
    for (const size_t count : {1, 5, 100000}) {
      const Trip trip({.bits = 2}, kFloat32, Doubles(count, value));
      EXPECT_TRUE(trip.decoded == trip.bytes) << value << " x " << count;
    }
  }
  const Doubles values = kNoise.Make({1, 1, 100000});
  EXPECT_EQ(Trip({.bits = 12}, kBfloat16, values).max, 0);
  EXPECT_EQ(Trip({.bound = 0}, kFloat32, values).max, 0);
}

TEST(GridTest, PrunedWeightsKeepTheirZeros) {
  Doubles values = kNoise.Make({1, 1, 100000});
  for (double& value : values) value = std::abs(value) < 0.1 ? 0 : value;
  const Trip trip({.bits = 3}, kFloat32, values);
  for (size_t i = 0; i < values.size(); ++i) {
    ASSERT_TRUE(values[i] != 0 || trip.after[i] == 0) << i;
  }
}

TEST(GridTest, ZerosStayZeroBesideAMedianThatIsNot) {
  Doubles values = kNoise.Make({1, 1, 100000});
  for (double& value : values) value = std::max(value + 0.5, 0.0);
  for (const GridTarget target : {GridTarget{.bits = 11}, {.bound = 1e-4}}) {
    const Trip trip(target, kFloat32, values);
    EXPECT_GT(trip.max, 0);
    for (size_t i = 0; i < values.size(); ++i) {
      ASSERT_TRUE(values[i] != 0 || trip.after[i] == 0) << i;
    }
  }
}

TEST(GridTest, BitsReachesItsSizeOnNarrowPeaksFarApart) {
  Doubles values = kNoise.Make({1, 1, 1 << 18});
  for (double& value : values) value = value / 50 + (value < 0 ? -1 : 1);
  EXPECT_NEAR(Trip({.bits = 12}, kFloat32, values).bits(), 12, 0.12);
}

TEST(GridTest, KeepsAColumnThatActsAsABias) {
  const Shape shape = {1, 300, 700};
  Doubles values = kNoise.Make(shape);
  for (size_t i = 123; i < values.size(); i += 700)
    values[i] = values[i] / 99 - 2;
  for (const DType dtype : kFloats) {
    const Trip trip({.bits = 4.5}, dtype, values, shape);
    EXPECT_NEAR(trip.bits(), 4.5, 0.045);
    for (size_t i = 123; i < values.size(); i += 700) {
      ASSERT_EQ(trip.after[i], trip.before[i]) << i;
    }
  }
}

template <typename Real>
void ExpectAsSpecified(const GridTarget& target, const Field& field,
                       const Shape& shape, GridMethod method) {
  SCOPED_TRACE(testing::Message() << field.name << ", " << shape[2]);
  Doubles values = field.Make(shape);
  values[values.size() / 3] = kInfinity;
  const Trip trip(target, DTypeOf<Real>(), values, shape);
  EXPECT_EQ(trip.method(), method);
  const auto reference = ReferenceDecodeGrid<Real>(trip.coded, values.size());
  EXPECT_TRUE(std::ranges::equal(reference, trip.after));
  OnEveryPath([&] {
    const Trip again(target, DTypeOf<Real>(), values, shape);
    EXPECT_TRUE(again.coded == trip.coded);
    EXPECT_TRUE(again.decoded == trip.decoded);
    EXPECT_EQ(again.errors.squares, trip.errors.squares);
  });
}

TEST(GridTest, EveryPathFollowsTheSpecification) {
  using enum GridMethod;
  for (const Shape& shape : {Shape{1, 1, 9001}, {3, 50, 21}, {34, 32, 64}}) {
    ExpectAsSpecified<float>({.bits = 4.5}, kNoise, shape, kTrellis);
    ExpectAsSpecified<double>({.bits = 11}, kNoise, shape, kTrellis);
    ExpectAsSpecified<float>({.bound = 0.01}, kNoise, shape, kUniform);
    ExpectAsSpecified<float>({.bound = 1e-4}, kWaves, shape, kUniform);
    ExpectAsSpecified<double>({.bound = 1e-9}, kWaves, shape, kUniform);
    ExpectAsSpecified<float>({.bound = 0}, kNoise, shape, kExact);
  }
}

TEST(GridTest, DamageIsAnErrorOrOtherValuesButNeverAFault) {
  const Shape shape = {2, 21, 50};
  for (const Field& field : {kNoise, kWaves}) {
    Doubles values = field.Make(shape);
    values[9] = kInfinity;
    const Trip trip({.bits = 4.5}, kFloat32, values, shape);
    ByteVector out(trip.bytes.size());
    for (size_t at = 0; at < trip.coded.size(); ++at) {
      const ByteVector cut(trip.coded.data(), trip.coded.data() + at);
      EXPECT_TRUE(
          absl::IsDataLoss(DecodeGrid(kFloat32, cut, out, Stores::kCached)))
          << at;
      ByteVector flipped = trip.coded;
      flipped[at] ^= std::byte{1} << at % 8;
      const absl::Status status =
          DecodeGrid(kFloat32, flipped, out, Stores::kCached);
      EXPECT_TRUE(status.ok() || absl::IsDataLoss(status) ||
                  absl::IsUnimplemented(status))
          << at;
    }
  }
}

}  // namespace
}  // namespace ndwire
