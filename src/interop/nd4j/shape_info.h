// What ND4J's file formats share, beside ndwire/nd4j.h.

#ifndef NDWIRE_SRC_INTEROP_ND4J_SHAPE_INFO_H_
#define NDWIRE_SRC_INTEROP_ND4J_SHAPE_INFO_H_

#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "ndwire/nd4j.h"
#include "src/interop/raw_array.h"
#include "src/interop/window.h"

namespace ndwire::nd4j {

inline constexpr size_t kMaxShapeInfoValues = 2 * kMaxNd4jRank + 4;

// ToNd4jShapeInfo of a contiguous array.
absl::StatusOr<std::vector<int64_t>> DenseShapeInfo(DType dtype,
                                                    const Dims& shape,
                                                    Order order);

// FromNd4jShapeInfo of `bytes`, which are values of `width` bytes: 4 or 8. The
// strides become those of the stored elements: a view with gaps was copied
// before it was written, but may have kept its strides.
absl::StatusOr<Nd4jLayout> ReadShapeInfo(Window& window, ByteRange bytes,
                                         size_t width, std::endian order);

// Completes `raw`, which has all else, as the array that fills `elements`.
absl::Status LayOut(const Nd4jLayout& layout, ByteRange elements,
                    RawLayout& raw);

}  // namespace ndwire::nd4j

#endif  // NDWIRE_SRC_INTEROP_ND4J_SHAPE_INFO_H_
