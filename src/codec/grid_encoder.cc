// Choosing the method and step of a grid chunk.

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <optional>
#include <vector>

#include "src/codec/bulk.h"
#include "src/codec/entropy.h"
#include "src/codec/grid.h"
#include "src/codec/grid_survey.h"
#include "src/codec/grid_writer.h"
#include "src/codec/lossless.h"
#include "src/simd/cast.h"
#include "src/simd/trellis.h"

namespace ndwire {
namespace {

// With more bits than this for a value, keeping all exactly may take fewer.
constexpr double kExactBits = 9;
// The size of `bits` is reached to within this share.
constexpr double kTolerance = 0.007;
// In fewer bytes the tables weigh so much that they come on top.
constexpr double kLeastBudget = 1024;

// The longest step that keeps values up to `largest` within `bound`. Rounding
// to the dtype moves a value in whole units of its last place, so the grid must
// come closer than the halfway mark to the first multiple beyond the bound.
double StepWithin(double bound, DType dtype, double largest) {
  int exponent = 0;
  std::frexp(largest, &exponent);
  double unit = std::ldexp(1.0, exponent - 1 - Info(dtype).mantissa_bits);
  double half = bound;
  while (unit > bound / 256 && unit > 0) {
    half = std::min(half, (std::floor(bound / unit) + 0.5) * unit);
    unit /= 2;
  }
  return 2 * half * (1 - 1.0 / 256);
}

// Nothing stands for a chunk that is better kept exactly.
using Attempt = absl::StatusOr<std::optional<GridChunk>>;

template <typename Real>
class Encoder {
 public:
  explicit Encoder(const GridInput<Real>& input)
      : input_(input), survey_(input.values), count_(input.values.size()) {}

  Attempt Within(double bound) {
    bound = std::min(bound, kLargest);
    const double largest = std::abs(survey_.median) + survey_.spread;
    const double step =
        StepWithin(bound, input_.type.dtype, std::min(largest, kLargest));
    if (survey_.sample.empty() || step < kSmallest) return std::nullopt;
    Grid<Real> grid = UniformGrid(step);
    // The difference that is compared with it is itself rounded.
    grid.limits.bound = bound * (1 - 2 * std::numeric_limits<Real>::epsilon());
    return WriteUniform(input_, grid, PyramidAt(step));
  }

  // `exact()` is the size that the values take as they are.
  template <typename Exact>
  Attempt AtBits(double bits, Exact exact) {
    // Room for the chunk's share of the framing and the index.
    const double whole = bits * count_ / 8;
    const double budget = whole - std::min(whole / 128, 128.0);
    // As for a normal distribution.
    const double level =
        WideLog2(std::max(survey_.scale, kSmallest)) + 2.4 - bits;
    const bool usable = survey_.scale > kSmallest * (1 << 20) &&
                        survey_.spread < kLargest / (1 << 20);
    Pyramid pyramid;
    std::optional<double> trellis;
    if (usable) pyramid = PyramidAt(Exp2(level));
    if (usable && pyramid.passes.empty() && budget >= kLeastBudget) {
      trellis = survey_.TrellisLevel(bits);
    }
    if (!trellis || bits > kExactBits) {
      NDWIRE_ASSIGN_OR_RETURN(const size_t size, exact());
      if (size <= budget * (1 + kTolerance) || !usable) return std::nullopt;
    }
    if (trellis) return OnTrellis(*trellis, budget);
    return OnUniform(level, budget, pyramid);
  }

 private:
  // Between these, sums and inverses of steps stay finite and normal.
  static constexpr double kSmallest = 16.0 * std::numeric_limits<Real>::min();
  static constexpr double kLargest = std::numeric_limits<Real>::max() / 16;

  Pyramid PyramidAt(double step) const {
    return ChoosePyramid(input_.values, input_.type, survey_, step);
  }

