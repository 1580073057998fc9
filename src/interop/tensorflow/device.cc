#include "ndwire/device.h"

#include "absl/strings/str_format.h"
#include "src/core/status.h"

namespace ndwire {

absl::StatusOr<DeviceType> ParseDeviceType(std::string_view name) {
  for (const DeviceType type : {DeviceType::kCpu, DeviceType::kGpu}) {
    if (name == DeviceTypeName(type)) return type;
  }
  return absl::InvalidArgumentError(absl::StrFormat(
      "unknown device type %s; the types are CPU and GPU", Quoted(name)));
}

}  // namespace ndwire
