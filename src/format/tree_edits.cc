#include "src/format/tree_edits.h"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <variant>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "src/core/status.h"
#include "src/format/flat.h"
#include "src/format/limits.h"
#include "src/format/same_key.h"
#include "src/format/tree_frame.h"
#include "src/scalar/little_endian.h"

namespace ndwire {
namespace {

constexpr size_t kSizeBytes = sizeof(uint64_t);

// Null unless the node has keys.
Dict* DictOf(Tree& node) {
  if (auto* record = std::get_if<Record>(&node.value())) return &record->fields;
  return std::get_if<Dict>(&node.value());
}

// Null unless the node is a list or a tuple.
std::vector<Tree>* ItemsOf(Tree& node) {
  if (auto* list = std::get_if<List>(&node.value())) return &list->items;
  auto* tuple = std::get_if<Tuple>(&node.value());
  return tuple != nullptr ? &tuple->items : nullptr;
}

bool IsContainer(Tree& node) { return DictOf(node) || ItemsOf(node); }
bool IsArray(const Tree& node) {
  return node.As<Tensor>() || node.As<Scalar>();
}

Tree& ChildOf(Tree& node, size_t position) {
  Dict* dict = DictOf(node);
  return dict ? dict->items[position].second : (*ItemsOf(node))[position];
}

size_t CountChildren(Tree& node) {
  if (const Dict* dict = DictOf(node)) return dict->items.size();
  return ItemsOf(node) ? ItemsOf(node)->size() : 0;
}

// The levels below the node.
size_t Height(const Tree& tree) {
  Tree& node = const_cast<Tree&>(tree);  // Only read.
  size_t height = 0;
  for (size_t i = 0; i < CountChildren(node); ++i) {
    height = std::max(height, 1 + Height(ChildOf(node, i)));
  }
  return height;
}

// The integer that a name writes as `text`, if there is one.
std::optional<int64_t> IntegerOf(const std::string& text) {
  int64_t number = 0;
  if (!absl::SimpleAtoi(text, &number) || absl::StrCat(number) != text) {
    return std::nullopt;
  }
  return number;
}

}  // namespace

// What is known of a container that a name has led through. A removed item
// stays in its dict, without its entry in `keys`, until Sweep.
struct TreeEditor::Container {
  explicit Container(Tree& node) {
    const Dict* dict = DictOf(node);
    if (dict == nullptr) return;
    keys.reserve(dict->items.size());
    for (const auto& [key, item] : dict->items) {
      keys.emplace(key, keys.size());
      Note(key);
    }
  }

  void Note(const Key& key) {
    if (const auto* text = std::get_if<std::string>(&key)) {
      longest_key = std::max(longest_key, text->size());
      ++text_keys;
    }
  }

  void Sweep(Tree& node) {
    for (const auto& [position, child] : children) {
      child->Sweep(ChildOf(node, position));
    }
    Dict* dict = DictOf(node);
    if (dict == nullptr || dict->items.size() == keys.size()) return;
    Dict kept;
    for (size_t i = 0; i < dict->items.size(); ++i) {
      const auto found = keys.find(dict->items[i].first);
      if (found != keys.end() && found->second == i) {
        kept.items.push_back(std::move(dict->items[i]));
      }
    }
    *dict = std::move(kept);
  }

  absl::flat_hash_map<Key, size_t, SameKey, std::equal_to<Key>> keys;
  size_t text_keys = 0;
  // No shorter than an integer.
  size_t longest_key = 20;
  absl::flat_hash_map<size_t, std::unique_ptr<Container>> children;
};

// The child of `parent` at `position`, or one that it would have under `key`.
struct TreeEditor::Place {
  Tree* parent = nullptr;
  Container* container = nullptr;
  size_t depth = 0;
  std::string_view key;
  std::optional<size_t> position;

  Tree& node() const { return ChildOf(*parent, position.value_or(0)); }
};

// A key may hold "/" itself, so every way to split a name is tried.
struct TreeEditor::Search {
  void Visit(const Place& here) {
    if (!room || here.key.size() < room->key.size()) room = here;
    const std::string_view rest = here.key;
    for (size_t end = 0; end <= rest.size(); ++end) {
      if (end > here.container->longest_key) break;
      if (end < rest.size() && rest[end] != '/') continue;
      const std::string key(rest.substr(0, end));
      Try(here, key, end);
      if (const auto number = IntegerOf(key)) Try(here, *number, end);
    }
  }

  // `key` stands for the first `size` bytes of what is left of the name.
  void Try(Place place, const Key& key, size_t size) {
    if (DictOf(*place.parent) != nullptr) {
      const auto item = place.container->keys.find(key);
      if (item == place.container->keys.end()) return;
      place.position = item->second;
    } else {
      const auto* number = std::get_if<int64_t>(&key);
      if (!number || std::cmp_greater_equal(static_cast<uint64_t>(*number),
                                            CountChildren(*place.parent))) {
        return;
      }
      place.position = *number;
    }
    Tree& node = place.node();
    if (size == place.key.size()) {
      if (!found || (IsArray(node) && !IsArray(found->node()))) found = place;
    } else if (IsContainer(node)) {
      auto& container = place.container->children[*place.position];
      if (container == nullptr) container = std::make_unique<Container>(node);
      Visit({&node, container.get(), place.depth + 1,
             place.key.substr(size + 1)});
    }
  }

