// ND4J's shape-info vector: the rank, the extents, the strides in elements,
// then the type and flags ("extras"), the element-wise stride and the order.
// A float32 3x4 matrix in C order is 2, 3, 4, 4, 1, 8192, 1, 99.

#ifndef NDWIRE_ND4J_H_
#define NDWIRE_ND4J_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "ndwire/tensor.h"

namespace ndwire {

inline constexpr size_t kMaxNd4jRank = 32;

struct Nd4jLayout {
  // Absent in the old, untyped form.
  std::optional<DType> dtype;
  // ND4J's empty array of rank 0 has the shape [0] here.
  Dims shape;
  // As given: check them against the size of the data before Tensor::Wrap.
  Dims strides;
  Order order = Order::kC;
};

// `info` may be untrusted.
//
// Errors:
//   DataLoss           It is not a shape-info vector.
//   Unimplemented      It is that of a sparse, compressed, ragged, complex or
//                      quantized array, or of UTF-16 or UTF-32 strings.
//   ResourceExhausted  The array's size overflows.
absl::StatusOr<Nd4jLayout> FromNd4jShapeInfo(std::span<const int64_t> info);

// The vector that describes `tensor` as it lies in memory. InvalidArgument if
// the rank is above kMaxNd4jRank or ND4J lacks the dtype.
absl::StatusOr<std::vector<int64_t>> ToNd4jShapeInfo(const Tensor& tensor);

}  // namespace ndwire

#endif  // NDWIRE_ND4J_H_