  // `reach` is the furthest that a code goes, in steps.
  Grid<Real> MakeGrid(Real centre, double step, double reach) const {
    step = std::clamp(step, kSmallest, kLargest);
    const double far =
        std::min(std::max(kFar * survey_.spread, 2 * step), reach * step);
    const auto finite = [](double value) {
      return static_cast<Real>(std::clamp(value, -kLargest, kLargest));
    };
    return {centre,
            static_cast<Real>(step),
            {finite(survey_.median - far), finite(survey_.median + far),
             static_cast<Real>(8 * step)}};
  }
  Grid<Real> UniformGrid(double step) const {
    // Zero is a point of the grid, unless it is far from the values.
    const bool near =
        std::abs(survey_.median) < 1024 * step || survey_.many_zeros;
    return MakeGrid(near ? 0 : survey_.median, step, kLargest);
  }
  Grid<Real> TrellisGrid(double level) const {
    return MakeGrid(survey_.centre, Exp2(level), simd::kTrellisReach);
  }

  Attempt OnUniform(double level, double budget, const Pyramid& pyramid) const {
    bool sparse = false;
    const auto write = [&](double at) {
      Grid<Real> grid = UniformGrid(Exp2(level = at));
      grid.sparse = sparse;
      return WriteUniform(input_, grid, pyramid);
    };
    if (budget < kLeastBudget) return write(level);
    NDWIRE_ASSIGN_OR_RETURN(const std::optional<GridChunk> chunk,
                            Search(level, budget, write));
    if (!chunk || chunk->bytes.size() >= budget * (1 - kTolerance))
      return chunk;
    // The size jumps where the coder turns to a bitmap, which then serves finer
    // steps better too.
    sparse = true;
    return Search(level, budget, write);
  }

  Attempt OnTrellis(double level, double budget) const {
    // A code fits its own sample better than it fits the rest.
    constexpr double kOptimism = 0.007;
    const std::vector<size_t> columns =
        survey_.BiasColumns(input_.values, input_.type.row);
    const double kept = columns.empty() ? 0
                                        : 6.0 * DTypeSize(input_.type.dtype) *
                                              columns.size() / input_.type.row;
    for (int tries = 0; tries < 3; ++tries) {
      NDWIRE_ASSIGN_OR_RETURN(
          const float expected,
          EstimateTrellis<Real>(survey_.sample, count_, TrellisGrid(level)));
      const double excess =
          expected + kOptimism + kept - 8 * (budget - 64) / count_;
      level += excess;
      if (std::abs(excess) < 0.025 * expected) break;
    }
    return Search(level, budget, [&](double at) {
      return WriteTrellis(input_, TrellisGrid(at), columns);
    });
  }

  // Finds the level at which `write` takes `budget` bytes. A bit more for each
  // value is about half the step; for sparse codes, less.
  template <typename Write>
  Attempt Search(double level, double budget, Write write) const {
    struct Point {
      double level;
      double excess;
    };
    std::optional<Point> over;
    std::optional<Point> under;
    std::optional<Point> last;
    // Any finer, and the values at the ends would have no code.
    const double finest =
        WideLog2(survey_.spread) + 4 - std::numeric_limits<Real>::digits;
    constexpr int kMostTries = 16;
    for (int tries = 0; tries < kMostTries; ++tries) {
      level = std::max(level, finest);
      NDWIRE_ASSIGN_OR_RETURN(const GridChunk chunk, write(level));
      // Many kept values must not coarsen the others.
      const double size = chunk.bytes.size() - chunk.kept_bytes +
                          std::min<double>(chunk.kept_bytes, budget / 16);
      if (std::abs(size - budget) <= budget * kTolerance) return chunk;
      if (size < budget && level == finest) return chunk;
      const Point here = {level, 8 * (size - budget) / count_};
      (here.excess > 0 ? over : under) = here;
      if (over && under) {
        if (std::abs(under->level - over->level) < 0.002) break;
        const double share = over->excess / (over->excess - under->excess);
        level = over->level +
                std::clamp(share, 0.1, 0.9) * (under->level - over->level);
      } else {
        const double slope =
            last ? (last->excess - here.excess) / (level - last->level) : 1;
        level += std::clamp(here.excess / std::clamp(slope, 0.1, 1.0), -8., 8.);
      }
      last = here;
    }
    if (!under) return std::nullopt;
    return write(under->level);
  }

