// ND4J's arrays in memory. Its files open and convert like any others.
//
// The shape-info vector is the rank, the extents, the strides in elements,
// then the type and flags ("extras"), the element-wise stride and the order.
// A float32 3x4 matrix in C order is 2, 3, 4, 4, 1, 8192, 1, 99.

#ifndef NDWIRE_ND4J_H_
#define NDWIRE_ND4J_H_

#include <bit>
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

namespace internal {

// A FlatArray without its elements.
struct FlatArrayHead {
  std::vector<int64_t> shape_info;
  int8_t dtype = 0;
  int8_t byte_order = 0;
  size_t buffer_bytes = 0;
};
absl::StatusOr<FlatArrayHead> DescribeFlatArray(const Tensor& tensor,
                                                std::endian byte_order,
                                                size_t builder_bytes);
void FillFlatArray(const Tensor& tensor, std::endian byte_order, void* buffer);

}  // namespace internal

// Adds `tensor`, which may have any strides, to the caller's
// flatbuffers::FlatBufferBuilder as a FlatArray, copying the elements once.
// Returns the table's offset, for a flatbuffers::Offset<FlatArray>. ND4J's Java
// reader takes 16-bit unsigned integers and bfloat16 little-endian only.
//
// Errors, after which the builder is unchanged:
//   InvalidArgument    As for ToNd4jShapeInfo, or the tensor is on a GPU.
//   ResourceExhausted  The FlatBuffer would pass its limit of 2 GiB.
template <typename FlatBufferBuilder>
absl::StatusOr<uint32_t> AddFlatArray(
    FlatBufferBuilder& builder, const Tensor& tensor,
    std::endian byte_order = std::endian::little) {
  const absl::StatusOr<internal::FlatArrayHead> head =
      internal::DescribeFlatArray(tensor, byte_order, builder.GetSize());
  if (!head.ok()) return head.status();
  int8_t* bytes = nullptr;
  builder.ForceVectorAlignment(head->buffer_bytes, 1, sizeof(int64_t));
  const auto buffer =
      builder.CreateUninitializedVector(head->buffer_bytes, &bytes);
  internal::FillFlatArray(tensor, byte_order, bytes);
  const auto shape = builder.CreateVector(head->shape_info);
  // The numbers are the fields' places in the table's vtable.
  const auto start = builder.StartTable();
  builder.AddOffset(4, shape);
  builder.AddOffset(6, buffer);
  builder.AddElement(8, head->dtype, int8_t{0});
  builder.AddElement(10, head->byte_order, int8_t{0});
  return builder.EndTable(start);
}

// A copy of the FlatArray at `table`, anywhere in the FlatBuffer `buffer`,
// which may be untrusted. Errors are those of FromNd4jShapeInfo.
absl::StatusOr<Tensor> ReadFlatArray(std::span<const std::byte> buffer,
                                     const void* table);

}  // namespace ndwire

#endif  // NDWIRE_ND4J_H_