  std::optional<Place> found;
  // The container that takes up the most of the name.
  std::optional<Place> room;
};

TreeEditor::TreeEditor(Tree& tree) : tree_(tree) {}
TreeEditor::~TreeEditor() = default;

TreeEditor::Search TreeEditor::Locate(std::string_view name) {
  Search search;
  if (!IsContainer(tree_)) return search;
  if (root_ == nullptr) root_ = std::make_unique<Container>(tree_);
  search.Visit({&tree_, root_.get(), 1, name});
  return search;
}

const Tree* TreeEditor::Find(std::string_view name) {
  const std::optional<Place> place = Locate(name).found;
  if (!place) return nullptr;
  if (auto child = place->container->children.extract(*place->position)) {
    child.mapped()->Sweep(place->node());
  }
  return &place->node();
}

absl::StatusOr<TreeEditor::Place> TreeEditor::PlaceToPut(std::string_view name,
                                                         const Tree& value) {
  NDWIRE_RETURN_IF_ERROR(
      CheckLimit("the size of a name", name.size(), kMaxNameBytes));
  const Search search = Locate(name);
  if (!search.room) {
    return absl::InvalidArgumentError(
        "the file holds one value, not a dict or list that could take more");
  }
  const Place place = search.found.value_or(*search.room);
  if (place.parent->As<Record>() != nullptr) {
    return absl::InvalidArgumentError(
        "it is a field of a structured array, which changes only as a whole");
  }
  const std::string next = absl::StrCat(CountChildren(*place.parent));
  if (!place.position && place.parent->As<Tuple>() != nullptr) {
    return absl::InvalidArgumentError("it lies in a tuple, which cannot grow");
  }
  if (!place.position && place.parent->As<List>() && place.key != next) {
    return absl::InvalidArgumentError(
        absl::StrCat("it lies in a list, whose next item is ", next, ", not ",
                     Quoted(place.key)));
  }
  NDWIRE_RETURN_IF_ERROR(CheckLimit(
      "the depth of the tree", place.depth + Height(value), kMaxTreeDepth));
  return place;
}

absl::Status TreeEditor::CheckPut(std::string_view name, const Tree& value) {
  return PlaceToPut(name, value).status();
}

absl::Status TreeEditor::Put(std::string_view name, Tree value) {
  NDWIRE_ASSIGN_OR_RETURN(const Place place, PlaceToPut(name, value));
  Container& container = *place.container;
  if (place.position) {
    container.children.erase(*place.position);
    place.node() = std::move(value);
  } else if (Dict* dict = DictOf(*place.parent)) {
    Key key = std::string(place.key);
    const std::optional<int64_t> number = IntegerOf(std::string(place.key));
    if (number && container.text_keys == 0 && !container.keys.empty()) {
      key = *number;
    }
    container.keys.emplace(key, dict->items.size());
    container.Note(key);
    dict->items.emplace_back(std::move(key), std::move(value));
  } else {
    ItemsOf(*place.parent)->push_back(std::move(value));
  }
  return absl::OkStatus();
}

absl::StatusOr<TreeEditor::Place> TreeEditor::PlaceToRemove(
    std::string_view name) {
  const std::optional<Place> place = Locate(name).found;
  if (place && place->parent->As<Record>() == nullptr) return *place;
  return absl::InvalidArgumentError(
      place ? "it is a field of a structured array, which changes only as a "
              "whole"
            : "it is not an item of a dict, list or tuple");
}

absl::Status TreeEditor::CheckRemove(std::string_view name) {
  return PlaceToRemove(name).status();
}

absl::Status TreeEditor::Remove(std::string_view name) {
  NDWIRE_ASSIGN_OR_RETURN(const Place place, PlaceToRemove(name));
  const size_t position = place.position.value_or(0);
  place.container->children.erase(position);
  place.node() = Tree();
  if (const Dict* dict = DictOf(*place.parent)) {
    const Key& key = dict->items[position].first;
    place.container->keys.erase(key);
    place.container->text_keys -= std::holds_alternative<std::string>(key);
  } else if (place.parent->As<List>() != nullptr &&
             position + 1 == CountChildren(*place.parent)) {
    ItemsOf(*place.parent)->pop_back();
  }
  return absl::OkStatus();
}

void TreeEditor::Finish() {
  if (root_ != nullptr) root_->Sweep(tree_);
  root_ = nullptr;
}

absl::Status TreeEditor::Apply(ByteSpan edits) {
  constexpr std::string_view kWhat = "edit of the tree";
  while (!edits.empty()) {
    if (edits.size() < kSizeBytes) return Malformed(kWhat, "it is cut short");
    const auto size = LoadLittle<uint64_t>(edits.data());
    edits = edits.subspan(kSizeBytes);
    if (size > edits.size() || size % 8 != 0) {
      return Malformed(kWhat, "its size does not suit the index");
    }
    NDWIRE_ASSIGN_OR_RETURN(Tree edit, ParseTree(edits.first(size)));
    edits = edits.subspan(size);
    const size_t count = edit.As<Tuple>() ? CountChildren(edit) : 0;
    const auto* name =
        count == 1 || count == 2 ? ChildOf(edit, 0).As<std::string>() : nullptr;
    if (name == nullptr) return Malformed(kWhat, "it has no name");
    const absl::Status status =
        count == 1 ? Remove(*name) : Put(*name, std::move(ChildOf(edit, 1)));
    if (status.ok()) continue;
    return Malformed(kWhat,
                     absl::StrCat(Quoted(*name), ": ", status.message()));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<std::byte>> EncodeTreeEdit(std::string_view name,
                                                      const Tree* value) {
  Tuple edit;
  edit.items.emplace_back(std::string(name));
  if (value != nullptr) edit.items.push_back(*value);
  NDWIRE_ASSIGN_OR_RETURN(std::vector<std::byte> bytes,
                          EncodeTree(std::move(edit)));
  bytes.insert(bytes.begin(), kSizeBytes, std::byte{0});
  StoreLittle<uint64_t>(bytes.size() - kSizeBytes, bytes.data());
  return bytes;
}

}  // namespace ndwire
