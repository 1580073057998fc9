#include "src/interop/gguf/header.h"

#include <algorithm>
#include <span>

#include "absl/strings/str_format.h"
#include "src/core/status.h"
#include "src/format/limits.h"
#include "src/interop/gguf/values.h"
#include "src/interop/raw_array.h"
#include "src/scalar/block_format.h"

namespace ndwire::gguf {
namespace {

constexpr uint32_t kVersion = 3;
constexpr uint64_t kMaxHeaderBytes = uint64_t{128} << 20;
constexpr uint64_t kMaxNestedArrays = uint64_t{1} << 20;
constexpr int kMaxNesting = 8;

class Parser {
 public:
  explicit Parser(const Source& source) : window_(source) {}

  absl::StatusOr<Header> Run() {
    NDWIRE_ASSIGN_OR_RETURN(uint32_t version, Number<uint32_t>());
    if ((version & 0xFFFF) == 0) {
      order_ = std::endian::big;
      offset_ = kMagic.size();
      NDWIRE_ASSIGN_OR_RETURN(version, Number<uint32_t>());
    }
    if (version != 2 && version != kVersion) {
      return absl::UnimplementedError(absl::StrFormat(
          "its GGUF version is %d, but must be 2 or 3", version));
    }
    NDWIRE_ASSIGN_OR_RETURN(const uint64_t entries, Count(24));
    NDWIRE_ASSIGN_OR_RETURN(const uint64_t values, Count(13));
    NDWIRE_RETURN_IF_ERROR(CheckLimit("the number of metadata entries", values,
                                      kMaxMetadataEntries));
    Header header{order_};
    for (uint64_t i = 0; i < values; ++i) {
      NDWIRE_ASSIGN_OR_RETURN(std::string key, String());
      absl::StatusOr<Tree> value = Value();
      if (!value.ok())
        return Annotate(value.status(), "metadata " + Quoted(key));
      header.values.emplace_back(std::move(key), *std::move(value));
    }
    for (uint64_t i = 0; i < entries; ++i) {
      Entry& entry = header.entries.emplace_back();
      NDWIRE_ASSIGN_OR_RETURN(entry.name, String());
      NDWIRE_RETURN_IF_ERROR(InArray(Describe(entry), entry.name));
    }
    header.size = offset_;
    NDWIRE_ASSIGN_OR_RETURN(header.alignment, AlignmentOf(header.values));
    return header;
  }

 private:
  template <typename T>
  absl::StatusOr<T> Number() {
    return window_.Number<T>(std::exchange(offset_, offset_ + sizeof(T)),
                             order_);
  }

  // Of things that each take at least `least` bytes.
  absl::StatusOr<uint64_t> Count(uint64_t least) {
    NDWIRE_ASSIGN_OR_RETURN(const uint64_t count, Number<uint64_t>());
    const uint64_t bytes = std::min(count, uint64_t{1} << 56) * least;
    NDWIRE_RETURN_IF_ERROR(window_.source().CheckRange(offset_, bytes));
    NDWIRE_RETURN_IF_ERROR(
        CheckLimit("the size of the header", offset_ + bytes, kMaxHeaderBytes));
    return count;
  }

  absl::Status AppendString(std::string& text) {
    NDWIRE_ASSIGN_OR_RETURN(const uint64_t size, Count(1));
    return window_.Append({std::exchange(offset_, offset_ + size), size}, text);
  }

  absl::StatusOr<std::string> String() {
    std::string text;
    NDWIRE_RETURN_IF_ERROR(AppendString(text));
    return text;
  }

  absl::StatusOr<uint32_t> ValueType() {
    NDWIRE_ASSIGN_OR_RETURN(const uint32_t type, Number<uint32_t>());
    if (type < std::size(kValueTypes)) return type;
    return absl::DataLossError(
        absl::StrFormat("its type is %d, but must be from 0 to 12", type));
  }

  absl::StatusOr<Tensor> Numbers(DType dtype, Dims shape) {
    NDWIRE_ASSIGN_OR_RETURN(Tensor tensor,
                            Tensor::Allocate(dtype, std::move(shape)));
    const std::span bytes(tensor.mutable_data(), tensor.size_bytes());
    NDWIRE_RETURN_IF_ERROR(window_.Read(offset_, bytes));
    offset_ += bytes.size();
    SwapUnlessHost(order_, dtype, bytes);
    return tensor;
  }

  absl::StatusOr<Tensor> Strings() {
    NDWIRE_ASSIGN_OR_RETURN(const uint64_t count, Count(8));
    std::string text;
    std::vector<size_t> starts = {0};
    for (uint64_t i = 0; i < count; ++i) {
      NDWIRE_RETURN_IF_ERROR(AppendString(text));
      starts.push_back(text.size());
    }
    std::vector<std::string_view> views(count);
    bool utf8 = true;
    for (size_t i = 0; i < count; ++i) {
      views[i] = {&text[starts[i]], starts[i + 1] - starts[i]};
      utf8 = utf8 && FindInvalidUtf8(views[i]) == text.npos;
    }
    return Tensor::FromText(utf8 ? DType::kString : DType::kBytes,
                            {static_cast<int64_t>(count)}, views);
  }

