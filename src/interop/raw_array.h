// Arrays whose elements lie uncoded in a source, or in memory.

#ifndef NDWIRE_SRC_INTEROP_RAW_ARRAY_H_
#define NDWIRE_SRC_INTEROP_RAW_ARRAY_H_

#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "absl/status/statusor.h"
#include "ndwire/tensor.h"
#include "src/format/chunk_grid.h"
#include "src/format/descriptor.h"
#include "src/io/archive.h"
#include "src/io/chunk_values.h"
#include "src/io/source.h"

namespace ndwire {

// Where and how the elements of an array of fixed width lie in a source.
struct RawLayout {
  DType dtype = DType::kUint8;
  Dims shape;
  std::shared_ptr<const Source> source;
  // Of the element at index 0.
  uint64_t offset = 0;
  // In bytes, each zero or more. Empty means dense, in C order.
  Dims byte_strides;
  std::endian byte_order = std::endian::little;
  TypeParams params;
};

// DataLoss unless shape and strides are valid and every element lies within the
// source, before `end`. Fills in empty strides. The caller adds names to the
// error.
absl::Status CheckLayout(RawLayout& layout, uint64_t end = UINT64_MAX);

// simd::CopyStrided for strides in bytes, which need be no multiples of
// `width`.
void CopyItems(const Dims& shape, int64_t width, const std::byte* from,
               const Dims& from_strides, std::byte* to, const Dims& to_strides);

// Sets the fields of `info` that follow from the rest, for an uncoded array
// that is read in bands. `strides` are dense.
void DescribeUncoded(DType dtype, const Dims& shape, const Dims& strides,
                     ArrayInfo& info);

// Swaps `values` of `dtype` between `order` and the host's byte order.
void SwapUnlessHost(std::endian order, DType dtype,
                    std::span<std::byte> values);

class RawArray final : public StoredArray {
 public:
  // `layout` has passed CheckLayout, and must outlive this. Of `info`, the name
  // and the tie are kept.
  RawArray(ArrayInfo info, const RawLayout& layout);

  const ArrayInfo& info() const override { return info_; }
  absl::Status ReadChunk(uint64_t chunk, std::span<std::byte> out,
                         Stores stores) const override;
  void Prefetch(uint64_t chunk) const override;
  absl::StatusOr<InPlace> in_place() const override;

  // As ReadChunk, for any box that is one run of the array's elements.
  absl::Status ReadBand(const Box& box, std::span<std::byte> out) const;

 private:
  // Copies `box` to `out`, where it has the array's own strides.
  absl::Status Gather(const Box& box, std::byte* out) const;

  const RawLayout& layout_;
  ArrayInfo info_;
  ChunkGrid grid_;
  // The strides of `info_`, in bytes.
  Dims dense_strides_;
  // Whether each chunk is one run of the source.
  bool dense_;
};

// A tensor of any type and strides, text included.
class TensorArray final : public StoredArray {
 public:
  // `tensor` must outlive the result. Of `info`, the name and the tie are kept.
  static absl::StatusOr<std::unique_ptr<StoredArray>> Create(
      ArrayInfo info, const Tensor& tensor);

  const ArrayInfo& info() const override { return descriptor_.info; }
  absl::Status ReadChunk(uint64_t chunk, std::span<std::byte> out,
                         Stores stores) const override;
  std::span<const uint64_t> text_ends() const override {
    return descriptor_.text_ends;
  }

  const Tensor& tensor() const { return tensor_; }

 private:
  explicit TensorArray(const Tensor& tensor) : tensor_(tensor) {}

  const Tensor& tensor_;
  Descriptor descriptor_;
  ChunkValues values_;
};

}  // namespace ndwire

#endif  // NDWIRE_SRC_INTEROP_RAW_ARRAY_H_
