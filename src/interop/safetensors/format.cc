#include <nlohmann/json.hpp>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "src/interop/safetensors/header.h"

namespace ndwire::safetensors {
namespace {

using Json = nlohmann::json;

// The default handler throws.
constexpr auto kNoThrow = Json::error_handler_t::replace;

std::string Compact(const Json& json) {
  return json.dump(-1, ' ', /*ensure_ascii=*/false, kNoThrow);
}

}  // namespace

// Put together as text, because a JSON object that keeps its order takes
// quadratic time to fill.
std::string FormatHeader(const Header& header) {
  std::string json = "{";
  const char* separator = "";
  if (!header.metadata.empty()) {
    absl::StrAppendFormat(&json, R"("%s":%s)", kMetadataKey,
                          Compact(header.metadata));
    separator = ",";
  }
  for (const Entry& entry : header.entries) {
    absl::StrAppendFormat(
        &json, R"(%s%s:{"dtype":"%s","shape":[%s],"data_offsets":[%d,%d]})",
        separator, Compact(entry.name), entry.type->name,
        absl::StrJoin(entry.shape, ","), entry.offset,
        entry.offset + entry.size);
    separator = ",";
  }
  json += '}';
  json.resize((json.size() + 7) / 8 * 8, ' ');
  return json;
}

std::string FormatIndex(const ShardIndex& index, uint64_t data_bytes) {
  Json json;
  json["metadata"]["total_size"] = data_bytes;
  Json& weight_map = json["weight_map"] = Json::object();
  for (const auto& [shard, names] : index) {
    for (const std::string& name : names) weight_map[name] = shard;
  }
  return json.dump(2, ' ', /*ensure_ascii=*/true, kNoThrow) + "\n";
}

}  // namespace ndwire::safetensors
