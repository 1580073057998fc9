// Reading onto a GPU, and writing from it. src/io/gpu.h says what these do.

#ifndef NDWIRE_SRC_CUDA_IO_H_
#define NDWIRE_SRC_CUDA_IO_H_

#include <cstddef>
#include <optional>
#include <span>

#include "absl/status/statusor.h"
#include "src/cuda/runtime.h"
#include "src/io/gpu.h"

namespace ndwire::cuda {

absl::Status Load(Queue& queue, std::span<const BoxRead> reads, int threads,
                  ProgressMeter& meter);

// These run on the stream of a stage, and `pinned` is its memory.
struct StagedQueue {
  Queue& queue;
  std::byte* pinned;
};

absl::Status Download(StagedQueue stage, const GpuChunk& chunk,
                      std::span<std::byte> out);

// The rest take the chunk's values side by side on the device, and no more than
// kStagePayload bytes of them.
absl::StatusOr<size_t> Encode(StagedQueue stage, const Codec& codec,
                              DType dtype, std::span<const std::byte> values,
                              std::span<std::byte> out);
absl::StatusOr<std::optional<LossyChunk>> Quantize(
    StagedQueue stage, BlockFormat format, const ChunkType& type,
    std::span<const ValueRange> ranges, std::span<const std::byte> values,
    std::span<std::byte> out);
absl::Status FindRanges(Queue& queue, DType dtype,
                        std::span<const std::byte> values,
                        std::span<ValueRange> ranges);

}  // namespace ndwire::cuda

#endif  // NDWIRE_SRC_CUDA_IO_H_
