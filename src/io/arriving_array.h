#ifndef NDWIRE_SRC_IO_ARRIVING_ARRAY_H_
#define NDWIRE_SRC_IO_ARRIVING_ARRAY_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "ndwire/options.h"
#include "ndwire/tensor.h"
#include "src/core/allocator.h"
#include "src/format/descriptor.h"
#include "src/format/index.h"
#include "src/io/delta_array.h"

namespace ndwire {

// An array of a stream, on its way into a tensor. Errors name it.
class ArrivingArray {
 public:
  // An array of rank 0 keeps its type and stays on the host: only the tree,
  // which comes last, tells whether it is a Scalar.
  ArrivingArray(Descriptor descriptor, const ReadOptions& options);

  const Descriptor& descriptor() const { return descriptor_; }
  const Tensor& tensor() const { return tensor_; }
  // What the tensor will take.
  uint64_t decoded_bytes() const;

  // Whether each chunk can be decoded as it comes. Text and repeated rows
  // cannot, since their first chunks need the last.
  bool piecewise() const;

  // Refuses an array that cannot be read, or finds no base. Allocates the
  // tensor of a piecewise one. It must not be moved afterwards.
  absl::Status Start(GrowingBatch& batch);
  // Where a raw chunk belongs, if it can be read straight there; else empty.
  std::span<std::byte> Place(uint64_t chunk) const;
  // A raw chunk comes before its checksum. Both calls come in order.
  absl::Status AddRaw(uint64_t chunk, ByteSpan stored);
  absl::Status CheckRaw(uint64_t chunk, uint64_t checksum) const;
  // Thread-safe.
  absl::Status AddFramed(uint64_t chunk, ByteSpan stored,
                         uint64_t checksum) const;

  // Makes the tensor of any other array. `bytes` end with its whole payload,
  // which `entry` locates in them.
  absl::Status AddWhole(ByteSpan bytes, const Index::Array& entry);

 private:
  using Fill = absl::FunctionRef<absl::Status(std::span<std::byte>, Stores)>;

  // Takes the values that `fill` gives to their place, with any cast.
  absl::Status Put(uint64_t chunk, Fill fill) const;

  Descriptor descriptor_;
  const ReadOptions& options_;
  // Whether the dtype and device of the options apply.
  bool converted_;
  DType dtype_;
  std::optional<DeltaDecoder> delta_;
  Tensor tensor_;
  std::vector<uint64_t> raw_checksums_;
};

}  // namespace ndwire

#endif  // NDWIRE_SRC_IO_ARRIVING_ARRAY_H_