  const GridInput<Real>& input_;
  Survey<Real> survey_;
  size_t count_;
};

// Valid until this thread calls again.
template <typename Real>
absl::StatusOr<std::span<const Real>> AsReals(
    DType dtype, std::span<const std::byte> values) {
  const size_t count = values.size() / DTypeSize(dtype);
  const std::byte* reals = values.data();
  if (dtype != DTypeOf<Real>() ||
      reinterpret_cast<uintptr_t>(reals) % alignof(Real) != 0) {
    thread_local Scratch scratch;
    NDWIRE_ASSIGN_OR_RETURN(const std::span copy,
                            scratch.Get(count * sizeof(Real)));
    simd::Cast(dtype, reals, DTypeOf<Real>(), copy.data(), count,
               Stores::kCached);
    reals = copy.data();
  }
  return std::span(reinterpret_cast<const Real*>(reals), count);
}

template <typename Real>
absl::StatusOr<simd::ValueRange> BulkRangeAs(
    DType dtype, std::span<const std::byte> values) {
  NDWIRE_ASSIGN_OR_RETURN(const std::span reals, AsReals<Real>(dtype, values));
  const simd::ValueRange all =
      simd::FiniteRange(dtype, values.data(), reals.size());
  const Survey<Real> survey(reals);
  if (survey.spread == 0) return FindBulk(reals, survey.median);
  const simd::ValueRange near = Surroundings(survey.most);
  if (all.low >= near.low && all.high <= near.high) return all;
  return GrowToGap(reals, survey.most);
}

template <typename Real>
absl::StatusOr<size_t> EncodeAs(const GridTarget& target, const ChunkType& type,
                                std::span<const std::byte> values,
                                std::span<std::byte> out, ErrorSums& errors) {
  NDWIRE_ASSIGN_OR_RETURN(const std::span reals,
                          AsReals<Real>(type.dtype, values));
  const GridInput<Real> input = {type, values, reals};

  size_t exact_size = 0;
  const auto exact = [&]() -> absl::StatusOr<size_t> {
    if (exact_size > 0) return exact_size;
    out[0] = static_cast<std::byte>(GridMethod::kExact);
    NDWIRE_ASSIGN_OR_RETURN(exact_size,
                            EncodeChunk({}, type, values, out.subspan(1)));
    return ++exact_size;
  };
  Encoder<Real> encoder(input);
  NDWIRE_ASSIGN_OR_RETURN(const std::optional<GridChunk> chunk,
                          target.bits > 0 ? encoder.AtBits(target.bits, exact)
                                          : encoder.Within(target.bound));
  errors = {};
  if (!chunk) return exact();
  const size_t size = chunk->bytes.size();
  if (exact_size > 0 || 8 * size > kExactBits * reals.size()) {
    NDWIRE_RETURN_IF_ERROR(exact().status());
    if (exact_size <= size) return exact_size;
  }
  errors = chunk->errors;
  std::memcpy(out.data(), chunk->bytes.data(), size);
  return size;
}

}  // namespace

absl::StatusOr<simd::ValueRange> BulkRange(DType dtype,
                                           std::span<const std::byte> values) {
  return dtype == DType::kFloat64 ? BulkRangeAs<double>(dtype, values)
                                  : BulkRangeAs<float>(dtype, values);
}

size_t GridBound(size_t size) { return 1 + LosslessBound(size); }

absl::StatusOr<size_t> EncodeGrid(const GridTarget& target,
                                  const ChunkType& type,
                                  std::span<const std::byte> values,
                                  std::span<std::byte> out, ErrorSums& errors) {
  return type.dtype == DType::kFloat64
             ? EncodeAs<double>(target, type, values, out, errors)
             : EncodeAs<float>(target, type, values, out, errors);
}

}  // namespace ndwire
