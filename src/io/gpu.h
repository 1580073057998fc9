// What reading and writing ask of a GPU.

#ifndef NDWIRE_SRC_IO_GPU_H_
#define NDWIRE_SRC_IO_GPU_H_

#include <cstddef>
#include <optional>
#include <span>

#include "absl/status/statusor.h"
#include "ndwire/device.h"
#include "ndwire/tensor.h"
#include "src/codec/codec.h"
#include "src/codec/lossy.h"
#include "src/core/gpu.h"
#include "src/io/read_boxes.h"

namespace ndwire {

// The elements of one chunk, in a tensor on a GPU.
struct GpuChunk {
  Device device;
  // What is queued here is done before they are read.
  void* stream;
  DType dtype;
  const std::byte* data;
  Dims shape;
  Dims strides;
  // Dense, as the chunk is stored.
  Dims stored_strides;
};

// Thread-safe. A call that gives nothing, 0 or false leaves the chunk to the
// host.
class GpuIo {
 public:
  virtual ~GpuIo() = default;

  // As ReadBoxes, for reads that share their device and its options.
  virtual absl::Status ReadBoxes(std::span<const BoxRead> reads, int threads,
                                 ProgressMeter& meter) const = 0;

  // A copy on `device` of a tensor on the host, complete on return.
  virtual absl::StatusOr<Tensor> Upload(const Tensor& tensor, Device device,
                                        void* stream) const = 0;
  virtual absl::Status Download(const GpuChunk& chunk,
                                std::span<std::byte> out) const = 0;
  // As EncodeChunk, and to the same bytes.
  virtual absl::StatusOr<size_t> Encode(const GpuChunk& chunk,
                                        const Codec& codec,
                                        std::span<std::byte> out) const = 0;
  // As EncodeLossy, and to the same bytes. The squared errors are added in
  // another order.
  virtual absl::StatusOr<std::optional<LossyChunk>> Quantize(
      const GpuChunk& chunk, const Codec& codec, const ChunkType& type,
      std::span<const ValueRange> ranges, std::span<std::byte> out) const = 0;
  // As simd::FiniteRange, for each of so many equal parts.
  virtual absl::StatusOr<bool> FindRanges(
      const GpuChunk& chunk, std::span<ValueRange> ranges) const = 0;
};

}  // namespace ndwire

#endif  // NDWIRE_SRC_IO_GPU_H_
