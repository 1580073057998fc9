#ifndef NDWIRE_SRC_SIMD_CAST_H_
#define NDWIRE_SRC_SIMD_CAST_H_

#include <array>
#include <cstddef>

#include "ndwire/dtype.h"
#include "src/simd/stores.h"

namespace ndwire::simd {

// Converts contiguous values between two numeric types, as src/scalar defines
// it. No pointer needs to be aligned. The output may be the input if the types
// have one size; otherwise they must not overlap.
class Caster {
 public:
  // A step knows one of its types when compiled, and is told the other.
  using Kernel = void (*)(const std::byte* from, std::byte* to, size_t count,
                          DType dtype);
  struct Step {
    Kernel kernel;
    DType dtype;
  };
  // Into a C++ number, to another, and out of it: each only if needed.
  struct Route {
    std::array<Step, 3> steps;
    size_t size = 0;
  };

  Caster(DType from_type, DType to_type);

  void operator()(const std::byte* from, std::byte* to, size_t count) const;

 private:
  Route route_;
  size_t from_size_;
  size_t to_size_;
};

// The same in one call, with a choice of stores.
void Cast(DType from_type, const std::byte* from, DType to_type, std::byte* to,
          size_t count, Stores stores);

}  // namespace ndwire::simd

#endif  // NDWIRE_SRC_SIMD_CAST_H_
