#include "ndwire/tree.h"

#include <algorithm>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "src/core/status.h"

namespace ndwire {
namespace {

class Flattener {
 public:
  absl::Status Visit(const Tree& node, size_t depth) {
    if (depth > kMaxTreeDepth) {
      return absl::ResourceExhaustedError(
          absl::StrFormat("%s: the tree is nested more than %d deep",
                          Quoted(path_), kMaxTreeDepth));
    }
    if (const auto* tensor = node.As<Tensor>()) {
      arrays_.push_back({path_, *tensor});
    } else if (const auto* scalar = node.As<Scalar>()) {
      arrays_.push_back({path_, scalar->tensor});
    } else if (const auto* list = node.As<List>()) {
      return VisitItems(list->items, depth);
    } else if (const auto* tuple = node.As<Tuple>()) {
      return VisitItems(tuple->items, depth);
    } else if (const auto* dict = node.As<Dict>()) {
      return VisitDict(*dict, depth);
    } else if (const auto* record = node.As<Record>()) {
      return VisitDict(record->fields, depth);
    }
    return absl::OkStatus();
  }

  std::vector<NamedTensor>& arrays() { return arrays_; }

 private:
  absl::Status VisitChild(const std::string& key, const Tree& child,
                          size_t depth) {
    const size_t size = path_.size();
    absl::StrAppend(&path_, depth == 0 ? "" : "/", key);
    NDWIRE_RETURN_IF_ERROR(Visit(child, depth + 1));
    path_.resize(size);
    return absl::OkStatus();
  }

  absl::Status VisitItems(const std::vector<Tree>& items, size_t depth) {
    for (size_t i = 0; i < items.size(); ++i) {
      NDWIRE_RETURN_IF_ERROR(VisitChild(absl::StrCat(i), items[i], depth));
    }
    return absl::OkStatus();
  }

  absl::Status VisitDict(const Dict& dict, size_t depth) {
    if (depth == 0) arrays_.reserve(dict.items.size());
    for (const auto& [key, child] : dict.items) {
      const auto* text = std::get_if<std::string>(&key);
      NDWIRE_RETURN_IF_ERROR(
          text
              ? VisitChild(*text, child, depth)
              : VisitChild(absl::StrCat(std::get<int64_t>(key)), child, depth));
    }
    return absl::OkStatus();
  }

  std::string path_;
  std::vector<NamedTensor> arrays_;
};

absl::Status CheckDistinct(const std::vector<NamedTensor>& arrays) {
  if (arrays.size() < 2) return absl::OkStatus();
  absl::flat_hash_set<absl::string_view> names(arrays.size());
  for (const NamedTensor& array : arrays) {
    if (!names.insert(array.name).second) {
      return absl::InvalidArgumentError(absl::StrFormat(
          "two arrays are named %s, as a name is the path to an array joined "
          "with \"/\"; rename one",
          Quoted(array.name)));
    }
  }
  return absl::OkStatus();
}

}  // namespace

const Tree* Tree::Find(const Key& key) const {
  const auto* dict = As<Dict>();
  if (dict == nullptr) return nullptr;
  const auto found =
      std::ranges::find(dict->items, key, &std::pair<Key, Tree>::first);
  return found == dict->items.end() ? nullptr : &found->second;
}

absl::StatusOr<std::vector<NamedTensor>> Flatten(const Tree& tree) {
  Flattener flattener;
  NDWIRE_RETURN_IF_ERROR(flattener.Visit(tree, 0));
  NDWIRE_RETURN_IF_ERROR(CheckDistinct(flattener.arrays()));
  return std::move(flattener.arrays());
}

}  // namespace ndwire
