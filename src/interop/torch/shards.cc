#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/str_format.h"
#include "src/core/status.h"
#include "src/interop/list_archive.h"
#include "src/interop/torch/torch.h"

namespace ndwire::torch {
namespace {

absl::Status AddShard(const Archive& shard,
                      const std::vector<std::string>& names,
                      ListArchive& model) {
  NDWIRE_ASSIGN_OR_RETURN(const std::optional<Tree> tree, shard.Skeleton());
  const Dict* dict = tree ? tree->As<Dict>() : nullptr;
  const auto is_tensor = [](const auto& item) {
    return item.second.template As<Tensor>() != nullptr;
  };
  if (shard.format() != kFormat || dict == nullptr ||
      !std::ranges::all_of(dict->items, is_tensor)) {
    return absl::DataLossError(
        "it is not a PyTorch checkpoint of one dict of tensors");
  }
  for (const std::string& name : names) {
    NDWIRE_ASSIGN_OR_RETURN(const auto index, shard.Find(name));
    if (!index) {
      return absl::DataLossError(absl::StrFormat(
          "array %s is not here, where the index puts it", Quoted(name)));
    }
  }
  if (shard.size() != names.size()) {
    return absl::DataLossError(
        absl::StrFormat("it has %d arrays, but the index puts %d here",
                        shard.size(), names.size()));
  }
  for (size_t i = 0; i < shard.size(); ++i) {
    NDWIRE_ASSIGN_OR_RETURN(std::string name, shard.NameOf(i));
    NDWIRE_RETURN_IF_ERROR(
        model.Add(std::move(name), ListArchive::Borrow(shard, i)));
  }
  model.AddStoredBytes(shard.stored_bytes());
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Archive>> JoinShards(
    const std::string& name, const std::vector<Shard>& shards) {
  auto model = std::make_shared<ListArchive>(name, kFormat, 0);
  std::vector<std::shared_ptr<const Archive>> parts;
  for (const auto& [source, names] : shards) {
    NDWIRE_ASSIGN_OR_RETURN(parts.emplace_back(), OpenSource(source));
    NDWIRE_RETURN_IF_ERROR(
        Annotate(AddShard(*parts.back(), names, *model), source->name()));
  }
  // This also keeps what the model borrows alive.
  model->set_check([parts = std::move(parts)]() -> absl::Status {
    for (const auto& part : parts) {
      NDWIRE_RETURN_IF_ERROR(Annotate(part->CheckStructure(), part->name()));
    }
    return absl::OkStatus();
  });
  return model;
}

}  // namespace ndwire::torch
