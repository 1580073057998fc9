#include "src/codec/plane_planner.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>

#include "src/codec/alignment.h"
#include "src/codec/entropy.h"
#include "src/codec/planes.h"
#include "src/core/allocator.h"
#include "src/core/status.h"
#include "src/simd/planes.h"

namespace ndwire {
namespace {

using Counts = std::array<uint32_t, 256>;

Counts CountBytes(std::span<const uint8_t> bytes) {
  // Four tables, so that a common byte does not wait for its own last count.
  std::array<Counts, 4> tables{};
  size_t i = 0;
  for (; i + 4 <= bytes.size(); i += 4) {
    for (size_t t = 0; t < 4; ++t) ++tables[t][bytes[i + t]];
  }
  for (; i < bytes.size(); ++i) ++tables[0][bytes[i]];
  for (size_t byte = 0; byte < 256; ++byte) {
    tables[0][byte] += tables[1][byte] + tables[2][byte] + tables[3][byte];
  }
  return tables[0];
}

// The shortest field that covers `bits`.
Field Covering(uint8_t bits) {
  Field best = {.bits = 8};
  for (int shift = 0; shift < 8; ++shift) {
    const int width = std::bit_width(std::rotr(bits, shift));
    if (width < best.bits) best = {width, shift};
  }
  return best;
}

// Whether some hundreds of `bytes` collide about as often as `bits` random bits
// would. That is far cheaper to find than their entropy.
bool LooksRandom(std::span<const uint8_t> bytes, int bits) {
  std::array<uint16_t, 256> counts{};
  uint64_t taken = 0;
  uint64_t collisions = 0;
  const size_t step = bytes.size() / 640 | 1;
  for (size_t i = 0; i < bytes.size(); i += step, ++taken) {
    collisions += counts[bytes[i]]++;
  }
  return (collisions << bits) * 16 <= taken * (taken - 1) * 9;
}

// Plans one plane from its sampled bytes.
class Planner {
 public:
  // Without `builds`, a code's size is estimated but the code is not built.
  Planner(std::span<const uint8_t> bytes, size_t count, int width,
          const Effort& effort, bool builds)
      : bytes_(bytes),
        sampled_(bytes.size()),
        count_(count),
        miss_bits_(8 * MissBytes(width)),
        effort_(effort),
        builds_(builds) {}

  // Returns the expected bits. A float's top plane starts with
  // `leading_bits` of sign and exponent.
  float Plan(int leading_bits, PlaneCode& plane) {
    uint8_t any = 0;
    uint8_t all = UINT8_MAX;
    for (const uint8_t byte : bytes_) {
      any |= byte;
      all &= byte;
    }
    plane.field = Covering(any ^ all);
    plane.fill = all & ~plane.field.mask();
    if (any == all ||
        (leading_bits == 0 && LooksRandom(bytes_, plane.field.bits))) {
      return plane.field.bits;
    }
    counts_ = CountBytes(bytes_);
    const float uncoded = PlanField(plane);
    // Coding a second plane doubles the time, so it must gain more.
    const float worthwhile = uncoded - (leading_bits > 0 ? 0.05F : 0.15F);
    PlaneCode coded = {.fill = std::nullopt};
    const bool exponent_alone = !effort_.codes_mantissa && leading_bits > 0;
    const float bits = PlanCode(exponent_alone ? 8 - leading_bits : 0,
                                exponent_alone, worthwhile, coded);
    if (bits >= worthwhile) return uncoded;
    plane = std::move(coded);
    return bits;
  }

 private:
  // Leaves out of the field the bits that vary so seldom that misses cost less.
  float PlanField(PlaneCode& plane) const {
    uint8_t varying = 0;
    uint8_t usual = 0;
    Counts folded = counts_;
    for (int bit = 7; bit >= 0; --bit) {
      const size_t half = size_t{1} << bit;
      uint32_t ones = 0;
      for (size_t low = 0; low < half; ++low) {
        ones += folded[half + low];
        folded[low] += folded[half + low];
      }
      if (2 * ones > sampled_) usual |= 1 << bit;
      if (std::min<float>(ones, sampled_ - ones) * miss_bits_ > sampled_) {
        varying |= 1 << bit;
      }
    }
    plane.field = Covering(varying);
    const uint8_t fixed = ~plane.field.mask();
    plane.fill = usual & fixed;
    uint32_t misses = 0;
    for (uint32_t byte = 0; byte < 256; ++byte) {
      misses += (byte & fixed) == *plane.fill ? 0 : counts_[byte];
    }
    return plane.field.bits + misses / sampled_ * miss_bits_;
  }

