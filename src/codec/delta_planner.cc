#include "src/codec/delta_planner.h"

#include <algorithm>
#include <array>
#include <bit>
#include <optional>

#include "src/codec/entropy.h"
#include "src/codec/method_writers.h"
#include "src/codec/plane_planner.h"
#include "src/core/status.h"
#include "src/scalar/little_endian.h"
#include "src/simd/cells.h"
#include "src/simd/changes.h"
#include "src/simd/planes.h"

namespace ndwire::delta {
namespace {

constexpr size_t kMostSampled = 8192;
// At this many bits a value, no other coding is worth the time to estimate.
constexpr float kSmallEnough = 4;
// And at this many, no wider cell.
constexpr float kStepOrTwo = 2.1F;

// The same places of both.
absl::StatusOr<Changes> Sample(const Changes& changes) {
  NDWIRE_ASSIGN_OR_RETURN(const std::span room,
                          Room(Use::kSamples, 2 * kMostSampled));
  const size_t most = kMostSampled / (changes.values.width < 4 ? 2 : 1);
  return Changes{TakeSample(changes.old, most, room.data()),
                 TakeSample(changes.values, most, &room[kMostSampled])};
}

uint32_t FloatAt(const Values& floats, size_t i) {
  const std::byte* const at = &floats.bytes[i * floats.width];
  return floats.width == 2 ? LoadLittle<uint16_t>(at)
                           : LoadLittle<uint32_t>(at);
}

// Of all the values, as a cell has no way to hold an exception.
uint32_t CountDeadBits(const Values& floats, uint32_t most) {
  constexpr size_t kStep = 256;
  const std::span bytes = floats.bytes;
  uint32_t seen = 1U << most;
  size_t at = 0;
  for (; at + kStep <= bytes.size() && seen % 2 == 0; at += kStep) {
    for (size_t i = 0; i < kStep; i += 4) {
      seen |= LoadLittle<uint32_t>(&bytes[at + i]);
    }
    if (floats.width == 2) seen |= seen >> 16;
  }
  for (size_t i = at / floats.width; i < floats.count() && seen % 2 == 0; ++i) {
    seen |= FloatAt(floats, i);
  }
  return std::countr_zero(seen);
}

// The exponent at which most values move by up to about 8 cells.
uint32_t GuessExponent(const Cells& cells, const Changes& sample) {
  const size_t count = sample.values.count();
  std::array<uint32_t, 128> scales;
  size_t found = 0;
  for (size_t i = 0; i < count; i += count / scales.size() + 1) {
    const uint32_t old = FloatAt(sample.old, i);
    const uint32_t value = FloatAt(sample.values, i);
    if (old == value) continue;
    const uint32_t high =
        std::max(cells.Magnitude(old), cells.Magnitude(value));
    const uint32_t low = std::min(cells.Magnitude(old), cells.Magnitude(value));
    const uint32_t steps = cells.Sign(old) == cells.Sign(value)
                               ? std::min(high - low, 1U << cells.mantissa_bits)
                               : 2U << cells.mantissa_bits;
    scales[found++] = (high >> cells.mantissa_bits) + std::bit_width(steps);
  }
  if (found == 0) return 1;
  auto* const typical = scales.data() + found * 3 / 4;
  std::nth_element(scales.data(), typical, scales.data() + found);
  return std::clamp(*typical, 4U, HighestExponent(cells) + 3) - 3;
}

// The bits a value, for `count` like those of the sample.
float EstimateCells(const Cells& cells, const Changes& sample, size_t count) {
  std::array<uint8_t, kMostSampled / 2> symbols;
  std::array<uint8_t, kMostSampled + simd::kSlack> spilled;
  const size_t sampled = sample.values.count();
  const uint64_t raw_bits =
      simd::EncodeCells(cells, sample.old.bytes.data(),
                        sample.values.bytes.data(), sampled, symbols.data(),
                        spilled.data())
          .total_bits();
  std::array<uint32_t, 256> counts{};
  for (size_t i = 0; i < sampled; ++i) ++counts[symbols[i]];
  const float share = 1.0F / sampled;
  // The stacks' unused bits.
  float bits = raw_bits == 0 ? 0 : raw_bits * share + 16.0F * kStacks / count;
  for (const uint32_t found : counts) {
    // A symbol has a place in the code, and makes a sample's entropy too low.
    if (found > 0) {
      bits += Surprise(found * share) + 0.72F * share + 2.0F / count;
    }
  }
  return bits;
}

// Sets the exponent of `cells`, and returns the bits a value.
float FitCells(const Changes& sample, size_t count, Cells& cells) {
  const auto estimate = [&](uint32_t exponent) {
    Cells tried = cells;
    tried.exponent = exponent;
    return EstimateCells(tried, sample, count);
  };
  // A cell for each float suits moves of a step or two at any exponent.
  const float stepwise = estimate(1);
  if (stepwise < kStepOrTwo) return stepwise;
  uint32_t best = GuessExponent(cells, sample);
  float bits = estimate(best);
  for (const int step : {-1, 1}) {
    const uint32_t start = best;
    while (bits < stepwise + 0.5F && best + step >= 1 &&
           best + step <= HighestExponent(cells)) {
      const float next = estimate(best + step);
      if (next > bits - 0.005F) break;
      bits = next;
      best += step;
    }
    if (best != start) break;
  }
  cells.exponent = bits < stepwise ? best : 1;
  return std::min(bits, stepwise);
}

// About what the lossless coder takes for a value.
absl::StatusOr<float> EstimateLossless(const Values& sample, size_t count,
                                       DType dtype, const Effort& effort) {
  NDWIRE_ASSIGN_OR_RETURN(const float planes,
                          EstimatePlanes(sample, count, dtype, effort));
  const float common = FindCommon(sample).share;
  return std::min(planes, Surprise(common) + Surprise(1 - common) +
                              (1 - common) * (planes + 1));
}

}  // namespace

absl::StatusOr<bool> LooksDense(const Changes& chunk) {
  NDWIRE_ASSIGN_OR_RETURN(const Changes sample, Sample(chunk));
  const size_t count = sample.values.count();
  std::array<uint8_t, kMostSampled / 8> bitmap;
  const size_t stayed =
      count - simd::MarkChanges(sample.old.bytes.data(),
                                sample.values.bytes.data(), count,
                                sample.values.width, bitmap.data());
  if (stayed * 64 <= count) return true;
  if (sample.values.width >= 4 || stayed * 2 > count) return false;
  // Narrow values often stay by chance, and then cost little. Rows do not.
  size_t in_runs = 0;
  for (size_t i = 0; i + 32 <= count; i += 32) {
    in_runs += LoadLittle<uint32_t>(&bitmap[i / 8]) == 0 ? 32 : 0;
  }
  return in_runs * 64 <= count;
}

absl::StatusOr<Plan> PlanCoding(const Changes& changes, DType dtype,
                                const Effort& effort) {
  NDWIRE_ASSIGN_OR_RETURN(const Changes sample, Sample(changes));
  const size_t count = changes.values.count();
  const int width = changes.values.width;
  Plan plan = {Coding::kValues};
  if (IsConstant(sample.values)) return plan;
  float bits = 8 * width;
  if (const std::optional<Cells> cells = CellsOf(dtype)) {
    plan.cells = WithDeadBits(
        *cells, CountDeadBits(changes.values, cells->mantissa_bits));
    plan.coding = Coding::kCells;
    bits = FitCells(sample, count, plan.cells);
    if (bits < kSmallEnough) return plan;
  }
  // It suits moves in proportion to the value too, as of an optimizer's state.
  std::array<std::byte, kMostSampled> differences;
  simd::SubtractOld(sample.old.bytes.data(), sample.values.bytes.data(),
                    sample.values.count(), width, differences.data());
  NDWIRE_ASSIGN_OR_RETURN(
      const float subtracted,
      EstimateLossless(
          {{differences.data(), sample.values.bytes.size()}, width}, count,
          kIntegers, effort));
  if (subtracted < bits) {
    plan.coding = Coding::kDifferences;
    bits = subtracted;
  }
  NDWIRE_ASSIGN_OR_RETURN(
      const float alone, EstimateLossless(sample.values, count, dtype, effort));
  if (alone <= bits) plan.coding = Coding::kValues;
  return plan;
}

}  // namespace ndwire::delta
