// For loops that the compiler vectorizes from a function of src/scalar.

#ifndef NDWIRE_SRC_SIMD_ELEMENTS_H_
#define NDWIRE_SRC_SIMD_ELEMENTS_H_

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "ndwire/dtype.h"

// Precedes a loop whose output is one of its inputs or overlaps none.
#ifdef __clang__
#define NDWIRE_VECTORIZE _Pragma("clang loop vectorize(assume_safety)")
#else
#define NDWIRE_VECTORIZE _Pragma("GCC ivdep")
#endif

// Precedes a short loop that is to become vectors, not repeated scalar code.
#define NDWIRE_KEEP_LOOP _Pragma("GCC unroll 1")

namespace ndwire {

// Element `index` of an array of T that need not be aligned.
template <typename T, typename Index = size_t>
[[gnu::always_inline]] inline T LoadAt(const std::byte* array,
                                       Index index = 0) {
  T value;
  std::memcpy(&value, array + index * static_cast<Index>(sizeof(T)), sizeof(T));
  return value;
}

template <typename T, typename Index = size_t>
[[gnu::always_inline]] inline void StoreAt(T value, std::byte* array,
                                           Index index = 0) {
  std::memcpy(array + index * static_cast<Index>(sizeof(T)), &value, sizeof(T));
}

// Returns visit(T{}), where T is the C++ integer or float that `dtype` names.
template <typename Visit>
auto VisitNative(DType dtype, Visit visit) {
  // clang-format off
  switch (dtype) {
    case DType::kInt8: return visit(int8_t{});
    case DType::kInt16: return visit(int16_t{});
    case DType::kInt32: return visit(int32_t{});
    case DType::kInt64: return visit(int64_t{});
    case DType::kUint8: return visit(uint8_t{});
    case DType::kUint16: return visit(uint16_t{});
    case DType::kUint32: return visit(uint32_t{});
    case DType::kUint64: return visit(uint64_t{});
    case DType::kFloat32: return visit(float{});
    default: return visit(double{});
  }
  // clang-format on
}

// The nearest type that VisitNative takes and that holds every value of a
// numeric `dtype`; of a complex type, every part.
constexpr DType NativeType(DType dtype) {
  const DTypeInfo& info = Info(Info(dtype).component);
  if (info.kind == DTypeKind::kFloat && info.size < 4) return DType::kFloat32;
  if (info.size > 1) return info.dtype;
  return info.kind == DTypeKind::kSigned ? DType::kInt8 : DType::kUint8;
}

}  // namespace ndwire

#endif  // NDWIRE_SRC_SIMD_ELEMENTS_H_
