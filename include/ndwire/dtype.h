// Element types: one table, usable at compile time and at run time.

#ifndef NDWIRE_DTYPE_H_
#define NDWIRE_DTYPE_H_

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <optional>
#include <string_view>
#include <type_traits>
#include <vector>

#include "absl/status/statusor.h"

namespace ndwire {

// The values are those stored in files. Types narrower than a byte take one
// byte an element, in its low bits, as in ml_dtypes.
enum class DType : uint8_t {
  kBool,
  kInt2,
  kInt4,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUint2,
  kUint4,
  kUint8,
  kUint16,
  kUint32,
  kUint64,
  kFloat16,
  kBfloat16,
  kFloat32,
  kFloat64,
  kFloat8E3m4,
  kFloat8E4m3,
  kFloat8E4m3fn,
  kFloat8E4m3fnuz,
  kFloat8E4m3b11fnuz,
  kFloat8E5m2,
  kFloat8E5m2fnuz,
  kFloat8E8m0fnu,
  kFloat6E2m3fn,
  kFloat6E3m2fn,
  kFloat4E2m1fn,
  kComplex64,
  kComplex128,
  kDatetime64,
  kTimedelta64,
  kString,  // UTF-8. In memory an element is a std::string_view.
  kBytes,   // In memory an element is a std::string_view.
  kQint8,
  kQuint8,
  kQint16,
  kQuint16,
  kQint32,
  kComplex32,       // Two float16.
  kFloat4E2m1fnX2,  // Two float4 in a byte, the first in the low half.
  kFloat80,         // x86's long double, padded to 16 bytes.
  kFloat128,
  kComplex160,
  kComplex256,
  kBcomplex32,  // Two bfloat16.
  kInt1,
  kUint1,
  kFloat8E5m3fnu,
};

enum class DTypeKind : uint8_t {
  kBool,
  kSigned,
  kUnsigned,
  kFloat,
  kComplex,
  kTime,
  kText,
  kQuantized,
  kOpaque,  // Stored and copied exactly, but not computed with.
};

struct DTypeInfo {
  DType dtype;
  std::string_view name;
  DTypeKind kind;
  // Bytes an element takes in memory.
  uint8_t size;
  // Bits of those that carry the value.
  uint16_t bits;
  // An element is `size / DTypeSize(component)` values of this type: the parts
  // of a complex number, the integer under a time or a quantized value. Byte
  // order applies to each. Most types are their own component.
  DType component;
  // Of floats only.
  uint8_t exponent_bits = 0;
  uint8_t mantissa_bits = 0;
};

namespace internal {
using enum DType;
using Kind = DTypeKind;
// clang-format off
inline constexpr DTypeInfo kDTypes[] = {
    {kBool, "bool", Kind::kBool, 1, 8, kBool},
    {kInt2, "int2", Kind::kSigned, 1, 2, kInt2},
    {kInt4, "int4", Kind::kSigned, 1, 4, kInt4},
    {kInt8, "int8", Kind::kSigned, 1, 8, kInt8},
    {kInt16, "int16", Kind::kSigned, 2, 16, kInt16},
    {kInt32, "int32", Kind::kSigned, 4, 32, kInt32},
    {kInt64, "int64", Kind::kSigned, 8, 64, kInt64},
    {kUint2, "uint2", Kind::kUnsigned, 1, 2, kUint2},
    {kUint4, "uint4", Kind::kUnsigned, 1, 4, kUint4},
    {kUint8, "uint8", Kind::kUnsigned, 1, 8, kUint8},
    {kUint16, "uint16", Kind::kUnsigned, 2, 16, kUint16},
    {kUint32, "uint32", Kind::kUnsigned, 4, 32, kUint32},
    {kUint64, "uint64", Kind::kUnsigned, 8, 64, kUint64},
    {kFloat16, "float16", Kind::kFloat, 2, 16, kFloat16, 5, 10},
    {kBfloat16, "bfloat16", Kind::kFloat, 2, 16, kBfloat16, 8, 7},
    {kFloat32, "float32", Kind::kFloat, 4, 32, kFloat32, 8, 23},
    {kFloat64, "float64", Kind::kFloat, 8, 64, kFloat64, 11, 52},
    {kFloat8E3m4, "float8_e3m4", Kind::kFloat, 1, 8, kFloat8E3m4, 3, 4},
    {kFloat8E4m3, "float8_e4m3", Kind::kFloat, 1, 8, kFloat8E4m3, 4, 3},
    {kFloat8E4m3fn, "float8_e4m3fn", Kind::kFloat, 1, 8, kFloat8E4m3fn, 4, 3},
    {kFloat8E4m3fnuz, "float8_e4m3fnuz", Kind::kFloat, 1, 8, kFloat8E4m3fnuz, 4, 3},
    {kFloat8E4m3b11fnuz, "float8_e4m3b11fnuz", Kind::kFloat, 1, 8, kFloat8E4m3b11fnuz, 4, 3},
    {kFloat8E5m2, "float8_e5m2", Kind::kFloat, 1, 8, kFloat8E5m2, 5, 2},
    {kFloat8E5m2fnuz, "float8_e5m2fnuz", Kind::kFloat, 1, 8, kFloat8E5m2fnuz, 5, 2},
    {kFloat8E8m0fnu, "float8_e8m0fnu", Kind::kFloat, 1, 8, kFloat8E8m0fnu, 8, 0},
    {kFloat6E2m3fn, "float6_e2m3fn", Kind::kFloat, 1, 6, kFloat6E2m3fn, 2, 3},
    {kFloat6E3m2fn, "float6_e3m2fn", Kind::kFloat, 1, 6, kFloat6E3m2fn, 3, 2},
    {kFloat4E2m1fn, "float4_e2m1fn", Kind::kFloat, 1, 4, kFloat4E2m1fn, 2, 1},
    {kComplex64, "complex64", Kind::kComplex, 8, 64, kFloat32},
    {kComplex128, "complex128", Kind::kComplex, 16, 128, kFloat64},
    {kDatetime64, "datetime64", Kind::kTime, 8, 64, kInt64},
    {kTimedelta64, "timedelta64", Kind::kTime, 8, 64, kInt64},
    {kString, "string", Kind::kText, sizeof(std::string_view), 0, kString},
    {kBytes, "bytes", Kind::kText, sizeof(std::string_view), 0, kBytes},
    {kQint8, "qint8", Kind::kQuantized, 1, 8, kInt8},
    {kQuint8, "quint8", Kind::kQuantized, 1, 8, kUint8},
    {kQint16, "qint16", Kind::kQuantized, 2, 16, kInt16},
    {kQuint16, "quint16", Kind::kQuantized, 2, 16, kUint16},
    {kQint32, "qint32", Kind::kQuantized, 4, 32, kInt32},
    {kComplex32, "complex32", Kind::kOpaque, 4, 32, kFloat16},
    {kFloat4E2m1fnX2, "float4_e2m1fn_x2", Kind::kOpaque, 1, 8, kFloat4E2m1fnX2},
    {kFloat80, "float80", Kind::kOpaque, 16, 80, kFloat80},
    {kFloat128, "float128", Kind::kOpaque, 16, 128, kFloat128},
    {kComplex160, "complex160", Kind::kOpaque, 32, 160, kFloat80},
    {kComplex256, "complex256", Kind::kOpaque, 32, 256, kFloat128},
    {kBcomplex32, "bcomplex32", Kind::kOpaque, 4, 32, kBfloat16},
    {kInt1, "int1", Kind::kOpaque, 1, 1, kInt1},
    {kUint1, "uint1", Kind::kOpaque, 1, 1, kUint1},
    {kFloat8E5m3fnu, "float8_e5m3fnu", Kind::kOpaque, 1, 8, kFloat8E5m3fnu},
};
// clang-format on
}  // namespace internal

// Every type, in the order of its value.
inline constexpr const auto& kDTypes = internal::kDTypes;

constexpr const DTypeInfo& Info(DType dtype) {
  return kDTypes[static_cast<size_t>(dtype)];
}
constexpr std::string_view DTypeName(DType dtype) { return Info(dtype).name; }
constexpr size_t DTypeSize(DType dtype) { return Info(dtype).size; }

constexpr bool IsInteger(DType dtype) {
  return Info(dtype).kind == DTypeKind::kSigned ||
         Info(dtype).kind == DTypeKind::kUnsigned;
}
constexpr bool IsFloat(DType dtype) {
  return Info(dtype).kind == DTypeKind::kFloat;
}
constexpr bool IsComplex(DType dtype) {
  return Info(dtype).kind == DTypeKind::kComplex;
}
// Bool, integers, floats and complex numbers: what ops compute with.
constexpr bool IsNumeric(DType dtype) {
  return Info(dtype).kind <= DTypeKind::kComplex;
}
constexpr bool IsText(DType dtype) {
  return Info(dtype).kind == DTypeKind::kText;
}
constexpr bool IsQuantized(DType dtype) {
  return Info(dtype).kind == DTypeKind::kQuantized;
}

// The inverse of DTypeName. InvalidArgument lists the valid names.
absl::StatusOr<DType> ParseDType(std::string_view name);

// The type of elements that are the C++ type T.
template <typename T>
consteval DType DTypeOf() {
  if constexpr (std::is_same_v<T, std::string_view>) {
    return DType::kString;
  } else {
    static_assert(std::is_arithmetic_v<T> && sizeof(T) <= 8);
    const DTypeKind kind = std::is_same_v<T, bool>       ? DTypeKind::kBool
                           : std::is_floating_point_v<T> ? DTypeKind::kFloat
                           : std::is_signed_v<T>         ? DTypeKind::kSigned
                                                         : DTypeKind::kUnsigned;
    size_t i = 0;
    while (kDTypes[i].kind != kind || kDTypes[i].bits != 8 * sizeof(T)) ++i;
    return kDTypes[i].dtype;
  }
}

enum class TimeUnit : uint8_t {
  kGeneric,
  kYears,
  kMonths,
  kWeeks,
  kDays,
  kHours,
  kMinutes,
  kSeconds,
  kMilliseconds,
  kMicroseconds,
  kNanoseconds,
  kPicoseconds,
  kFemtoseconds,
  kAttoseconds,
};

// NumPy's abbreviations: "generic", "Y", "M", ..., "ms", ..., "as".
std::string_view TimeUnitName(TimeUnit unit);
absl::StatusOr<TimeUnit> ParseTimeUnit(std::string_view name);

// How the writer's language held a text array, so that it can be given back
// in the same way. It does not change the values.
enum class TextForm : uint8_t {
  kVariable,  // Any length each.
  kPadded,    // NUL-padded to `text_width` characters (or bytes).
  kExact,     // Exactly `text_width` bytes each.
  kObjects,   // One language object an element.
};

// value = (stored integer - zero point) * scale
struct Quantization {
  // One of each, or one for each index along `axis`.
  std::vector<double> scales;
  std::vector<int64_t> zero_points;
  std::optional<int> axis;

  bool operator==(const Quantization&) const = default;
};

// What some types need beside their DType.
struct TypeParams {
  // Of datetime64 and timedelta64: one tick is `time_count` of `time_unit`.
  TimeUnit time_unit = TimeUnit::kGeneric;
  uint32_t time_count = 1;
  // Of string and bytes.
  TextForm text_form = TextForm::kVariable;
  uint32_t text_width = 0;
  // Of the quantized types, where it is known.
  std::optional<Quantization> quantization;

  bool operator==(const TypeParams&) const = default;
};

}  // namespace ndwire

#endif  // NDWIRE_DTYPE_H_
