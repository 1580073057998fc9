// Nd4j.saveBinary writes two records: the shape info, then the elements. A
// record is a mode, a count, a type and the values, as Java's DataOutputStream
// writes them: big-endian, with a 16-bit length before each name.

#include <algorithm>
#include <bit>
#include <iterator>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "src/core/status.h"
#include "src/interop/contents.h"
#include "src/interop/list_archive.h"
#include "src/interop/nd4j/nd4j.h"
#include "src/interop/nd4j/shape_info.h"
#include "src/interop/payloads.h"
#include "src/io/atomic_file.h"

namespace ndwire::nd4j {
namespace {

constexpr auto kBig = std::endian::big;

// The first two have a count of 64 bits, the older ones of 32.
constexpr std::string_view kModes[] = {"MIXED_DATA_TYPES", "LONG_SHAPE",
                                       "DIRECT", "HEAP", "JAVACPP"};

using Type = std::pair<std::string_view, DType>;
constexpr Type kTypes[] = {
    {"BOOL", DType::kBool},         {"HALF", DType::kFloat16},
    {"BFLOAT16", DType::kBfloat16}, {"FLOAT", DType::kFloat32},
    {"DOUBLE", DType::kFloat64},    {"BYTE", DType::kInt8},
    {"SHORT", DType::kInt16},       {"INT", DType::kInt32},
    {"LONG", DType::kInt64},        {"UBYTE", DType::kUint8},
    {"UINT16", DType::kUint16},     {"UINT32", DType::kUint32},
    {"UINT64", DType::kUint64},
};

constexpr const Type* FindType(DType dtype) {
  return std::ranges::find(kTypes, dtype, &Type::second);
}

constexpr Target kTarget = {
    .name = "an ND4J binary file",
    .holds = [](DType dtype) { return FindType(dtype) != std::end(kTypes); },
    .one_array = true,
    .names = false,
    .big_endian = true,
};

struct Values {
  DType dtype;
  ByteRange bytes;
};

// Valid until `window` is used again.
absl::StatusOr<std::string_view> ReadName(Window& window, uint64_t& position) {
  constexpr size_t kLongest = 32;
  NDWIRE_ASSIGN_OR_RETURN(const uint16_t size,
                          window.Number<uint16_t>(position, kBig));
  NDWIRE_ASSIGN_OR_RETURN(
      const auto bytes,
      window.View(position + sizeof(size), std::min<size_t>(size, kLongest)));
  position += sizeof(size) + size;
  return std::string_view(reinterpret_cast<const char*>(bytes.data()),
                          bytes.size());
}

absl::StatusOr<Values> ReadRecord(Window& window, uint64_t position) {
  const uint64_t start = position;
  NDWIRE_ASSIGN_OR_RETURN(std::string_view name, ReadName(window, position));
  const auto* mode = std::ranges::find(kModes, name);
  if (mode == std::end(kModes)) {
    return absl::DataLossError(
        absl::StrFormat("no record starts at byte %d", start));
  }
  const bool wide = mode < &kModes[2];
  uint64_t count = 0;
  if (wide) {
    NDWIRE_ASSIGN_OR_RETURN(count, window.Number<uint64_t>(position, kBig));
  } else {
    NDWIRE_ASSIGN_OR_RETURN(count, window.Number<uint32_t>(position, kBig));
  }
  position += wide ? sizeof(uint64_t) : sizeof(uint32_t);
  NDWIRE_ASSIGN_OR_RETURN(name, ReadName(window, position));
  if (name == "UTF8") {
    return absl::DataLossError(
        "it is an array of strings, whose text saveBinary leaves out; save it "
        "as a FlatArray");
  }
  const Type* type = std::ranges::find(kTypes, name, &Type::first);
  if (type == std::end(kTypes)) {
    return absl::Status(name == "COMPRESSED" ? absl::StatusCode::kUnimplemented
                                             : absl::StatusCode::kDataLoss,
                        absl::StrFormat("its type is %s, but only plain "
                                        "numbers and bool can be read",
                                        Quoted(name)));
  }
  const uint64_t size =
      std::min(count, uint64_t{1} << 60) * DTypeSize(type->second);
  NDWIRE_RETURN_IF_ERROR(window.source().CheckRange(position, size));
  return Values{type->second, {position, size}};
}

// Reads the array at `position`, and moves that past it.
absl::Status ReadArray(Window& window, uint64_t& position, RawLayout& raw) {
  NDWIRE_ASSIGN_OR_RETURN(const Values info, ReadRecord(window, position));
  if (info.dtype != DType::kInt64 && info.dtype != DType::kInt32) {
    return absl::DataLossError(
        absl::StrFormat("its shape info is %s, but must be int32 or int64",
                        DTypeName(info.dtype)));
  }
  const size_t width = DTypeSize(info.dtype);
  NDWIRE_ASSIGN_OR_RETURN(const Nd4jLayout layout,
                          ReadShapeInfo(window, info.bytes, width, kBig));
  absl::StatusOr<Values> values = ReadRecord(window, info.bytes.end());
  // The empty array of rank 0 has no buffer, and gets no second record.
  if (layout.shape == Dims{0} && layout.dtype && !IsText(*layout.dtype) &&
      info.bytes.size == 4 * width && !(values.ok() && !values->bytes.size)) {
    values = Values{*layout.dtype, {info.bytes.end(), 0}};
  }
  NDWIRE_RETURN_IF_ERROR(values.status());
  position = values->bytes.end();
  raw.dtype = values->dtype;
  return LayOut(layout, values->bytes, raw);
}

absl::Status AddArrays(const Input& input, ListArchive& archive) {
  Window window(*input.source, input.head);
  List list;
  for (uint64_t position = 0; position < input.source->size();) {
    RawLayout raw = {.source = input.source, .byte_order = kBig};
    std::string name = absl::StrCat(archive.size());
    const bool first = position == 0;
    const absl::Status status = ReadArray(window, position, raw);
    NDWIRE_RETURN_IF_ERROR(first ? status : InArray(status, name));
    if (first && position == input.source->size()) {
      archive.set_skeleton(Tensor());
      return archive.Add("", std::move(raw));
    }
    NDWIRE_RETURN_IF_ERROR(archive.Add(std::move(name), std::move(raw)));
    list.items.emplace_back(Tensor());
  }
  archive.set_skeleton(std::move(list));
  return absl::OkStatus();
}

void AppendNumber(uint64_t value, size_t width, std::string& out) {
  while (width-- > 0) out += static_cast<char>(value >> 8 * width);
}

void AppendName(std::string_view name, std::string& out) {
  AppendNumber(name.size(), sizeof(uint16_t), out);
  out += name;
}

void AppendRecordHead(DType dtype, uint64_t count, std::string& out) {
  AppendName(kModes[0], out);
  AppendNumber(count, sizeof(uint64_t), out);
  AppendName(FindType(dtype)->first, out);
}

absl::StatusOr<std::string> ArrayHead(const Contents::Array& array) {
  NDWIRE_ASSIGN_OR_RETURN(
      const std::vector<int64_t> info,
      DenseShapeInfo(array.dtype, array.shape, array.order));
  std::string head;
  AppendRecordHead(DType::kInt64, info.size(), head);
  for (const int64_t value : info) AppendNumber(value, sizeof(value), head);
  AppendRecordHead(array.dtype, Box{{}, array.shape}.elements(), head);
  return head;
}

// Whether the tree is what a file of several arrays is read as.
bool IsListOfArrays(const std::optional<Tree>& tree) {
  const List* list = tree ? tree->As<List>() : nullptr;
  return list != nullptr && list->items.size() > 1 &&
         std::ranges::all_of(list->items, &Tree::As<Tensor>);
}

}  // namespace

bool RecognizeBinary(const Input& input) {
  return std::ranges::any_of(kModes, [&](std::string_view mode) {
    std::string start;
    AppendName(mode, start);
    return input.head.starts_with(start);
  });
}

absl::StatusOr<std::shared_ptr<const Archive>> OpenBinary(const Input& input) {
  const Source& source = *input.source;
  auto archive = std::make_shared<ListArchive>(source.name(), kBinaryFormat,
                                               source.size());
  NDWIRE_RETURN_IF_ERROR(Annotate(AddArrays(input, *archive),
                                  source.name() + ": ND4J binary file"));
  return archive;
}

absl::Status WriteBinary(const Reader& in, const std::filesystem::path& out,
                         const ConvertOptions& options) {
  const Archive& archive = in.archive();
  const absl::StatusOr<std::optional<Tree>> tree = archive.Skeleton();
  NDWIRE_RETURN_IF_ERROR(Annotate(tree.status(), archive.name()));
  Target target = kTarget;
  if (IsListOfArrays(*tree)) {
    target.one_array = false;
    target.names = target.keeps_tree = true;
  }
  NDWIRE_ASSIGN_OR_RETURN(const Contents contents,
                          FitContents(archive, target, options));
  std::vector<Payload> payloads;
  ProgressMeter meter(options.write.progress, 0);
  uint64_t offset = 0;
  for (size_t i = 0; i < contents.arrays.size(); ++i) {
    // An edited file need not hold a list's arrays in the list's order.
    std::optional<size_t> index = i;
    if (target.keeps_tree) {
      NDWIRE_ASSIGN_OR_RETURN(index, archive.Find(absl::StrCat(i)));
    }
    if (!index) {
      return absl::DataLossError(absl::StrFormat(
          "%s: item %d of its list has no array", archive.name(), i));
    }
    const Contents::Array& array = contents.arrays[*index];
    absl::StatusOr<std::string> head = ArrayHead(array);
    NDWIRE_RETURN_IF_ERROR(
        Annotate(InArray(head.status(), array.name), archive.name()));
    payloads.push_back({.index = array.index,
                        .dtype = array.dtype,
                        .offset = offset,
                        .prefix = *std::move(head),
                        .order = array.order,
                        .byte_order = kBig});
    offset += payloads.back().prefix.size() + array.bytes();
    meter.Expect(array.bytes());
  }
  NDWIRE_ASSIGN_OR_RETURN(const auto file,
                          AtomicFile::Create(out, options.write.sync));
  file->Reserve(offset);
  NDWIRE_RETURN_IF_ERROR(
      WritePayloads(archive, payloads, *file, options.write.threads, meter));
  return FinishFile(archive, *file, meter);
}

}  // namespace ndwire::nd4j
