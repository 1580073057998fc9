#include <string>

#include "absl/strings/str_format.h"
#include "ndwire/tensorflow.h"
#include "src/core/status.h"

namespace ndwire {
namespace {

constexpr std::string_view kRefSuffix = "_ref";

// The aliases are ndwire's own names for half, float and double.
bool HasName(const TensorFlowType& type, std::string_view name) {
  return name == type.name ||
         (type.dtype && IsFloat(*type.dtype) && name == DTypeName(*type.dtype));
}

}  // namespace

std::string TensorFlowTypeName(int number) {
  if (number == 0) return "INVALID";
  const std::optional<TensorFlowType> base = TensorFlowBaseType(number);
  if (!base) return absl::StrFormat("unknown dtype enum (%d)", number);
  return absl::StrFormat("%s%s", base->name,
                         IsTensorFlowRefType(number) ? kRefSuffix : "");
}

absl::StatusOr<int> ParseTensorFlowType(std::string_view name) {
  const bool ref = name.ends_with(kRefSuffix);
  const std::string_view base =
      name.substr(0, name.size() - (ref ? kRefSuffix.size() : 0));
  for (const TensorFlowType& type : kTensorFlowTypes) {
    if (HasName(type, base)) {
      return type.number + (ref ? kTensorFlowRefOffset : 0);
    }
  }
  std::string names;
  for (const TensorFlowType& type : kTensorFlowTypes) {
    absl::StrAppendFormat(&names, "%s, ", type.name);
  }
  return absl::InvalidArgumentError(absl::StrFormat(
      "unknown TensorFlow type %s; the types are %sfloat16, float32 and "
      "float64, each with or without _ref",
      Quoted(name), names));
}

absl::StatusOr<DType> FromTensorFlowType(int number) {
  const std::optional<TensorFlowType> base = TensorFlowBaseType(number);
  if (!base) {
    const int last = std::size(kTensorFlowTypes);
    return absl::InvalidArgumentError(absl::StrFormat(
        "unknown TensorFlow type %d; the types are 1 to %d and %d to %d",
        number, last, kTensorFlowRefOffset + 1, kTensorFlowRefOffset + last));
  }
  if (base->dtype) return *base->dtype;
  return absl::InvalidArgumentError(absl::StrFormat(
      "TensorFlow's %s refers to objects of a running program, not to data",
      TensorFlowTypeName(number)));
}

absl::StatusOr<int> ToTensorFlowType(DType dtype) {
  for (const TensorFlowType& type : kTensorFlowTypes) {
    if (type.dtype == (IsText(dtype) ? DType::kBytes : dtype)) {
      return type.number;
    }
  }
  return absl::InvalidArgumentError(
      absl::StrFormat("TensorFlow has no type for %s", DTypeName(dtype)));
}

}  // namespace ndwire
