// Writing a chunk on a grid of a given step. grid_encoder.cc chooses the step.
// `Real` is float or double.

#ifndef NDWIRE_SRC_CODEC_GRID_WRITER_H_
#define NDWIRE_SRC_CODEC_GRID_WRITER_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/status/statusor.h"
#include "src/codec/codec.h"
#include "src/codec/error_sums.h"
#include "src/codec/grid_survey.h"
#include "src/simd/grid.h"

namespace ndwire {

template <typename Real>
struct GridInput {
  ChunkType type;
  std::span<const std::byte> bytes;
  // The same values.
  std::span<const Real> values;
};

template <typename Real>
struct Grid {
  Real centre;
  Real step;
  simd::GridLimits<Real> limits;
  // Whether a uniform grid marks its zeros in a bitmap, however few they are.
  bool sparse = false;
};

struct GridChunk {
  // Valid until this thread writes another.
  std::span<const std::byte> bytes;
  // How many of them hold the values that are kept exactly.
  size_t kept_bytes = 0;
  ErrorSums errors;
};

template <typename Real>
absl::StatusOr<GridChunk> WriteUniform(const GridInput<Real>& input,
                                       const Grid<Real>& grid,
                                       const Pyramid& pyramid);

// Keeps the values of `exact_columns` as they are.
template <typename Real>
absl::StatusOr<GridChunk> WriteTrellis(const GridInput<Real>& input,
                                       const Grid<Real>& grid,
                                       std::span<const size_t> exact_columns);

// About the bits that WriteTrellis spends on each of `count` values like those
// of `sample`, which is at most a strip.
template <typename Real>
absl::StatusOr<float> EstimateTrellis(std::span<const Real> sample,
                                      size_t count, const Grid<Real>& grid);

}  // namespace ndwire

#endif  // NDWIRE_SRC_CODEC_GRID_WRITER_H_
