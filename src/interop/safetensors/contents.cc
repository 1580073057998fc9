#include "src/interop/safetensors/contents.h"

#include <algorithm>
#include <string>
#include <variant>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "src/core/status.h"
#include "src/io/read_arrays.h"
#include "src/io/read_boxes.h"

namespace ndwire::safetensors {
namespace {

absl::Status CannotHold(std::string_view what) {
  return absl::InvalidArgumentError(
      absl::StrFormat("safetensors cannot hold %s", what));
}

std::string KeyText(const Key& key) {
  const std::string* text = std::get_if<std::string>(&key);
  return text ? *text : absl::StrCat(std::get<int64_t>(key));
}

// Containers live on in the names of their arrays; nothing else would. `path`
// has a slash before each key.
absl::Status CheckLeaves(const Tree& tree, const std::string& path) {
  if (tree.As<Tensor>() || tree.As<Scalar>()) return absl::OkStatus();
  const Dict* dict =
      tree.As<Record>() ? &tree.As<Record>()->fields : tree.As<Dict>();
  const std::vector<Tree>* items = tree.As<List>()    ? &tree.As<List>()->items
                                   : tree.As<Tuple>() ? &tree.As<Tuple>()->items
                                                      : nullptr;
  if (dict && (!dict->items.empty() || path.empty())) {
    for (const auto& [key, item] : dict->items) {
      NDWIRE_RETURN_IF_ERROR(CheckLeaves(item, path + "/" + KeyText(key)));
    }
  } else if (items && !items->empty()) {
    for (size_t i = 0; i < items->size(); ++i) {
      NDWIRE_RETURN_IF_ERROR(
          CheckLeaves((*items)[i], absl::StrCat(path, "/", i)));
    }
  } else {
    return CannotHold((path.empty() ? "the value" : Quoted(path.substr(1))) +
                      ", which is not an array");
  }
  return absl::OkStatus();
}

absl::StatusOr<Entry> MakeEntry(const ArrayInfo& info,
                                std::optional<DType> cast) {
  NDWIRE_RETURN_IF_ERROR(info.readable);
  if (info.name == kMetadataKey) return CannotHold("an array of this name");
  if (info.params.quantization) return CannotHold("quantization parameters");
  const DType dtype = CastType(*info.dtype, cast);
  const Type* type = std::ranges::find(kTypes, dtype, &Type::dtype);
  if (type == std::end(kTypes)) {
    return CannotHold(absl::StrFormat("the type %s", DTypeName(dtype)));
  }
  if (type->packed()) {
    return absl::UnimplementedError(absl::StrFormat(
        "ndwire cannot write safetensors' packed type %s", type->name));
  }
  NDWIRE_ASSIGN_OR_RETURN(const int64_t count,
                          CountElements(info.shape, DTypeSize(dtype)));
  return Entry{.name = info.name,
               .type = type,
               .shape = info.shape,
               .size = count * DTypeSize(dtype)};
}

}  // namespace

absl::StatusOr<Header> ListContents(const Archive& archive,
                                    const ConvertOptions& options) {
  const std::string& file = archive.name();
  NDWIRE_ASSIGN_OR_RETURN(const std::optional<Tree> tree, archive.Skeleton());
  if (tree) NDWIRE_RETURN_IF_ERROR(Annotate(CheckLeaves(*tree, ""), file));

  Header contents{.metadata = options.write.metadata};
  contents.metadata.insert(archive.metadata().begin(),
                           archive.metadata().end());
  for (const auto& [key, value] : contents.metadata) {
    if (FindInvalidUtf8(key) != key.npos ||
        FindInvalidUtf8(value) != value.npos) {
      return CannotHold("metadata " + Quoted(key) + ", which is not UTF-8");
    }
  }
  NDWIRE_ASSIGN_OR_RETURN(const std::vector<bool> scalars,
                          FindScalars(archive));
  uint64_t total = 0;
  for (size_t i = 0; i < archive.size(); ++i) {
    NDWIRE_ASSIGN_OR_RETURN(const auto array, archive.Array(i));
    absl::StatusOr<Entry> entry =
        MakeEntry(array->info(), scalars[i] ? std::nullopt : options.dtype);
    if (!entry.ok()) {
      return Annotate(entry.status(),
                      file + ": array " + Quoted(array->info().name));
    }
    total += entry->size;
    if (total >> 63) return CannotHold("2^63 bytes");
    contents.entries.push_back(*std::move(entry));
  }
  return contents;
}

}  // namespace ndwire::safetensors
