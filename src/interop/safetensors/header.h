// A safetensors file is a 64-bit length, a JSON header of that length, and then
// the arrays: little-endian, in C order, without gaps. A sharded model is
// several such files and a JSON index of which holds what.

#ifndef NDWIRE_SRC_INTEROP_SAFETENSORS_HEADER_H_
#define NDWIRE_SRC_INTEROP_SAFETENSORS_HEADER_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "ndwire/dtype.h"
#include "ndwire/layout.h"
#include "ndwire/options.h"

namespace ndwire::safetensors {

inline constexpr size_t kLengthBytes = 8;
// The format's own limit on a header. An index is held to it too.
inline constexpr uint64_t kMaxJsonBytes = 100'000'000;
inline constexpr std::string_view kMetadataKey = "__metadata__";

// Origin::format of a header, and of an index.
inline constexpr std::string_view kFormat = "safetensors";
inline constexpr std::string_view kIndexFormat = "safetensors.index";

// What a model's files are called.
inline constexpr std::string_view kFileEnding = ".safetensors";
inline constexpr std::string_view kIndexEnding = ".safetensors.index.json";
inline constexpr std::string_view kFileName = "model.safetensors";
inline constexpr std::string_view kIndexName = "model.safetensors.index.json";

struct Type {
  std::string_view name;
  DType dtype;
};

// In safetensors' own order, by which its writer sorts arrays.
inline constexpr Type kTypes[] = {
    {"BOOL", DType::kBool},
    {"F4", DType::kFloat4E2m1fn},
    {"F6_E2M3", DType::kFloat6E2m3fn},
    {"F6_E3M2", DType::kFloat6E3m2fn},
    {"U8", DType::kUint8},
    {"I8", DType::kInt8},
    {"F8_E5M2", DType::kFloat8E5m2},
    {"F8_E4M3", DType::kFloat8E4m3fn},
    {"F8_E8M0", DType::kFloat8E8m0fnu},
    {"F8_E4M3FNUZ", DType::kFloat8E4m3fnuz},
    {"F8_E5M2FNUZ", DType::kFloat8E5m2fnuz},
    {"I16", DType::kInt16},
    {"U16", DType::kUint16},
    {"F16", DType::kFloat16},
    {"BF16", DType::kBfloat16},
    {"I32", DType::kInt32},
    {"U32", DType::kUint32},
    {"F32", DType::kFloat32},
    {"C64", DType::kComplex64},
    {"F64", DType::kFloat64},
    {"I64", DType::kInt64},
    {"U64", DType::kUint64},
};

struct Entry {
  std::string name;
  // One of kTypes.
  const Type* type = nullptr;
  Dims shape;
  // Counted from the end of the header.
  uint64_t offset = 0;
  uint64_t size = 0;
};

struct Header {
  // In the order of their data.
  std::vector<Entry> entries;
  Metadata metadata;

  uint64_t data_bytes() const {
    return entries.empty() ? 0 : entries.back().offset + entries.back().size;
  }
};

// Checks all that can be checked without the size of the file.
absl::StatusOr<Header> ParseHeader(std::string_view json);

// What the safetensors library writes, padding included. Names and metadata
// must be valid UTF-8.
std::string FormatHeader(const Header& header);

// Each shard's path within the model's folder, and the names of its arrays.
using ShardIndex = std::map<std::string, std::vector<std::string>>;

// An index is text, which an editor may have saved with such a mark.
constexpr std::string_view WithoutByteOrderMark(std::string_view json) {
  return json.substr(json.starts_with("\xEF\xBB\xBF") ? 3 : 0);
}

absl::StatusOr<ShardIndex> ParseIndex(std::string_view json);

// DataLoss unless `header` has exactly the arrays `names`, which are distinct.
absl::Status CheckShard(const Header& header,
                        std::span<const std::string> names);

// What the transformers library writes.
std::string FormatIndex(const ShardIndex& index, uint64_t data_bytes);

}  // namespace ndwire::safetensors

#endif  // NDWIRE_SRC_INTEROP_SAFETENSORS_HEADER_H_