  // How many low bits, `least` or more, are too close to random to code. Sets
  // `weights` to the counts of the symbols above them, and `bits` to the size
  // that an ideal code would reach.
  int ChooseRawBits(int least, std::array<float, 256>& weights,
                    float& bits) const {
    // Each symbol takes half a byte in the code and time to look up, and in a
    // sample makes the entropy seem lower than it is.
    const float symbol_charge = 4 / count_ + effort_.symbol_charge +
                                (sampled_ < count_ ? 1.44F / sampled_ : 0);
    std::array<float, 256> merged;
    std::ranges::copy(counts_, merged.begin());
    float best = 9;
    int best_raw = 0;
    for (int raw = 0; raw < 8; ++raw) {
      const int size = 256 >> raw;
      if (raw >= least) {
        float entropy = 0;
        int symbols = 0;
        for (int symbol = 0; symbol < size; ++symbol) {
          if (merged[symbol] == 0) continue;
          entropy += Surprise(merged[symbol] / sampled_);
          ++symbols;
        }
        // No symbol is shorter than a bit.
        const float cost =
            raw + std::max(entropy, 1.0F) + symbols * symbol_charge;
        if (symbols < 2 || cost > best + 0.1F) break;
        if (cost < best) {
          best = cost;
          best_raw = raw;
          bits = raw + std::max(entropy, 1.0F);
          std::fill(std::copy_n(merged.begin(), size, weights.begin()),
                    weights.end(), 0);
        }
      }
      for (int i = 0; i < size / 2; ++i)
        merged[i] = merged[2 * i] + merged[2 * i + 1];
    }
    return best_raw;
  }

  // Symbols beside a rare one are likely to occur, though the sample has none.
  static void AddUnseen(std::array<float, 256>& weights, int size) {
    const std::array<float, 256> seen = weights;
    for (int symbol = 0; symbol < size; ++symbol) {
      if (seen[symbol] == 0 || seen[symbol] > 8) continue;
      for (int near = std::max(symbol - 4, 0);
           near < std::min(symbol + 3, size); ++near) {
        weights[near] =
            std::max(weights[near], 0.5F / (1 + std::abs(near - symbol)));
      }
    }
  }

  // Gives up, returning `limit`, if not even an ideal code is below it.
  float PlanCode(int least_raw, bool chain, float limit,
                 PlaneCode& plane) const {
    std::array<float, 256> weights;
    float bits = limit;
    plane.field = {.bits = ChooseRawBits(least_raw, weights, bits)};
    if (bits >= limit) return limit;
    if (!builds_) return bits + 0.05F;
    if (sampled_ < count_) AddUnseen(weights, 256 >> plane.field.bits);
    const CodeCharges charges = {
        .visit = effort_.visit_charge,
        .parents = chain ? 1.0F : 0.0F,
        // Its time, its padding in each block, and its place in the code.
        .level = effort_.level_charge / kBlockValues + 12 / count_,
        .miss = miss_bits_};
    plane.code = BuildPrefixCode(weights, charges, bits);
    const size_t table = plane.code.symbols.size() + plane.code.levels.size();
    return plane.field.bits + bits + 8 * table / count_;
  }

  std::span<const uint8_t> bytes_;
  float sampled_;
  float count_;
  float miss_bits_;
  const Effort& effort_;
  bool builds_;
  Counts counts_{};
};

FloatAlignment Align(const Values& sample, DType dtype, const Effort& effort) {
  if (!IsWholeFloat(dtype)) return {AlignIntegers(sample), 0};
  return AlignFloats(sample, Info(dtype), effort.codes_mantissa ? 1 : 0);
}

absl::StatusOr<PlanePlan> Plan(const Values& sample, size_t count,
                               const FloatAlignment& aligned,
                               const Effort& effort, bool builds) {
  const auto& [alignment, leading_bits] = aligned;
  PlanePlan plan;
  plan.code.alignment = alignment;

  thread_local Scratch scratch;
  const size_t stride = sample.count() + simd::kSlack;
  NDWIRE_ASSIGN_OR_RETURN(const std::span memory,
                          scratch.Get(stride * sample.width));
  uint8_t* planes[kMaxWidth];
  for (int p = 0; p < sample.width; ++p)
    planes[p] = &AsOctets(memory)[p * stride];
  simd::SplitPlanes(sample.bytes.data(), sample.count(), alignment, planes);

  for (int p = 0; p < sample.width; ++p) {
    plan.bits += Planner({planes[p], sample.count()}, count, sample.width,
                         effort, builds)
                     .Plan(p + 1 == sample.width ? leading_bits : 0,
                           plan.code.planes[p]);
  }
  return plan;
}

}  // namespace

absl::StatusOr<PlanePlan> PlanPlanes(const Values& sample, size_t count,
                                     DType dtype, const Effort& effort) {
  return Plan(sample, count, Align(sample, dtype, effort), effort, true);
}

absl::StatusOr<PlanePlan> PlanIntegers(const Values& sample, size_t count,
                                       const Alignment& alignment,
                                       const Effort& effort) {
  return Plan(sample, count, {alignment, 0}, effort, true);
}

absl::StatusOr<float> EstimatePlanes(const Values& sample, size_t count,
                                     DType dtype, const Effort& effort) {
  NDWIRE_ASSIGN_OR_RETURN(
      const PlanePlan plan,
      Plan(sample, count, Align(sample, dtype, effort), effort, false));
  return plan.bits;
}

}  // namespace ndwire
