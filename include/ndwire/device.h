// Where a tensor's elements lie. docs/gpu.md has the rules in full.

#ifndef NDWIRE_DEVICE_H_
#define NDWIRE_DEVICE_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace ndwire {

// Kinds of device, under the names that TensorFlow gives them.
enum class DeviceType : uint8_t { kCpu, kGpu };

constexpr std::string_view DeviceTypeName(DeviceType type) {
  return type == DeviceType::kCpu ? "CPU" : "GPU";
}

// The inverse of DeviceTypeName. InvalidArgument lists the valid names.
absl::StatusOr<DeviceType> ParseDeviceType(std::string_view name);

// The host, or a CUDA device.
struct Device {
  static constexpr Device Cuda(int16_t index = 0) {
    return {DeviceType::kGpu, index};
  }

  constexpr bool gpu() const { return type == DeviceType::kGpu; }
  bool operator==(const Device&) const = default;

  DeviceType type = DeviceType::kCpu;
  int16_t index = 0;
};

// "cpu" or "cuda:1".
std::string DeviceName(Device device);
// The inverse. "cuda" is "cuda:0".
absl::StatusOr<Device> ParseDevice(std::string_view name);

// What a call uses of a GPU. Without one it has no effect.
struct GpuOptions {
  // The cudaStream_t on which work is ordered, by default the legacy default
  // stream. New tensors are freed on it too, so it must outlive them.
  void* stream = nullptr;
  // Device memory that the call may overwrite, in the order of the stream. What
  // does not fit here is allocated.
  std::span<std::byte> scratch;
};

// FailedPrecondition, with the cause, if `device` cannot be used: ndwire was
// built without CUDA, or there is no driver or no such GPU. Every call that
// needs a device fails likewise.
absl::Status CheckDevice(Device device);

// Returns when the work queued on `stream` is done.
absl::Status Synchronize(Device device, void* stream = nullptr);

// Makes later work on `then` wait for the work queued so far on `first`. The
// host does not wait.
absl::Status OrderStreams(Device device, void* first, void* then);

}  // namespace ndwire

#endif  // NDWIRE_DEVICE_H_
