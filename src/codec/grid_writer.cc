#include "src/codec/grid_writer.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "src/codec/cursor.h"
#include "src/codec/method_writers.h"
#include "src/scalar/little_endian.h"
#include "src/scalar/trellis.h"
#include "src/simd/cast.h"
#include "src/simd/copy.h"
#include "src/simd/trellis.h"

namespace ndwire {
namespace {

// A hundredth of a bit is 1.4% of squared error, so the code is nearly exact.
constexpr Effort kTrellisEffort = {32768, false, 0.01F, 8, 0.0002F, 1, 1};
constexpr Effort kUniformEffort = {8192, false, 0.02F, 20, 0.001F, 1, 1};

// The bytes of a chunk as they grow, and what is learnt of its errors.
template <typename Real>
class Output {
 public:
  Output(const GridInput<Real>& input, const Grid<Real>& grid)
      : input_(input), grid_(grid), out_({}) {}

  absl::Status Start(GridMethod method) {
    thread_local Scratch bytes;
    thread_local Scratch kept;
    thread_local Scratch strip;
    // For the codes, and the positions and values if all are kept.
    const size_t count = input_.values.size();
    NDWIRE_ASSIGN_OR_RETURN(room_,
                            bytes.Get(3 * LosslessBound(count * sizeof(Real)) +
                                      kMaxGridPasses * LosslessBound(64)));
    NDWIRE_ASSIGN_OR_RETURN(kept_, RoomFor<uint32_t>(kept, count));
    NDWIRE_ASSIGN_OR_RETURN(strip_, RoomFor<Real>(strip, 2 * kTrellisStrip));
    out_ = OutCursor(AsOctets(room_));
    out_.Put(static_cast<uint8_t>(method), 1);
    PutReal(grid_.centre);
    return absl::OkStatus();
  }

  OutCursor& cursor() { return out_; }
  void PutReal(Real value) {
    out_.Put(std::bit_cast<GridCode<Real>>(value), sizeof(Real));
  }
  // Appends the inner chunk that `write(room)` makes.
  template <typename Write>
  absl::Status PutInner(Write write) {
    uint8_t* const prefix = out_.Take(sizeof(uint32_t));
    NDWIRE_ASSIGN_OR_RETURN(const size_t size, write(out_.rest()));
    StoreLittle<uint32_t>(size, prefix);
    out_.Take(size);
    return absl::OkStatus();
  }

  // Room for a strip of decoded values in the chunk's own dtype.
  std::byte* strip() { return reinterpret_cast<std::byte*>(strip_); }
  // Compares up to a strip of them with the values from `first` on.
  void Measure(const std::byte* rounded, size_t first, size_t count) {
    const auto* decoded = reinterpret_cast<const Real*>(rounded);
    if (input_.type.dtype != DTypeOf<Real>()) {
      decoded = strip_ + kTrellisStrip;
      simd::Cast(input_.type.dtype, rounded, DTypeOf<Real>(),
                 strip() + kTrellisStrip * sizeof(Real), count,
                 Stores::kCached);
    }
    const simd::Deviation found = simd::GridKernels<Real>::Best().measure(
        &input_.values[first], decoded, count, grid_.limits, grid_.step, first,
        kept_ + kept_count_);
    errors_.max = std::max(errors_.max, found.max);
    errors_.squares += found.squares;
    kept_count_ += found.kept;
  }

  // After all values are measured.
  absl::StatusOr<GridChunk> Finish() {
    out_.Put(kept_count_, sizeof(uint32_t));
    const size_t before = size();
    if (kept_count_ > 0) NDWIRE_RETURN_IF_ERROR(PutKept());
    return GridChunk{room_.first(size()), size() - before, errors_};
  }

 private:
  size_t size() const { return room_.size() - out_.rest().size(); }

  absl::Status PutKept() {
    const size_t width = DTypeSize(input_.type.dtype);
    thread_local Scratch scratch;
    NDWIRE_ASSIGN_OR_RETURN(const std::span values,
                            scratch.Get(kept_count_ * width));
    for (size_t i = 0; i < kept_count_; ++i) {
      std::memcpy(&values[i * width], &input_.bytes[kept_[i] * width], width);
    }
    const auto put = [&](DType dtype, std::span<const std::byte> bytes) {
      return PutInner([&](std::span<uint8_t> room) {
        return EncodeChunk({}, {dtype}, bytes, std::as_writable_bytes(room));
      });
    };
    NDWIRE_RETURN_IF_ERROR(
        put(DType::kUint32, std::as_bytes(std::span(kept_, kept_count_))));
    return put(input_.type.dtype, values);
  }

