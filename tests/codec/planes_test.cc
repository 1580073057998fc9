// The plane coder under codes that the planner would never choose.

#include "src/codec/planes.h"

#include <gtest/gtest.h>

#include <cmath>
#include <functional>
#include <queue>

#include "src/codec/entropy.h"
#include "src/codec/prefix_code.h"
#include "src/simd/planes.h"
#include "src/simd/predict.h"
#include "tests/codec/random_codes.h"
#include "tests/codec/reference_decoder.h"
#include "tests/codec/samples.h"
#include "tests/support/simd_paths.h"
#include "tests/support/status_matchers.h"

namespace ndwire {
namespace {

double HuffmanBits(const SymbolWeights& weights) {
  std::priority_queue<double, std::vector<double>, std::greater<>> queue;
  for (const float weight : weights) {
    if (weight > 0) queue.push(weight);
  }
  double bits = 0;
  while (queue.size() > 1) {
    double pair = 0;
    for (int i = 0; i < 2; ++i, queue.pop()) pair += queue.top();
    queue.push(pair);
    bits += pair;
  }
  return bits / queue.top();
}

TEST(PrefixCodeTest, IsAHuffmanCodeWhenTimeIsFree) {
  Random random(1);
  for (int trial = 0; trial < 300; ++trial) {
    const SymbolWeights weights = RandomWeights(random, 2 + random() % 200);
    float bits = 0;
    BuildPrefixCode(weights, {.miss = 1e6F}, bits);
    EXPECT_NEAR(bits, HuffmanBits(weights), 1e-3) << "trial " << trial;
  }
}

TEST(PrefixCodeTest, KeepsWithinTheLevelsOfTheFormat) {
  SymbolWeights weights{};
  for (int i = 0; i < 40; ++i) weights[i] = std::ldexp(1.0F, -i);
  float bits = 0;
  EXPECT_LE(BuildPrefixCode(weights, {.miss = 1e6F}, bits).levels.size(),
            kMaxLevels);
  EXPECT_NEAR(bits, 2, 0.01);
}

TEST(EntropyTest, Log2IsClose) {
  for (int i = 1; i < 100000; i += 7)
    EXPECT_NEAR(Log2(i / 512.0F), std::log2(i / 512.0), 1e-4);
}

TEST(PlanesTest, AnyCodeHoldsAnyValuesOnEveryPath) {
  Random random(2);
  for (int trial = 0; trial < 400; ++trial) {
    SCOPED_TRACE(trial);
    const int width = 1 << trial % 4;
    const ChunkCode code = RandomCode(width, random);
    const Numbers numbers = RandomValues(
        code, 1 + random() % (trial % 25 == 0 ? 40000 : 700), random);
    const ByteVector values = LittleEndianBytes(numbers, width);

    ByteVector first;
    OnEveryPath([&] {
      ByteVector coded(4096 + 16 * values.size() + simd::kSlack);
      OutCursor out(
          AsOctets(std::span(coded).first(coded.size() - simd::kSlack)));
      out.Put(static_cast<uint8_t>(Method::kPlanes), 1);
      const auto misses = EncodePlanes(code, values, out);
      ASSERT_TRUE(misses.ok() && out.ok());
      EXPECT_LE(*misses, 6 + numbers.size() / 50);
      coded.resize(coded.size() - simd::kSlack - out.rest().size());
      coded.shrink_to_fit();
      if (first.empty()) first = coded;
      EXPECT_TRUE(coded == first);
      ByteVector decoded(values.size());
      ASSERT_TRUE(IsOk(
          DecodePlanes(AsOctets(std::as_bytes(std::span(coded))).subspan(1),
                       width, decoded, Stores::kCached)));
      EXPECT_TRUE(decoded == values);
    });
    EXPECT_TRUE(ReferenceDecode(first, width, numbers.size()) == numbers);
  }
}

TEST(PredictTest, EqualsItsDefinitionAtAnyDistance) {
  Random random(3);
  for (int trial = 0; trial < 300; ++trial) {
    const int width = 1 << trial % 4;
    const uint32_t count = 1 + random() % (trial % 5 == 0 ? 20000 : 300);
    const auto distance = [&]() -> uint32_t {
      return random() % std::min(count, random() % 3 == 0 ? count : 70U);
    };
    const Predictor predictor = {distance() + 1, distance()};
    SCOPED_TRACE(testing::Message() << width << " x " << count << " from "
                                    << predictor.near << ", " << predictor.far);
    Numbers numbers(count);
    for (uint64_t& number : numbers) number = random() >> (64 - 8 * width);
    const ByteVector values = LittleEndianBytes(numbers, width);
    OnEveryPath([&] {
      ByteVector residuals(values.size());
      simd::Predict(values.data(), 0, count, width, predictor,
                    residuals.data());
      // A predicted chunk around a stored one.
      ByteVector chunk = LittleEndianBytes({predictor.near, predictor.far}, 4);
      chunk.insert(chunk.begin(), static_cast<std::byte>(Method::kPredicted));
      chunk.push_back(static_cast<std::byte>(Method::kStored));
      chunk.insert(chunk.end(), residuals.begin(), residuals.end());
      EXPECT_TRUE(ReferenceDecode(chunk, width, count) == numbers);
      simd::Unpredict(residuals.data(), count, width, predictor, nullptr);
      EXPECT_TRUE(residuals == values);
    });
  }
}

}  // namespace
}  // namespace ndwire
