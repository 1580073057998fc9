// What the grid encoder learns from a sample of a chunk. None of this is part
// of the format. `Real` is float or double.

#ifndef NDWIRE_SRC_CODEC_GRID_SURVEY_H_
#define NDWIRE_SRC_CODEC_GRID_SURVEY_H_

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "src/codec/codec.h"
#include "src/codec/grid_passes.h"
#include "src/simd/measure.h"

namespace ndwire {

template <typename Real>
struct Survey {
  explicit Survey(std::span<const Real> values);

  // The step, as a power of two, at which a trellis has about `bits` a value.
  // Nothing if the plain grid has less error: if many values are alike, or they
  // lean to one side.
  std::optional<double> TrellisLevel(double bits) const;

  // The columns that are nearly constant and not near the centre, if they are
  // few. Such a column is a bias: a model multiplies it by a huge activation,
  // and so does any noise that it is given.
  std::vector<size_t> BiasColumns(std::span<const Real> values,
                                  size_t row) const;

  // Finite values, at most a strip of the trellis, less any far ones that would
  // count in the spread. Without any, the rest is 0.
  std::vector<Real> sample;
  Real median = 0;
  // The mean of the bulk, or 0 if that is near enough.
  Real centre = 0;
  // The mean distance of the bulk from the median.
  double scale = 0;
  // The range of all but a few in a thousand, and its length.
  simd::ValueRange most = {0, 0};
  double spread = 0;
  // Zeros are mostly there for a reason.
  bool many_zeros = false;

 private:
  // Sets all else from the sample. Returns the length of its densest quarter.
  double Describe();
};

struct Pyramid {
  GridPasses passes;
  // The share of the grid's step that each pass uses, and then the base.
  std::vector<float> shares = {1};
};

// The passes that predict `values` best on a grid of about `step`. None unless
// they are smooth.
template <typename Real>
Pyramid ChoosePyramid(std::span<const Real> values, const ChunkType& type,
                      const Survey<Real>& survey, double step);

}  // namespace ndwire

#endif  // NDWIRE_SRC_CODEC_GRID_SURVEY_H_
