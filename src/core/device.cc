#include "ndwire/device.h"

#include <charconv>

#include "absl/strings/str_format.h"
#include "src/core/gpu.h"
#include "src/core/status.h"

namespace ndwire {

std::string DeviceName(Device device) {
  return device.gpu() ? absl::StrFormat("cuda:%d", device.index) : "cpu";
}

absl::StatusOr<Device> ParseDevice(std::string_view name) {
  if (name == "cpu") return Device();
  if (name == "cuda") return Device::Cuda();
  if (constexpr std::string_view kPrefix = "cuda:"; name.starts_with(kPrefix)) {
    int16_t index = -1;
    const char* const end = name.data() + name.size();
    if (std::from_chars(name.data() + kPrefix.size(), end, index).ptr == end &&
        index >= 0) {
      return Device::Cuda(index);
    }
  }
  return absl::InvalidArgumentError(absl::StrFormat(
      "unknown device %s; the valid ones are cpu, cuda and cuda:NUMBER",
      Quoted(name)));
}

absl::Status CheckDevice(Device device) {
  if (!device.gpu()) return absl::OkStatus();
  if (installed_gpu<GpuMemory> == nullptr) {
    return absl::FailedPreconditionError(absl::StrFormat(
        "cannot use %s: this ndwire was built without CUDA; build it with the "
        "CMake option NDWIRE_CUDA=ON",
        DeviceName(device)));
  }
  return installed_gpu<GpuMemory>->Check(device);
}

absl::Status Synchronize(Device device, void* stream) {
  if (!device.gpu()) return absl::OkStatus();
  NDWIRE_RETURN_IF_ERROR(CheckDevice(device));
  return installed_gpu<GpuMemory>->Synchronize(device, stream);
}

absl::Status OrderStreams(Device device, void* first, void* then) {
  if (!device.gpu() || first == then) return absl::OkStatus();
  NDWIRE_RETURN_IF_ERROR(CheckDevice(device));
  return installed_gpu<GpuMemory>->OrderStreams(device, first, then);
}

absl::StatusOr<Buffer> AllocateOn(Device device, size_t size, void* stream) {
  if (!device.gpu()) return Buffer::Allocate(size);
  NDWIRE_RETURN_IF_ERROR(CheckDevice(device));
  return installed_gpu<GpuMemory>->Allocate(size, device, stream);
}

}  // namespace ndwire
