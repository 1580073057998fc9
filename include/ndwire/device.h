// Kinds of device, under the names that TensorFlow gives them.

#ifndef NDWIRE_DEVICE_H_
#define NDWIRE_DEVICE_H_

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"

namespace ndwire {

enum class DeviceType : uint8_t { kCpu, kGpu };

constexpr std::string_view DeviceTypeName(DeviceType type) {
  return type == DeviceType::kCpu ? "CPU" : "GPU";
}

// The inverse of DeviceTypeName. InvalidArgument lists the valid names.
absl::StatusOr<DeviceType> ParseDeviceType(std::string_view name);

}  // namespace ndwire

#endif  // NDWIRE_DEVICE_H_
