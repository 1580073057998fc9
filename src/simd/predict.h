// Values are little-endian, of `width` bytes, and need not be aligned.

#ifndef NDWIRE_SRC_SIMD_PREDICT_H_
#define NDWIRE_SRC_SIMD_PREDICT_H_

#include <cstddef>

#include "src/scalar/predict.h"

namespace ndwire::simd {

// Writes the residuals of values `begin` to `end`, from `residuals[0]` on.
void Predict(const std::byte* values, size_t begin, size_t end, int width,
             Predictor predictor, std::byte* residuals);

// Turns residuals back into values, in place. Unless `copy` is null, also
// streams them there, as StreamBytes does.
void Unpredict(std::byte* values, size_t count, int width, Predictor predictor,
               std::byte* copy);

}  // namespace ndwire::simd

#endif  // NDWIRE_SRC_SIMD_PREDICT_H_
