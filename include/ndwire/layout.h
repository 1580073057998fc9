// Shapes and strides. Strides count elements, not bytes.

#ifndef NDWIRE_LAYOUT_H_
#define NDWIRE_LAYOUT_H_

#include <cstddef>
#include <cstdint>
#include <string>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"

namespace ndwire {

inline constexpr size_t kMaxRank = 64;

// One number for each axis: a shape, strides, an index or a permutation.
using Dims = absl::InlinedVector<int64_t, 4>;

enum class Order : uint8_t {
  kC,        // The last axis varies fastest.
  kFortran,  // The first axis varies fastest.
};

// The number of elements of `shape`.
//
// Errors:
//   InvalidArgument    An extent is negative.
//   ResourceExhausted  The rank is above kMaxRank, or the product of the
//                      non-zero extents and `element_size` overflows int64_t.
absl::StatusOr<int64_t> CountElements(const Dims& shape,
                                      size_t element_size = 1);

// The functions below take a shape that CountElements accepts.

Dims DenseStrides(const Dims& shape, Order order = Order::kC);

// Dense strides in which `axes` lists the axes from slowest to fastest.
Dims DenseStrides(const Dims& shape, const Dims& axes);

// The axes from the largest stride to the smallest. An axis with fewer than
// two elements has no meaningful stride, and keeps its place.
Dims StorageAxes(const Dims& shape, const Dims& strides);

// Whether the elements fill one block of memory in `order`.
bool IsContiguous(const Dims& shape, const Dims& strides, Order order);

// Whether they fill one block, first element first, in any order of the axes.
bool IsDense(const Dims& shape, const Dims& strides);

// "[2, 3]"
std::string DimsToString(const Dims& dims);

}  // namespace ndwire

#endif  // NDWIRE_LAYOUT_H_