  const GridInput<Real>& input_;
  const Grid<Real>& grid_;
  std::span<std::byte> room_;
  OutCursor out_;
  Real* strip_ = nullptr;
  uint32_t* kept_ = nullptr;
  size_t kept_count_ = 0;
  ErrorSums errors_;
};

// The values in the order of their codes.
template <typename Real>
absl::StatusOr<const Real*> SplitAll(std::span<const Real> values,
                                     const GridPasses& passes) {
  if (passes.empty()) return values.data();
  thread_local Scratch scratch;
  const size_t half = EvenCount(passes[0]);
  NDWIRE_ASSIGN_OR_RETURN(Real* const sorted,
                          RoomFor<Real>(scratch, values.size() + 2 * half));
  const Real* from = values.data();
  for (size_t p = 0; p < passes.size(); ++p) {
    Real* const evens =
        p + 1 == passes.size() ? sorted : sorted + values.size() + p % 2 * half;
    simd::GridKernels<Real>::Best().split(passes[p], from, evens,
                                          sorted + EvenCount(passes[p]));
    from = evens;
  }
  return sorted;
}

// The codes are narrowed, by way of `room`.
template <typename Real>
absl::Status PutCodes(const std::byte* codes, size_t count, bool sparse,
                      std::byte* room, Output<Real>& output) {
  const size_t width = simd::GridKernels<Real>::Best().code_width(codes, count);
  output.cursor().Put(width, 1);
  simd::Cast(CodeType(sizeof(Real)), codes, CodeType(width), room, count,
             Stores::kCached);
  if constexpr (std::endian::native == std::endian::big) {
    simd::SwapBytes(room, room, count, width);
  }
  const Chunk chunk = {
      .values = {{room, count * width}, static_cast<int>(width)},
      .type = {kIntegers},
      .effort = &kUniformEffort,
      .residuals = true};
  return output.PutInner([&](std::span<uint8_t> out) {
    const Written size = sparse && !IsConstant(chunk.values)
                             ? WriteSparse(chunk, 0, out)
                             : kTooLarge;
    return size.ok() && *size == kTooLarge ? WriteChunk(chunk, out) : size;
  });
}

// Leaves the low bits of a code as they are, but for those that are needed to
// follow the slope of the distribution.
absl::StatusOr<PlanePlan> PlanTrellis(const Values& sample, size_t count) {
  // The geometric mean, which a long tail does not move.
  size_t lengths = 0;
  size_t taken = 0;
  for (size_t i = 0; i < sample.count(); i += 7, ++taken) {
    lengths += std::bit_width(LoadLittle<uint16_t>(&sample.bytes[2 * i]));
  }
  const int raw = std::clamp(static_cast<int>(lengths / taken) - 3, 0, 8);
  return PlanIntegers(sample, count,
                      {.width = 2, .rotation = raw == 0 ? 0 : 8 - raw},
                      kTrellisEffort);
}

}  // namespace

template <typename Real>
absl::StatusOr<GridChunk> WriteUniform(const GridInput<Real>& input,
                                       const Grid<Real>& grid,
                                       const Pyramid& pyramid) {
  const GridPasses& passes = pyramid.passes;
  const auto step = [&](size_t pass) -> Real {
    return grid.step * pyramid.shares[pass];
  };
  Output<Real> output(input, grid);
  NDWIRE_RETURN_IF_ERROR(output.Start(GridMethod::kUniform));
  output.cursor().Put(passes.size(), 1);
  for (size_t p = 0; p < passes.size(); ++p) {
    output.cursor().Put(passes[p].length, sizeof(uint32_t));
    output.cursor().Put(passes[p].inner, sizeof(uint32_t));
    output.cursor().Put(passes[p].cubic ? 1 : 0, 1);
    output.PutReal(step(p));
  }
  output.PutReal(step(passes.size()));

  const size_t count = input.values.size();
  thread_local Scratch scratch;
  NDWIRE_ASSIGN_OR_RETURN(Real* const decoded,
                          RoomFor<Real>(scratch, 2 * count));
  const std::span codes =
      std::as_writable_bytes(std::span(decoded + count, count));
  NDWIRE_ASSIGN_OR_RETURN(const Real* const sorted,
                          SplitAll(input.values, passes));
  const auto quantize = simd::GridKernels<Real>::Best().quantize;
  NDWIRE_RETURN_IF_ERROR(Rebuild(
      passes, count, grid.centre, decoded,
      [&](size_t pass, size_t first, std::span<Real> predicted) {
        quantize(sorted + first, predicted.size(), step(pass), grid.limits,
                 predicted.data(), &codes[first * sizeof(Real)]);
      }));
  const simd::Caster round(DTypeOf<Real>(), input.type.dtype);
  for (size_t i = 0; i < count; i += kTrellisStrip) {
    const size_t size = std::min(kTrellisStrip, count - i);
    auto* const exact = reinterpret_cast<std::byte*>(decoded + i);
    std::byte* const rounded =
        input.type.dtype == DTypeOf<Real>() ? exact : output.strip();
    round(exact, rounded, size);
    output.Measure(rounded, i, size);
  }

  NDWIRE_RETURN_IF_ERROR(
      ForEachCodeChunk(passes, count, [&](size_t begin, size_t end) {
        return PutCodes(&codes[begin * sizeof(Real)], end - begin, grid.sparse,
                        reinterpret_cast<std::byte*>(decoded), output);
      }));
  return output.Finish();
}

template <typename Real>
absl::StatusOr<GridChunk> WriteTrellis(const GridInput<Real>& input,
                                       const Grid<Real>& grid,
                                       std::span<const size_t> exact_columns) {
  Output<Real> output(input, grid);
  NDWIRE_RETURN_IF_ERROR(output.Start(GridMethod::kTrellis));
  output.PutReal(grid.step);

  const size_t count = input.values.size();
  thread_local Scratch scratch;
  NDWIRE_ASSIGN_OR_RETURN(const std::span codes,
                          scratch.Get(2 * (count + kTrellisLanes)));
  const auto kernels = simd::TrellisKernels<Real>::Best();
  for (size_t i = 0; i < count; i += kTrellisStrip) {
    const size_t size = std::min(kTrellisStrip, count - i);
    const Real* const values = &input.values[i];
    kernels.search(values, size, grid.centre, grid.step, &codes[2 * i],
                   i + size < count ? values + size : values);
    kernels.follow(&codes[2 * i], size, grid.centre, grid.step,
                   input.type.dtype, output.strip(), Stores::kCached);
    for (const size_t column : exact_columns) {
      // All ones is a NaN in every dtype, and a NaN misses every bound.
      const size_t row = input.type.row;
      const size_t width = DTypeSize(input.type.dtype);
      for (size_t at = (column + row - i % row) % row; at < size; at += row) {
        std::memset(output.strip() + at * width, 0xFF, width);
      }
    }
    output.Measure(output.strip(), i, size);
  }

  const Chunk chunk = {
      {codes.first(2 * count), 2}, {kIntegers}, &kTrellisEffort};
  const size_t most = kTrellisEffort.sample_bytes;
  NDWIRE_ASSIGN_OR_RETURN(const std::span sample_room,
                          chunk.Room(Chunk::Use::kSample, most));
  NDWIRE_ASSIGN_OR_RETURN(
      const PlanePlan plan,
      PlanTrellis(TakeSample(chunk.values, most, sample_room.data()), count));
  NDWIRE_RETURN_IF_ERROR(output.PutInner([&](std::span<uint8_t> room) {
    const Written size = WritePlanes(chunk, plan, room);
    return size.ok() && *size == kTooLarge ? WriteChunk(chunk, room) : size;
  }));
  return output.Finish();
}

template <typename Real>
absl::StatusOr<float> EstimateTrellis(std::span<const Real> sample,
                                      size_t count, const Grid<Real>& grid) {
  std::array<std::byte, 2 * kTrellisStrip> codes;
  simd::TrellisKernels<Real>::Best().search(sample.data(), sample.size(),
                                            grid.centre, grid.step,
                                            codes.data(), sample.data());
  NDWIRE_ASSIGN_OR_RETURN(
      const PlanePlan plan,
      PlanTrellis({std::span(codes).first(2 * sample.size()), 2}, count));
  return plan.bits;
}

#define NDWIRE_INSTANTIATE(Real)                                           \
  template absl::StatusOr<GridChunk> WriteUniform(                         \
      const GridInput<Real>&, const Grid<Real>&, const Pyramid&);          \
  template absl::StatusOr<GridChunk> WriteTrellis(                         \
      const GridInput<Real>&, const Grid<Real>&, std::span<const size_t>); \
  template absl::StatusOr<float> EstimateTrellis(std::span<const Real>,    \
                                                 size_t, const Grid<Real>&)
NDWIRE_INSTANTIATE(float);
NDWIRE_INSTANTIATE(double);

}  // namespace ndwire
