// TensorFlow's type numbers and names, as a mapping onto DType. The numbers are
// those of its DataType enum.

#ifndef NDWIRE_TENSORFLOW_H_
#define NDWIRE_TENSORFLOW_H_

#include <iterator>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "ndwire/dtype.h"

namespace ndwire {

struct TensorFlowType {
  int number;
  std::string_view name;
  // Absent for the types that are not data.
  std::optional<DType> dtype;
};

// The base types, numbered from 1 without gaps.
inline constexpr TensorFlowType kTensorFlowTypes[] = {
    {1, "float", DType::kFloat32},
    {2, "double", DType::kFloat64},
    {3, "int32", DType::kInt32},
    {4, "uint8", DType::kUint8},
    {5, "int16", DType::kInt16},
    {6, "int8", DType::kInt8},
    {7, "string", DType::kBytes},  // It need not be UTF-8.
    {8, "complex64", DType::kComplex64},
    {9, "int64", DType::kInt64},
    {10, "bool", DType::kBool},
    {11, "qint8", DType::kQint8},
    {12, "quint8", DType::kQuint8},
    {13, "qint32", DType::kQint32},
    {14, "bfloat16", DType::kBfloat16},
    {15, "qint16", DType::kQint16},
    {16, "quint16", DType::kQuint16},
    {17, "uint16", DType::kUint16},
    {18, "complex128", DType::kComplex128},
    {19, "half", DType::kFloat16},
    {20, "resource", std::nullopt},
    {21, "variant", std::nullopt},
    {22, "uint32", DType::kUint32},
    {23, "uint64", DType::kUint64},
    {24, "float8_e5m2", DType::kFloat8E5m2},
    {25, "float8_e4m3fn", DType::kFloat8E4m3fn},
    {26, "float8_e4m3fnuz", DType::kFloat8E4m3fnuz},
    {27, "float8_e4m3b11fnuz", DType::kFloat8E4m3b11fnuz},
    {28, "float8_e5m2fnuz", DType::kFloat8E5m2fnuz},
    {29, "int4", DType::kInt4},
    {30, "uint4", DType::kUint4},
    {31, "int2", DType::kInt2},
    {32, "uint2", DType::kUint2},
    {33, "float4_e2m1fn", DType::kFloat4E2m1fn},
    {34, "float8_e8m0fnu", DType::kFloat8E8m0fnu},
};

// A reference type has the number of its base type plus this.
inline constexpr int kTensorFlowRefOffset = 100;

// The base type of a base or reference type. Absent if `number` is neither.
constexpr std::optional<TensorFlowType> TensorFlowBaseType(int number) {
  if (number > kTensorFlowRefOffset) number -= kTensorFlowRefOffset;
  if (number < 1 || number > std::ssize(kTensorFlowTypes)) return std::nullopt;
  return kTensorFlowTypes[number - 1];
}

constexpr bool IsTensorFlowRefType(int number) {
  return number > kTensorFlowRefOffset && TensorFlowBaseType(number);
}

// What TensorFlow prints: "half", "int32_ref", "INVALID" for 0, and
// "unknown dtype enum (N)" for any other number that is not a type.
std::string TensorFlowTypeName(int number);

// The number of a type's name, or of float16, float32 or float64, each with or
// without "_ref". InvalidArgument lists the valid names.
absl::StatusOr<int> ParseTensorFlowType(std::string_view name);

// A reference type has the DType of its base. InvalidArgument for resource,
// variant and a number that is not a type.
absl::StatusOr<DType> FromTensorFlowType(int number);

// A base type; both string and bytes give TensorFlow's string. InvalidArgument
// if TensorFlow has no such type.
absl::StatusOr<int> ToTensorFlowType(DType dtype);

}  // namespace ndwire

#endif  // NDWIRE_TENSORFLOW_H_
