// How the other layers reach a GPU without depending on src/cuda: each declares
// an interface, and src/cuda installs its implementation if it is linked.

#ifndef NDWIRE_SRC_CORE_GPU_H_
#define NDWIRE_SRC_CORE_GPU_H_

#include <cstddef>

#include "absl/status/statusor.h"
#include "ndwire/buffer.h"
#include "ndwire/device.h"

namespace ndwire {

// Set before main, and valid once CheckDevice has accepted a GPU. A tensor on a
// GPU proves that it has.
template <typename Interface>
inline const Interface* installed_gpu = nullptr;

class GpuMemory {
 public:
  virtual ~GpuMemory() = default;

  // These three are as in device.h.
  virtual absl::Status Check(Device device) const = 0;
  virtual absl::Status Synchronize(Device device, void* stream) const = 0;
  virtual absl::Status OrderStreams(Device device, void* first,
                                    void* then) const = 0;
  // Allocated and freed in the order of `stream`.
  virtual absl::StatusOr<Buffer> Allocate(size_t size, Device device,
                                          void* stream) const = 0;
};

// Buffer::Allocate, on any device.
absl::StatusOr<Buffer> AllocateOn(Device device, size_t size, void* stream);

}  // namespace ndwire

#endif  // NDWIRE_SRC_CORE_GPU_H_
