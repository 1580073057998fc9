#include "src/codec/grid_survey.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numeric>

#include "src/codec/bulk.h"
#include "src/codec/entropy.h"
#include "src/scalar/trellis.h"
#include "src/simd/trellis.h"

namespace ndwire {
namespace {

// Below `size`, and evenly spread for successive `i`: by multiples of 2^32
// divided by the golden ratio.
size_t Scattered(size_t i, size_t size) {
  return uint64_t{static_cast<uint32_t>(i * 0x9E3779B9U)} * size >> 32;
}

template <typename Real>
Real Median(std::span<Real> values) {
  const auto middle = values.begin() + values.size() / 2;
  std::nth_element(values.begin(), middle, values.end());
  // Which of two zeros comes there differs between libraries.
  return *middle + 0;
}

// The sample on a plain grid.
struct Trial {
  double entropy = 0;
  // The same if a code and its negative had one length, as on a trellis.
  double even_entropy = 0;
  // In squared steps.
  double error = 0;
};

template <typename Real>
Trial TryGrid(std::span<const Real> sample, size_t stride, Real centre,
              double step) {
  constexpr int kReach = 1023;
  std::array<uint16_t, 2 * kReach + 1> counts{};
  const auto inverse = static_cast<Real>(1 / step);
  Real squares = 0;
  float taken = 0;
  int reach = 0;
  for (size_t i = 0; i < sample.size(); i += stride, ++taken) {
    const Real steps =
        std::clamp<Real>((sample[i] - centre) * inverse, -kReach, kReach);
    const auto code = static_cast<int>(NearestCode(steps));
    ++counts[code + kReach];
    reach = std::max(reach, std::abs(code));
    squares += (steps - code) * (steps - code);
  }
  Trial trial = {.error = squares / taken};
  for (int code = -reach; code <= reach; ++code) {
    const float here = counts[kReach + code];
    trial.entropy += Surprise(here / taken);
    trial.even_entropy += Surprise((here + counts[kReach - code]) / 2 / taken);
  }
  return trial;
}

// An axis of the values that are left after some passes.
struct Axis {
  size_t length;
  // In the chunk.
  size_t stride;
};
using Axes = std::array<Axis, 3>;

GridPass PassAlong(const Axes& axes, size_t axis, bool cubic) {
  GridPass pass = {.length = axes[axis].length, .cubic = cubic};
  for (size_t a = 0; a < axis; ++a) pass.outer *= axes[a].length;
  for (size_t a = axis + 1; a < axes.size(); ++a) pass.inner *= axes[a].length;
  return pass;
}

// How well a pass predicts, as the mean logarithm of distances in steps.
struct Fit {
  double gain = 0;
  double miss = 0;
  bool cubic = false;
};

template <typename Real>
Fit FitAlong(const Real* values, const Axes& axes, size_t axis,
             const Survey<Real>& survey, double step) {
  std::array passes = {PassAlong(axes, axis, false),
                       PassAlong(axes, axis, true)};
  const size_t probes = std::clamp<size_t>(OddCount(passes[0]) / 128, 24, 128);
  // Differences far below a step all cost the same.
  const auto bits = [&](double difference) {
    return Log2(std::min(std::abs(difference) / step + 1.0 / 64, 1e30));
  };
  double plain = 0;
  std::array<double, 2> missed{};
  size_t finite = 0;
  for (size_t probe = 1; probe <= probes; ++probe) {
    const size_t odd = Scattered(probe, passes[0].odds());
    const auto stride = static_cast<ptrdiff_t>(axes[axis].stride);
    const Real* even = values + 2 * odd * stride;
    for (size_t a = 1; a < axes.size(); ++a) {
      const Axis& other = axes[(axis + a) % axes.size()];
      even += Scattered(probe * (probe + 97 * a), other.length) * other.stride;
    }
    std::array<double, 2> misses;
    for (const int kind : {0, 1}) {
      misses[kind] = WithStencil<Real>(passes[kind], odd, [&](auto predict) {
        return even[stride] - predict(even, 2 * stride);
      });
    }
    // Values that will be kept exactly have no say.
    const double offset = double{even[stride]} - survey.median;
    const double all =
        std::abs(offset) + std::abs(misses[0]) + std::abs(misses[1]);
    if (!(all < kFar * survey.spread)) continue;
    // A plain grid has a cheap code for a zero, wherever the median is.
    plain += bits(survey.many_zeros && even[stride] == 0 ? 0 : offset);
    for (const int kind : {0, 1}) missed[kind] += bits(misses[kind]);
    ++finite;
  }
  const double miss = std::min(missed[0], missed[1]);
  finite = std::max<size_t>(finite, 8);
  return {(plain - miss) / finite, miss / finite, missed[1] < missed[0]};
}

}  // namespace

template <typename Real>
Survey<Real>::Survey(std::span<const Real> values) {
  // Single values, each from its own stretch: neighbours are too much alike.
  const size_t taken = std::min(values.size(), kTrellisStrip);
  const uint64_t stretch = (uint64_t{values.size()} << 16) / taken;
  sample.resize(taken);
  size_t count = 0;
  for (size_t i = 0; i < taken; ++i) {
    const Real value =
        values[(i * stretch >> 16) + Scattered(i * i, stretch >> 16)];
    sample[count] = value;
    count += std::isfinite(value) ? 1 : 0;
  }
  sample.resize(count);
  if (count == 0) return;
  const double densest = Describe();
  if (spread <= 2 * kFar * densest) return;

  // So many values may be far that they have set the spread.
  const simd::ValueRange bulk = FindBulk<Real>(sample, median);
  const auto far = [&](Real value) {
    return value < bulk.low || value > bulk.high;
  };
  if (!bulk.empty() && std::erase_if(sample, far) > 0) Describe();
}

template <typename Real>
double Survey<Real>::Describe() {
  const size_t count = sample.size();
  std::array<Real, 127> few;
  const size_t size = std::min(few.size(), count);
  for (size_t i = 0; i < size; ++i) few[i] = sample[i * count / size];
  median = Median(std::span(few).first(size));
  std::sort(few.begin(), few.begin() + size);
  double densest = std::numeric_limits<double>::infinity();
  for (size_t i = size / 4; i < size; ++i) {
    densest = std::min(densest, double{few[i]} - few[i - size / 4]);
  }

  // Most groups have no outlier.
  constexpr size_t kGroups = 16;
  std::array<Real, kGroups> lows;
  std::array<Real, kGroups> highs;
  lows.fill(median);
  highs.fill(median);
  const size_t groups = std::clamp<size_t>(count / 2, 1, kGroups);
  for (size_t i = 0; i + groups <= count; i += groups) {
    for (size_t group = 0; group < groups; ++group) {
      lows[group] = std::min(lows[group], sample[i + group]);
      highs[group] = std::max(highs[group], sample[i + group]);
    }
  }
  const Real low = Median(std::span(lows).first(groups));
  const Real high = Median(std::span(highs).first(groups));
  most = {low, high};
  spread = double{high} - low;

  // Several sums at once, and in units of the spread so that none overflows.
  std::array<Real, kGroups> offsets{};
  std::array<Real, kGroups> distances{};
  const Real unit =
      std::max(high / 2 - low / 2, std::numeric_limits<Real>::min());
  for (size_t i = 0; i + groups <= count; i += groups) {
    for (size_t group = 0; group < groups; ++group) {
      const Real value = std::min(std::max(sample[i + group], low), high);
      const Real difference = (value / 2 - median / 2) / unit;
      offsets[group] += difference;
      distances[group] += std::abs(difference);
    }
  }
  const auto average = [&](const std::array<Real, kGroups>& sums) {
    return std::accumulate(sums.begin(), sums.end(), 0.0) * 2 / count * unit;
  };
  scale = average(distances);
  const double mean = median + average(offsets);
  centre = std::abs(mean) > scale / 16 ? static_cast<Real>(mean) : 0;
  many_zeros = std::ranges::count(sample, Real{0}) * 128 > std::ssize(sample);
  return densest;
}

template <typename Real>
std::optional<double> Survey<Real>::TrellisLevel(double bits) const {
  // A trellis has no point at zero.
  if (many_zeros) return std::nullopt;
  // Beyond this, a bit more is half the step.
  const double tried = std::min(bits, 5.0);
  // As for a normal distribution.
  double level = WideLog2(scale) + 2.37 - tried;
  Trial trial;
  for (const size_t stride : {7, 5, 3, 3, 3}) {
    trial = TryGrid<Real>(sample, stride, centre, Exp2(level));
    level += trial.entropy - tried;
    if (stride < 7 && std::abs(trial.entropy - tried) < 0.1) break;
  }
  // A grid's error is 1/12 of a squared step, and a trellis's about 1/15.
  const double error = Exp2(2 * (trial.even_entropy - trial.entropy)) / 15;
  if (std::abs(trial.entropy - tried) >= 0.1 ||
      (bits == tried ? trial.error : 1.0 / 12) < error) {
    return std::nullopt;
  }
  // A trellis has twice the points, and uses half of them at a time.
  level -= bits - tried + 1;
  const double furthest = std::max(most.high - centre, centre - most.low);
  if (furthest > 0.8 * simd::kTrellisReach * Exp2(level)) return std::nullopt;
  return level;
}

template <typename Real>
std::vector<size_t> Survey<Real>::BiasColumns(std::span<const Real> values,
                                              size_t row) const {
  constexpr size_t kProbes = 16;
  const size_t rows = row == 0 ? 0 : values.size() / row;
  std::vector<size_t> columns;
  for (size_t column = 0; rows >= kProbes && column < row; ++column) {
    const Real first = values[column];
    size_t alike = 1;
    while (alike < kProbes &&
           std::abs(values[alike * rows / kProbes * row + column] - first) <
               scale / 12) {
      ++alike;
    }
    if (alike == kProbes && std::abs(first - centre) > scale / 2)
      columns.push_back(column);
  }
  if (columns.size() * 128 > row) columns.clear();
  return columns;
}

template <typename Real>
Pyramid ChoosePyramid(std::span<const Real> values, const ChunkType& type,
                      const Survey<Real>& survey, double step) {
  const size_t count = values.size();
  const size_t row = type.row > 0 && count % type.row == 0 ? type.row : count;
  const bool has_sheets =
      type.sheet >= row && type.sheet % row == 0 && count % type.sheet == 0;
  const size_t sheet = has_sheets ? type.sheet : count;
  Axes axes = {{{count / sheet, sheet}, {sheet / row, row}, {row, 1}}};

  // Fewer values cannot pay for the description of a pass.
  constexpr size_t kLeast = 32;
  Pyramid pyramid;
  auto& [passes, shares] = pyramid;
  while (BaseCount(passes, count) > kLeast && passes.size() < kMaxGridPasses) {
    // The first must be clear of chance, and make up for the trellis.
    Fit best = {.gain = passes.empty() ? 0.6 : 0.2};
    std::optional<size_t> along;
    for (size_t axis = 0; axis < axes.size(); ++axis) {
      if (axes[axis].length < 2) continue;
      const Fit fit = FitAlong(values.data(), axes, axis, survey, step);
      if (fit.gain <= best.gain) continue;
      best = fit;
      along = axis;
    }
    if (!along) break;
    passes.push_back(PassAlong(axes, *along, best.cubic));
    axes[*along] = {passes.back().evens(), 2 * axes[*along].stride};
    // Where a pass misses by less than the errors of the values that it leans
    // on, a finer step for those saves more than it costs.
    shares.push_back(shares.back() * (best.miss < -2 ? 0.92F : 1));
  }
  return pyramid;
}

template struct Survey<float>;
template struct Survey<double>;
template Pyramid ChoosePyramid(std::span<const float>, const ChunkType&,
                               const Survey<float>&, double);
template Pyramid ChoosePyramid(std::span<const double>, const ChunkType&,
                               const Survey<double>&, double);

}  // namespace ndwire
