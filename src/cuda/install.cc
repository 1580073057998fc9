// Hands the other layers their GPU. Nothing calls into this file, so programs
// link its object itself, and not from an archive.

#include <optional>

#include "ndwire/ops.h"
#include "src/core/gpu.h"
#include "src/core/status.h"
#include "src/cuda/io.h"
#include "src/cuda/map.h"
#include "src/cuda/ops.h"
#include "src/cuda/runtime.h"
#include "src/cuda/stage.h"

namespace ndwire::cuda {
namespace {

class Memory final : public GpuMemory {
 public:
  absl::Status Check(Device device) const override {
    return CheckUsable(device);
  }
  absl::Status Synchronize(Device device, void* stream) const override {
    return Queue::Run(device, {stream},
                      [](Queue& queue) { return queue.Synchronize(); });
  }
  absl::Status OrderStreams(Device device, void* first,
                            void* then) const override {
    return Queue::Run(device, {then},
                      [&](Queue& queue) { return queue.WaitFor(first); });
  }
  absl::StatusOr<Buffer> Allocate(size_t size, Device device,
                                  void* stream) const override {
    Buffer buffer;
    NDWIRE_RETURN_IF_ERROR(
        Queue::Run(device, {stream}, [&](Queue& queue) -> absl::Status {
          NDWIRE_ASSIGN_OR_RETURN(buffer, queue.Allocate(size));
          return absl::OkStatus();
        }));
    return buffer;
  }
};

class Ops final : public ops::GpuOps {
 public:
  absl::Status Transform(const ops::Formula& formula,
                         std::span<const ops::Input> inputs, DType result,
                         const ops::View& out,
                         const GpuOptions& gpu) const override {
    return Queue::Run(out.device, gpu, [&](Queue& queue) {
      return cuda::Transform(queue, formula, inputs, result,
                             StridedOf(out, out.shape));
    });
  }
  absl::Status Copy(const ops::View& from, const ops::View& to,
                    const GpuOptions& gpu) const override {
    const bool crosses =
        !to.device.gpu() || (!from.device.gpu() && !from.shape.empty());
    return Queue::Run(
        to.device.gpu() ? to.device : from.device, gpu, [&](Queue& queue) {
          return (crosses ? Transfer : cuda::Copy)(
              queue, StridedOf(from, to.shape), StridedOf(to, to.shape));
        });
  }
  absl::Status Reduce(Arithmetic op, bool mean, DType partial,
                      const ops::View& input, const LoopNest& kept,
                      const LoopNest& reduced, const ops::View& out,
                      const GpuOptions& gpu) const override {
    return Queue::Run(out.device, gpu, [&](Queue& queue) {
      return cuda::Reduce(queue, op, mean, partial, input, kept, reduced, out);
    });
  }
  absl::StatusOr<Moments> Summarize(const ops::View& input,
                                    const LoopNest& loops,
                                    const GpuOptions& gpu) const override {
    Moments moments;
    NDWIRE_RETURN_IF_ERROR(Queue::Run(input.device, gpu, [&](Queue& queue) {
      return cuda::Summarize(queue, input, {}, loops, {&moments, 1});
    }));
    return moments;
  }
};

// Unless it may `wait` for a stage, it may do without pinned memory.
absl::Status OnStage(const GpuChunk& chunk, bool wait,
                     absl::FunctionRef<absl::Status(StagedQueue)> work) {
  const Device device = chunk.device;
  return Queue::Run(
      device, {chunk.stream}, [&](Queue& callers) -> absl::Status {
        NDWIRE_ASSIGN_OR_RETURN(const StageLoan stage,
                                BorrowStage(device, wait));
        if (stage == nullptr) return work({callers, nullptr});
        return Queue::Run(device, {stage->stream}, [&](Queue& queue) {
          NDWIRE_RETURN_IF_ERROR(queue.WaitFor(chunk.stream));
          return work({queue, stage->pinned});
        });
      });
}

// Returns `code(stage, values)`, or T() for a chunk that no stage holds.
template <typename T, typename Code>
absl::StatusOr<T> WithValues(const GpuChunk& chunk, Code code) {
  const Box box = {{}, chunk.shape};
  const size_t size = box.elements() * DTypeSize(chunk.dtype);
  T result = T();
  if (size > kStagePayload) return result;
  NDWIRE_RETURN_IF_ERROR(
      OnStage(chunk, /*wait=*/true, [&](StagedQueue stage) -> absl::Status {
        Strided values = {chunk.dtype, const_cast<std::byte*>(chunk.data),
                          chunk.shape, chunk.strides};
        if (!box.SameLayout(chunk.strides, chunk.stored_strides)) {
          NDWIRE_ASSIGN_OR_RETURN(
              const Strided dense,
              MakeTemporary(stage.queue, chunk.dtype, chunk.shape,
                            chunk.stored_strides));
          NDWIRE_RETURN_IF_ERROR(Copy(stage.queue, values, dense));
          values = dense;
        }
        NDWIRE_ASSIGN_OR_RETURN(result, code(stage, {values.data, size}));
        return absl::OkStatus();
      }));
  return result;
}

class Io final : public GpuIo {
 public:
  absl::Status ReadBoxes(std::span<const BoxRead> reads, int threads,
                         ProgressMeter& meter) const override {
    return Queue::Run(reads[0].device, reads[0].gpu, [&](Queue& queue) {
      return Load(queue, reads, threads, meter);
    });
  }
  absl::StatusOr<Tensor> Upload(const Tensor& tensor, Device device,
                                void* stream) const override {
    return ops::Copy(tensor, tensor.order(),
                     {.device = device, .gpu = {stream}});
  }
  absl::Status Download(const GpuChunk& chunk,
                        std::span<std::byte> out) const override {
    // The loader, which holds stages, comes here for the base of a delta.
    return OnStage(chunk, /*wait=*/false, [&](StagedQueue stage) {
      return cuda::Download(stage, chunk, out);
    });
  }
  absl::StatusOr<size_t> Encode(const GpuChunk& chunk, const Codec& codec,
                                std::span<std::byte> out) const override {
    if (codec.kind != Codec::Kind::kFast && codec.kind != Codec::Kind::kAuto) {
      return 0;
    }
    return WithValues<size_t>(chunk, [&](StagedQueue stage, ByteSpan values) {
      return cuda::Encode(stage, codec, chunk.dtype, values, out);
    });
  }
  absl::StatusOr<std::optional<LossyChunk>> Quantize(
      const GpuChunk& chunk, const Codec& codec, const ChunkType& type,
      std::span<const ValueRange> ranges,
      std::span<std::byte> out) const override {
    if (codec.kind != Codec::Kind::kBlocks) return std::nullopt;
    return WithValues<std::optional<LossyChunk>>(
        chunk, [&](StagedQueue stage, ByteSpan values) {
          return cuda::Quantize(stage, codec.format, type, ranges, values, out);
        });
  }
  absl::StatusOr<bool> FindRanges(const GpuChunk& chunk,
                                  std::span<ValueRange> ranges) const override {
    return WithValues<bool>(
        chunk, [&](StagedQueue stage, ByteSpan values) -> absl::StatusOr<bool> {
          NDWIRE_RETURN_IF_ERROR(
              cuda::FindRanges(stage.queue, chunk.dtype, values, ranges));
          return true;
        });
  }
};

[[maybe_unused]] const bool kInstalled = [] {
  installed_gpu<GpuMemory> = new Memory;
  installed_gpu<ops::GpuOps> = new Ops;
  installed_gpu<GpuIo> = new Io;
  return true;
}();

}  // namespace
}  // namespace ndwire::cuda
