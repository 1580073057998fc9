// A GGUF file is a header of typed metadata and a list of tensors, and then
// their data, each at a multiple of the alignment.

#ifndef NDWIRE_SRC_INTEROP_GGUF_HEADER_H_
#define NDWIRE_SRC_INTEROP_GGUF_HEADER_H_

#include <bit>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "ndwire/tree.h"
#include "src/interop/window.h"
#include "src/io/source.h"

namespace ndwire::gguf {

inline constexpr std::string_view kMagic = "GGUF";
inline constexpr std::string_view kAlignmentKey = "general.alignment";
// Origin::format of a header, and of all other bytes between and after tensors.
inline constexpr std::string_view kFormat = "gguf";
inline constexpr std::string_view kGapsFormat = "gguf.gaps";

// ggml's numbers of the types that are not blocks.
inline constexpr std::pair<uint32_t, DType> kPlainTypes[] = {
    {0, DType::kFloat32},  {1, DType::kFloat16},  {24, DType::kInt8},
    {25, DType::kInt16},   {26, DType::kInt32},   {27, DType::kInt64},
    {28, DType::kFloat64}, {30, DType::kBfloat16}};
std::optional<DType> PlainType(uint32_t type);

// A value is a Scalar, a string or Bytes; or a Tensor of rank 1 of those; or a
// List of such tensors or lists. It holds all that its bytes say.
using Values = std::vector<std::pair<std::string, Tree>>;

struct Entry {
  std::string name;
  // Slowest axis first, unlike the file.
  Dims shape;
  uint32_t type = 0;
  // Counted from the start of the data.
  uint64_t offset = 0;

  // None for an unknown type.
  std::optional<uint64_t> bytes() const;
};

struct Header {
  std::endian byte_order = std::endian::little;
  // A key may occur twice.
  Values values;
  std::vector<Entry> entries;
  // These two are set by ReadHeader. The size is without padding.
  uint64_t size = 0;
  uint64_t alignment = 0;

  uint64_t data_start() const { return Align(size); }
  uint64_t Align(uint64_t offset) const {
    return (offset + alignment - 1) & ~(alignment - 1);
  }
};

// Checks all that can be checked without the data. The caller adds the source's
// name to an error.
absl::StatusOr<Header> ReadHeader(const Source& source);

// DataLoss unless the value that sets it is valid.
absl::StatusOr<uint64_t> AlignmentOf(const Values& values);

// As version 3, without padding.
std::string FormatHeader(const Header& header);

// The entries that have data, in its order, each with the place of that data in
// the file. None if two overlap, or one has an unknown type.
std::optional<std::vector<std::pair<const Entry*, ByteRange>>> DataInOrder(
    const Header& header);

}  // namespace ndwire::gguf

#endif  // NDWIRE_SRC_INTEROP_GGUF_HEADER_H_
