// Values <-> the codes of src/scalar/trellis.h, as little-endian uint16_t.
// `Real` is float or double.

#ifndef NDWIRE_SRC_SIMD_TRELLIS_H_
#define NDWIRE_SRC_SIMD_TRELLIS_H_

#include <cstddef>

#include "ndwire/dtype.h"
#include "src/simd/stores.h"

namespace ndwire::simd {

// A value further from the centre, in steps, is coded as if it were the centre.
inline constexpr float kTrellisReach = 65500;

template <typename Real>
struct TrellisKernels {
  // Those of the vector path in use.
  static TrellisKernels Best();

  // Finds the codes of one strip, or of the start of one. Meanwhile it fetches
  // the strip at `next`, which need not exist.
  void (*search)(const Real* values, size_t count, Real centre, Real step,
                 std::byte* codes, const Real* next);
  // Writes the values of any number of strips as `dtype`. `codes` must be
  // readable up to a whole row. Call FinishStreaming before another thread
  // reads the values.
  void (*follow)(const std::byte* codes, size_t count, Real centre, Real step,
                 DType dtype, std::byte* values, Stores stores);
};

}  // namespace ndwire::simd

#endif  // NDWIRE_SRC_SIMD_TRELLIS_H_
