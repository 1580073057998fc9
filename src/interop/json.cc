#include "src/interop/json.h"

#include <nlohmann/json.hpp>
#include <variant>
#include <vector>

#include "absl/strings/str_cat.h"

namespace ndwire {
namespace {

// Containers are spelt out here, since nlohmann's ordered objects take
// quadratic time to fill.
void Append(const Tree& tree, std::string& json);

void AppendLeaf(const nlohmann::json& leaf, std::string& json) {
  json += leaf.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

void AppendItems(const std::vector<Tree>& items, std::string& json) {
  json += '[';
  for (const Tree& item : items) {
    if (&item != items.data()) json += ',';
    Append(item, json);
  }
  json += ']';
}

void AppendItems(const Dict& dict, std::string& json) {
  json += '{';
  for (const auto& item : dict.items) {
    if (&item != dict.items.data()) json += ',';
    AppendLeaf(std::visit([](const auto& key) { return absl::StrCat(key); },
                          item.first),
               json);
    json += ':';
    Append(item.second, json);
  }
  json += '}';
}

void Append(const Tree& tree, std::string& json) {
  if (const auto* dict = tree.As<Dict>()) return AppendItems(*dict, json);
  if (const auto* list = tree.As<List>()) return AppendItems(list->items, json);
  if (const auto* tuple = tree.As<Tuple>())
    return AppendItems(tuple->items, json);
  if (const auto* text = tree.As<std::string>()) return AppendLeaf(*text, json);
  if (const auto* value = tree.As<int64_t>()) return AppendLeaf(*value, json);
  if (const auto* value = tree.As<double>()) return AppendLeaf(*value, json);
  if (const auto* value = tree.As<bool>()) return AppendLeaf(*value, json);
  json += tree.As<BigInt>() ? tree.As<BigInt>()->digits : "null";
}

}  // namespace

std::string ToJson(const Tree& tree) {
  std::string json;
  Append(tree, json);
  return json;
}

void AppendJsonString(std::string_view text, std::string& json) {
  AppendLeaf(text, json);
}

std::optional<std::vector<std::string>> ParseJsonList(std::string_view json,
                                                      bool strings) {
  const auto list = nlohmann::json::parse(json, nullptr, false);
  if (!list.is_array()) return std::nullopt;
  std::vector<std::string> items;
  for (const nlohmann::json& item : list) {
    if (!item.is_primitive() || item.is_string() != strings)
      return std::nullopt;
    items.push_back(strings ? item.get<std::string>() : item.dump());
  }
  return items;
}

}  // namespace ndwire
