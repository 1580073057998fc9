// The calls of the CUDA runtime, checked. No other host code includes its
// headers. Nothing here waits for more than one stream.

#ifndef NDWIRE_SRC_CUDA_RUNTIME_H_
#define NDWIRE_SRC_CUDA_RUNTIME_H_

#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "ndwire/buffer.h"
#include "ndwire/device.h"
#include "src/cuda/jobs.h"

namespace ndwire::cuda {

// ResourceExhausted if memory ran out, and Internal for other failures.
absl::Status Check(Error error, std::string_view what);

// As CheckDevice.
absl::Status CheckUsable(Device device);

// A stream of the calling thread's current device.
class Queue {
 public:
  // Makes `device` the current one while `work` runs.
  static absl::Status Run(Device device, const GpuOptions& options,
                          absl::FunctionRef<absl::Status(Queue&)> work);

  Device device() const { return device_; }
  void* stream() const { return stream_; }
  Grid grid(size_t blocks) const {
    return {static_cast<uint32_t>(blocks), stream_};
  }

  // Aligned to 256, and freed in the order of the stream.
  absl::StatusOr<Buffer> Allocate(size_t size);
  // The same for work that is queued before Run returns. It is taken from the
  // caller's scratch memory, if it fits.
  absl::StatusOr<std::byte*> Temporary(size_t size);

  // Between any kinds of memory. Pageable memory is read before this returns.
  absl::Status Copy(const void* from, void* to, size_t size);
  // Holds later work back until that queued on `other` so far is done.
  absl::Status WaitFor(void* other);
  absl::Status Synchronize();

 private:
  Queue(Device device, const GpuOptions& options)
      : device_(device), stream_(options.stream), scratch_(options.scratch) {}

  Device device_;
  void* stream_;
  std::span<std::byte> scratch_;
  std::vector<Buffer> temporaries_;
};

// For the current device. These last as long as the process, because freeing
// pinned memory waits for the whole device. Kernels can reach that memory.
absl::StatusOr<void*> CreateStream();
absl::StatusOr<std::byte*> AllocatePinned(size_t size);

}  // namespace ndwire::cuda

#endif  // NDWIRE_SRC_CUDA_RUNTIME_H_
