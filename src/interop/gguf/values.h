// GGUF's typed metadata as bytes, and as the text that Metadata holds.

#ifndef NDWIRE_SRC_INTEROP_GGUF_VALUES_H_
#define NDWIRE_SRC_INTEROP_GGUF_VALUES_H_

#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "ndwire/options.h"
#include "src/interop/gguf/header.h"

namespace ndwire::gguf {

inline constexpr uint32_t kStringValue = 8;
inline constexpr uint32_t kArrayValue = 9;
// By their numbers in a file. The one for an array has no meaning.
inline constexpr DType kValueTypes[] = {
    DType::kUint8,  DType::kInt8,   DType::kUint16,  DType::kInt16,
    DType::kUint32, DType::kInt32,  DType::kFloat32, DType::kBool,
    DType::kString, DType::kString, DType::kUint64,  DType::kInt64,
    DType::kFloat64};

// The bytes of a header.
struct Output {
  template <typename T>
  void Number(T number) {
    Numbers(DTypeOf<T>(), std::as_bytes(std::span(&number, 1)));
  }
  void String(std::string_view text);
  // With its type.
  void Value(const Tree& value);

  void Numbers(DType dtype, std::span<const std::byte> numbers);
  void Array(const Tree& array);

  std::endian byte_order;
  std::string bytes;
};

// A string as it is, and anything else as JSON.
std::string ToText(const Tree& value);

// Of a key that occurs twice, the first counts. DataLoss unless keys are UTF-8.
absl::StatusOr<Metadata> ToMetadata(const Values& values);

// Gives `metadata` types. A key of `before` keeps its type and its place. So
// that others can have a type too, "KEY:uint32" and "KEY:float32[]" stand for
// KEY. The rest are strings. InvalidArgument if a text is not of its type.
absl::StatusOr<Values> ToValues(Metadata metadata, const Values& before);

}  // namespace ndwire::gguf

#endif  // NDWIRE_SRC_INTEROP_GGUF_VALUES_H_
