#include "src/interop/list_archive.h"

#include "src/core/status.h"
#include "src/format/descriptor.h"
#include "src/format/limits.h"
#include "src/io/same_view.h"

namespace ndwire {

absl::Status ListArchive::Add(std::string name, Opener opener) {
  NDWIRE_RETURN_IF_ERROR(
      CheckLimit("the number of arrays", size() + 1, kMaxArrays));
  if (FindInvalidUtf8(name) != name.npos) {
    return InArray(absl::DataLossError("its name is not UTF-8"), name);
  }
  if (by_name_.contains(name)) {
    return absl::DataLossError("two arrays are named " + Quoted(name));
  }
  entries_.push_back({std::move(name), std::move(opener)});
  by_name_.emplace(entries_.back().name, size() - 1);
  return absl::OkStatus();
}

absl::Status ListArchive::Add(std::string name, RawLayout layout) {
  NDWIRE_RETURN_IF_ERROR(InArray(CheckLayout(layout), name));
  return Add(std::move(name), [layout = std::move(layout)](ArrayInfo info) {
    return std::make_unique<RawArray>(std::move(info), layout);
  });
}

absl::Status ListArchive::Add(std::string name, Tensor tensor) {
  return Add(std::move(name), [tensor = std::move(tensor)](ArrayInfo info) {
    return TensorArray::Create(std::move(info), tensor);
  });
}

absl::Status ListArchive::AddTie(std::string name, size_t target) {
  const Entry& entry = entries_[target];
  NDWIRE_RETURN_IF_ERROR(Add(std::move(name), Opener()));
  entries_.back().tied_to = entry.tied_to ? entry.tied_to : &entry;
  return absl::OkStatus();
}

absl::Status ListArchive::AddTree(const Tree& tree) {
  NDWIRE_ASSIGN_OR_RETURN(std::vector<NamedTensor> arrays, Flatten(tree));
  absl::flat_hash_map<const Tensor*, size_t, SameView, SameView> firsts;
  for (auto& [name, tensor] : arrays) {
    const auto [first, is_new] = firsts.try_emplace(&tensor, size());
    NDWIRE_RETURN_IF_ERROR(is_new || tensor.size() == 0
                               ? Add(std::move(name), tensor)
                               : AddTie(std::move(name), first->second));
  }
  skeleton_ = tree;
  return absl::OkStatus();
}

absl::StatusOr<std::optional<size_t>> ListArchive::Find(
    std::string_view name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? std::nullopt : std::optional(found->second);
}

absl::StatusOr<std::unique_ptr<StoredArray>> ListArchive::Array(
    size_t index) const {
  const Entry& entry = entries_[index];
  ArrayInfo info;
  info.name = entry.name;
  if (entry.tied_to == nullptr) return entry.opener(std::move(info));
  info.tied_to = entry.tied_to->name;
  return entry.tied_to->opener(std::move(info));
}

}  // namespace ndwire
