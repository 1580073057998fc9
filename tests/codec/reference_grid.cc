#include "tests/codec/reference_grid.h"

#include <bit>
#include <cstdint>
#include <optional>
#include <type_traits>
#include <utility>

#include "tests/codec/reference_decoder.h"

namespace ndwire {
namespace {

template <typename Real>
class Decoder {
 public:
  explicit Decoder(std::span<const std::byte> chunk) : rest_(chunk) {}

  std::vector<Real> Decode(size_t count) {
    const uint64_t method = Number(1);
    std::vector<Real> values;
    if (method == 0) {
      const auto all = ReferenceDecode(rest_, sizeof(Real), count);
      for (const uint64_t bits : all.value()) values.push_back(AsReal(bits));
      return values;
    }
    values = method == 1 ? Uniform(count) : Trellis(count);
    if (const size_t kept = Number(4); kept > 0) {
      const std::vector<uint64_t> positions = Inner(4, kept);
      const std::vector<uint64_t> exact = Inner(sizeof(Real), kept);
      for (size_t i = 0; i < kept; ++i) {
        values.at(positions[i]) = AsReal(exact[i]);
      }
    }
    return rest_.empty() ? values : std::vector<Real>();
  }

 private:
  using Signed = std::conditional_t<sizeof(Real) == 4, int32_t, int64_t>;
  struct Pass {
    size_t outer, length, inner;
    bool cubic;
    Real step;
    size_t odds() const { return outer * (length / 2) * inner; }
  };

  static Real AsReal(uint64_t bits) {
    return std::bit_cast<Real>(static_cast<Signed>(bits));
  }
  uint64_t Number(size_t size) {
    uint64_t number = 0;
    for (size_t i = 0; i < size; ++i) {
      number |= static_cast<uint64_t>(rest_[i]) << 8 * i;
    }
    rest_ = rest_.subspan(size);
    return number;
  }
  Real NextReal() { return AsReal(Number(sizeof(Real))); }
  std::vector<uint64_t> Inner(int width, size_t count) {
    const size_t size = Number(4);
    const auto values = ReferenceDecode(rest_.first(size), width, count);
    rest_ = rest_.subspan(size);
    return values.value();
  }

  std::vector<Real> Trellis(size_t count) {
    const Real centre = NextReal();
    const Real step = NextReal();
    std::vector<Real> values;
    std::vector<int> next;
    for (const int code : Inner(2, count)) {
      const size_t i = values.size();
      const int state = i % 8192 < 64 ? 0 : next[i - 64];
      const int point = code % 2 == state % 2 ? code : -code - 1;
      values.push_back(centre + (point + Real{0.5}) * step);
      next.push_back(state >> 1 ^ (point & 1 ? 5 : 0) ^ (point & 2 ? 2 : 0));
    }
    return values;
  }

  std::vector<Real> Uniform(size_t count) {
    const Real centre = NextReal();
    std::vector<Pass> passes(Number(1));
    for (Pass& pass : passes) {
      pass = {0, Number(4), Number(4), Number(1) == 1, NextReal()};
      pass.outer = count / pass.length / pass.inner;
      count -= pass.odds();
    }
    const Real step = NextReal();
    std::vector<Real> values;
    std::vector<Signed> codes;
    size_t together = count;
    for (size_t p = passes.size(); p-- > 0; together += passes[p].odds()) {
      if (passes[p].odds() >= 16384)
        AddCodes(std::exchange(together, 0), codes);
    }
    AddCodes(together, codes);
    values.resize(count);
    for (size_t i = 0; i < count; ++i) values[i] = centre + codes[i] * step;
    for (size_t p = passes.size(); p-- > 0;) {
      values = Refine(passes[p], values, &codes[values.size()]);
    }
    return values;
  }

  void AddCodes(size_t count, std::vector<Signed>& codes) {
    for (const uint64_t stored : Inner(Number(1), count)) {
      const auto half = static_cast<Signed>(stored / 2);
      codes.push_back(stored % 2 == 0 ? half : -half - 1);
    }
  }

  static std::vector<Real> Refine(const Pass& pass,
                                  const std::vector<Real>& evens,
                                  const Signed* codes) {
    const size_t half = (pass.length + 1) / 2;
    std::vector<Real> values(evens.size() + pass.odds());
    for (size_t at = 0; at < values.size(); ++at) {
      const size_t position = at / pass.inner % pass.length;
      const auto even = [&](size_t i, bool counts) -> std::optional<Real> {
        if (i >= half || !counts) return std::nullopt;
        const size_t slab = at / pass.inner / pass.length;
        return evens[(slab * half + i) * pass.inner + at % pass.inner];
      };
      const size_t i = position / 2;
      values[at] = *even(i, true);
      if (position % 2 == 0) continue;
      values[at] = Predict(even(i - 1, pass.cubic), values[at],
                           even(i + 1, true), even(i + 2, pass.cubic)) +
                   *codes++ * pass.step;
    }
    return values;
  }

  static Real Predict(std::optional<Real> a, Real b, std::optional<Real> c,
                      std::optional<Real> d) {
    const auto mid = [](Real x, Real y) { return (x + y) * Real{0.5}; };
    if (!c) return a ? b + mid(b, -*a) : b;
    const Real middle = mid(b, *c);
    if (a && d) return middle + (middle - mid(*a, *d)) * Real{0.125};
    if (a) return middle + (b - mid(*a, *c)) * Real{0.25};
    if (d) return middle + (*c - mid(*d, b)) * Real{0.25};
    return middle;
  }

  std::span<const std::byte> rest_;
};

}  // namespace

template <typename Real>
std::vector<Real> ReferenceDecodeGrid(std::span<const std::byte> chunk,
                                      size_t count) {
  return Decoder<Real>(chunk).Decode(count);
}

template std::vector<float> ReferenceDecodeGrid(std::span<const std::byte>,
                                                size_t);
template std::vector<double> ReferenceDecodeGrid(std::span<const std::byte>,
                                                 size_t);

}  // namespace ndwire
