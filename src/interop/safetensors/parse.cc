#include <simdjson.h>

#include <algorithm>
#include <filesystem>
#include <optional>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/numeric/int128.h"
#include "absl/strings/str_format.h"
#include "src/core/status.h"
#include "src/interop/safetensors/header.h"
#include "src/interop/side_files.h"

namespace ndwire::safetensors {
namespace {

namespace dom = simdjson::dom;

template <typename... Args>
absl::Status Damaged(const absl::FormatSpec<Args...>& format,
                     const Args&... args) {
  return absl::DataLossError(absl::StrFormat(format, args...));
}

absl::Status Mistyped(std::string_view what, dom::element found,
                      std::string_view required) {
  constexpr size_t kShown = 80;
  return Damaged("%s is %s, but must be %s", what,
                 Printable(simdjson::minify(found).substr(0, kShown)),
                 required);
}

// The result lives in `parser`.
absl::StatusOr<dom::object> ParseObject(dom::parser& parser,
                                        std::string_view json,
                                        std::string_view what) {
  dom::object object;
  const simdjson::error_code error =
      parser.parse(json.data(), json.size()).get(object);
  if (error == simdjson::SUCCESS) return object;
  if (error == simdjson::MEMALLOC) {
    return absl::ResourceExhaustedError(
        absl::StrFormat("out of memory for %s", what));
  }
  return Damaged("%s is not a JSON object: %s", what,
                 simdjson::error_message(error));
}

// Other keys are allowed, as the safetensors library allows them.
absl::StatusOr<dom::element> Field(dom::object object, std::string_view key) {
  std::optional<dom::element> found;
  for (const dom::key_value_pair field : object) {
    if (field.key != key) continue;
    if (found) return Damaged("\"%s\" is given twice", key);
    found = field.value;
  }
  if (!found) return Damaged("\"%s\" is missing", key);
  return *found;
}

absl::Status ParseSizes(dom::object object, std::string_view key, Dims& sizes) {
  NDWIRE_ASSIGN_OR_RETURN(const dom::element value, Field(object, key));
  constexpr std::string_view kRequired = "a list of integers from 0 to 2^63-1";
  dom::array list;
  if (value.get(list)) return Mistyped(key, value, kRequired);
  for (const dom::element item : list) {
    int64_t size = 0;
    if (item.get(size) || size < 0) return Mistyped(key, value, kRequired);
    sizes.push_back(size);
  }
  return absl::OkStatus();
}

absl::StatusOr<const Type*> ParseType(dom::object object) {
  NDWIRE_ASSIGN_OR_RETURN(const dom::element value, Field(object, "dtype"));
  std::string_view name;
  if (value.get(name)) return Mistyped("dtype", value, "a string");
  const Type* type = std::ranges::find(kTypes, name, &Type::name);
  if (type != std::end(kTypes)) return type;
  std::string known;
  for (const Type& each : kTypes) known.append(" ").append(each.name);
  return absl::UnimplementedError(absl::StrFormat(
      "dtype %s is unknown; this ndwire knows%s", Quoted(name), known));
}

absl::StatusOr<Entry> ParseEntry(std::string_view name, dom::element value) {
  dom::object object;
  if (value.get(object)) return Mistyped("its entry", value, "an object");
  Entry entry{.name = std::string(name)};
  NDWIRE_ASSIGN_OR_RETURN(entry.type, ParseType(object));
  NDWIRE_RETURN_IF_ERROR(ParseSizes(object, "shape", entry.shape));
  Dims range;
  NDWIRE_RETURN_IF_ERROR(ParseSizes(object, "data_offsets", range));
  if (range.size() != 2 || range[0] > range[1]) {
    return Mistyped("data_offsets", object["data_offsets"].value_unsafe(),
                    "[begin, end] with begin <= end");
  }
  entry.offset = range[0];
  entry.size = range[1] - range[0];

  const DTypeInfo& info = Info(entry.type->dtype);
  NDWIRE_ASSIGN_OR_RETURN(const int64_t count,
                          CountElements(entry.shape, info.size));
  const absl::uint128 bits = absl::uint128(count) * info.bits;
  if (bits % 8 != 0) {
    return Damaged("%d %s values do not fill whole bytes", count,
                   entry.type->name);
  }
  if (bits / 8 != entry.size) {
    return Damaged("data_offsets span %d bytes, but %s of shape %s needs %d",
                   entry.size, entry.type->name, DimsToString(entry.shape),
                   bits / 8);
  }
  return entry;
}

absl::StatusOr<Metadata> ParseMetadata(dom::element value) {
  Metadata metadata;
  if (value.is_null()) return metadata;
  dom::object object;
  if (value.get(object)) return Mistyped(kMetadataKey, value, "an object");
  for (const dom::key_value_pair field : object) {
    std::string_view text;
    if (field.value.get(text)) {
      return Mistyped("metadata " + Quoted(field.key), field.value, "a string");
    }
    if (!metadata.emplace(field.key, text).second) {
      return Damaged("metadata %s is given twice", Quoted(field.key));
    }
  }
  return metadata;
}

// Sorts `entries` by their data, which must have no gap and no overlap.
absl::Status SortAndCheckRanges(std::vector<Entry>& entries) {
  const auto by_range = [](const Entry& a, const Entry& b) {
    return std::tie(a.offset, a.size) < std::tie(b.offset, b.size);
  };
  if (!std::is_sorted(entries.begin(), entries.end(), by_range)) {
    std::stable_sort(entries.begin(), entries.end(), by_range);
  }
  uint64_t end = 0;
  for (const Entry& entry : entries) {
    if (entry.offset != end) {
      return Damaged(
          "array %s: its data begins at %d, but the data before it ends at %d: "
          "arrays may not %s",
          Quoted(entry.name), entry.offset, end,
          entry.offset < end ? "overlap" : "leave a gap");
    }
    end += entry.size;
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Header> ParseHeader(std::string_view json) {
  dom::parser parser;
  NDWIRE_ASSIGN_OR_RETURN(const dom::object object,
                          ParseObject(parser, json, "the safetensors header"));
  // A sound entry takes more JSON than this.
  constexpr size_t kEntryBytes = 40;
  const size_t count = std::min(object.size(), json.size() / kEntryBytes);
  Header header;
  header.entries.reserve(count);
  absl::flat_hash_set<std::string_view> names(count);
  for (const dom::key_value_pair field : object) {
    if (!names.insert(field.key).second) {
      return Damaged("%s is given twice in the header", Quoted(field.key));
    }
    if (field.key == kMetadataKey) {
      NDWIRE_ASSIGN_OR_RETURN(header.metadata, ParseMetadata(field.value));
      continue;
    }
    absl::StatusOr<Entry> entry = ParseEntry(field.key, field.value);
    if (!entry.ok()) {
      return Annotate(entry.status(), "array " + Quoted(field.key));
    }
    header.entries.push_back(*std::move(entry));
  }
  NDWIRE_RETURN_IF_ERROR(SortAndCheckRanges(header.entries));
  return header;
}

absl::StatusOr<ShardIndex> ParseIndex(std::string_view json) {
  dom::parser parser;
  NDWIRE_ASSIGN_OR_RETURN(
      const dom::object object,
      ParseObject(parser, WithoutByteOrderMark(json), "the index"));
  const absl::StatusOr<dom::element> value = Field(object, "weight_map");
  if (!value.ok()) {
    return Annotate(value.status(), "JSON, but not a safetensors index");
  }
  dom::object weight_map;
  if (value->get(weight_map)) {
    return Mistyped("weight_map", *value, "an object");
  }
  ShardIndex index;
  absl::flat_hash_set<std::string_view> names;
  for (const dom::key_value_pair field : weight_map) {
    if (!names.insert(field.key).second) {
      return Damaged("%s is given twice in the index", Quoted(field.key));
    }
    std::string_view shard;
    if (field.value.get(shard) || !StaysInFolder(shard)) {
      return Mistyped("the shard of array " + Quoted(field.key), field.value,
                      "the name of a file in the model's folder");
    }
    index[std::filesystem::path(shard).lexically_normal()].emplace_back(
        field.key);
  }
  return index;
}

absl::Status CheckShard(const Header& header,
                        std::span<const std::string> names) {
  absl::flat_hash_set<std::string_view> unlisted;
  for (const Entry& entry : header.entries) unlisted.insert(entry.name);
  for (const std::string& name : names) {
    if (unlisted.erase(name) == 0) {
      return Damaged("array %s is not here, where the index puts it",
                     Quoted(name));
    }
  }
  for (const Entry& entry : header.entries) {
    if (unlisted.contains(entry.name)) {
      return Damaged("array %s is here, but the index does not put it here",
                     Quoted(entry.name));
    }
  }
  return absl::OkStatus();
}

}  // namespace ndwire::safetensors