  absl::StatusOr<Tree> Array(int depth) {
    NDWIRE_ASSIGN_OR_RETURN(const uint32_t type, ValueType());
    if (type == kStringValue) return Strings();
    const DType dtype = kValueTypes[type];
    NDWIRE_ASSIGN_OR_RETURN(const uint64_t count,
                            Count(type == kArrayValue ? 12 : DTypeSize(dtype)));
    if (type != kArrayValue)
      return Numbers(dtype, {static_cast<int64_t>(count)});
    NDWIRE_RETURN_IF_ERROR(
        CheckLimit("the depth of its arrays", depth, kMaxNesting));
    NDWIRE_RETURN_IF_ERROR(CheckLimit("the number of arrays within arrays",
                                      nested_ += count, kMaxNestedArrays));
    List arrays;
    while (arrays.items.size() < count) {
      NDWIRE_ASSIGN_OR_RETURN(arrays.items.emplace_back(), Array(depth + 1));
    }
    return arrays;
  }

  absl::StatusOr<Tree> Value() {
    NDWIRE_ASSIGN_OR_RETURN(const uint32_t type, ValueType());
    if (type == kArrayValue) return Array(1);
    if (type != kStringValue) {
      NDWIRE_ASSIGN_OR_RETURN(Tensor number, Numbers(kValueTypes[type], {}));
      return Scalar{std::move(number)};
    }
    NDWIRE_ASSIGN_OR_RETURN(std::string text, String());
    if (FindInvalidUtf8(text) != text.npos) return Bytes{std::move(text)};
    return Tree(std::move(text));
  }

  absl::Status Describe(Entry& entry) {
    NDWIRE_ASSIGN_OR_RETURN(const uint32_t rank, Number<uint32_t>());
    if (rank > kMaxRank) {
      return absl::DataLossError(absl::StrFormat("its rank is %d", rank));
    }
    entry.shape.resize(rank);
    for (size_t i = rank; i-- > 0;) {
      NDWIRE_ASSIGN_OR_RETURN(const uint64_t extent, Number<uint64_t>());
      entry.shape[i] = static_cast<int64_t>(extent);
    }
    NDWIRE_ASSIGN_OR_RETURN(entry.type, Number<uint32_t>());
    NDWIRE_ASSIGN_OR_RETURN(entry.offset, Number<uint64_t>());
    if (!CountElements(entry.shape, 16).ok() || entry.offset >> 62) {
      return absl::DataLossError(
          absl::StrFormat("no file can hold the shape %s at offset %d",
                          DimsToString(entry.shape), entry.offset));
    }
    const BlockFormatInfo* blocks = FindGgmlType(entry.type);
    const int64_t row = rank == 0 ? 1 : entry.shape.back();
    if (blocks == nullptr || row % blocks->values == 0) return absl::OkStatus();
    return absl::DataLossError(absl::StrFormat(
        "its rows have %d values, but %s needs a multiple of %d", row,
        blocks->name, blocks->values));
  }

  Window window_;
  uint64_t offset_ = kMagic.size();
  std::endian order_ = std::endian::little;
  uint64_t nested_ = 0;
};

}  // namespace

std::optional<DType> PlainType(uint32_t type) {
  for (const auto& [number, dtype] : kPlainTypes) {
    if (number == type) return dtype;
  }
  return std::nullopt;
}

std::optional<uint64_t> Entry::bytes() const {
  const uint64_t count = Box{{}, shape}.elements();
  if (const std::optional<DType> dtype = PlainType(type)) {
    return count * DTypeSize(*dtype);
  }
  const BlockFormatInfo* blocks = FindGgmlType(type);
  if (blocks == nullptr) return std::nullopt;
  return count / blocks->values * blocks->bytes;
}

absl::StatusOr<Header> ReadHeader(const Source& source) {
  return Parser(source).Run();
}

absl::StatusOr<uint64_t> AlignmentOf(const Values& values) {
  const auto found =
      std::ranges::find(values, kAlignmentKey, &Values::value_type::first);
  if (found == values.end()) return 32;
  const Scalar* number = found->second.As<Scalar>();
  if (number != nullptr && number->tensor.dtype() == DType::kUint32) {
    const auto alignment = number->tensor.at<uint32_t>({});
    if (std::has_single_bit(alignment)) return alignment;
  }
  return absl::DataLossError(
      absl::StrFormat("%s is %s, but must be a uint32 and a power of two",
                      kAlignmentKey, Quoted(ToText(found->second))));
}

std::string FormatHeader(const Header& header) {
  Output out{header.byte_order, std::string(kMagic)};
  out.Number(kVersion);
  out.Number<uint64_t>(header.entries.size());
  out.Number<uint64_t>(header.values.size());
  for (const auto& [key, value] : header.values) {
    out.String(key);
    out.Value(value);
  }
  for (const Entry& entry : header.entries) {
    out.String(entry.name);
    out.Number<uint32_t>(entry.shape.size());
    for (size_t i = entry.shape.size(); i-- > 0;) out.Number(entry.shape[i]);
    out.Number(entry.type);
    out.Number(entry.offset);
  }
  return std::move(out.bytes);
}

std::optional<std::vector<std::pair<const Entry*, ByteRange>>> DataInOrder(
    const Header& header) {
  std::vector<std::pair<const Entry*, ByteRange>> data;
  for (const Entry& entry : header.entries) {
    const std::optional<uint64_t> bytes = entry.bytes();
    if (!bytes) return std::nullopt;
    if (*bytes == 0) continue;
    data.push_back({&entry, {header.data_start() + entry.offset, *bytes}});
  }
  std::ranges::sort(data, {},
                    [](const auto& item) { return item.second.offset; });
  for (size_t i = 1; i < data.size(); ++i) {
    if (data[i].second.offset < data[i - 1].second.end()) return std::nullopt;
  }
  return data;
}

}  // namespace ndwire::gguf
