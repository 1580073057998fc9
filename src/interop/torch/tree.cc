#include "src/interop/torch/tree.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "src/core/status.h"
#include "src/format/limits.h"
#include "src/interop/json.h"
#include "src/interop/torch/numpy_values.h"

namespace ndwire::torch {
namespace {

using pickle::Kind;
using pickle::Value;
using Values = std::span<const Value* const>;

Tree Hinted(Tree tree, std::string hint) {
  tree.set_hint(std::move(hint));
  return tree;
}

std::optional<Key> KeyOf(const Value& value, uint64_t& copied) {
  if (value.kind == Kind::kInteger) return value.integer;
  if (value.kind != Kind::kString) return NumpyKey(value, copied);
  if (FindInvalidUtf8(value.text) != value.text.npos) return std::nullopt;
  return value.text;
}

class Builder {
 public:
  Builder(uint64_t pickle_bytes, const Storages& storages, ListArchive& archive)
      // A pickle may refer to one value many times, and a tree holds a copy
      // for each.
      : budget_((uint64_t{256} << 20) + 2 * sizeof(Tree) * pickle_bytes),
        tensors_(storages, archive),
        archive_(archive) {}

  absl::StatusOr<Tree> Build(const Value& value) {
    spent_ += sizeof(Tree) + path_.size() + value.text.size();
    NDWIRE_RETURN_IF_ERROR(
        CheckLimit("the size of the tree up to here", spent_, budget_));
    NDWIRE_RETURN_IF_ERROR(
        CheckLimit("the depth of the tree", depth_, kMaxTreeDepth));
    ++depth_;
    absl::StatusOr<Tree> tree = Convert(value);
    --depth_;
    return tree;
  }

 private:
  absl::Status Refuse(std::string_view what) const {
    return absl::UnimplementedError(absl::StrFormat(
        "%s is %s", nested_ ? Quoted(path_) : "its content", what));
  }

  absl::Status RefuseObject(std::string_view name) const {
    return Refuse(absl::StrFormat(
        "a pickled object (%s). ndwire reads tensors and plain data only, and "
        "never runs code",
        name.empty() ? "of a computed class" : Printable(name)));
  }

  absl::StatusOr<Tree> Convert(const Value& value) {
    switch (value.kind) {
      case Kind::kNone:
        return Tree();
      case Kind::kBool:
        return Tree(value.integer != 0);
      case Kind::kInteger:
        return Tree(value.integer);
      case Kind::kBigInteger:
        return BigInt{value.text};
      case Kind::kFloat:
        return Tree(std::bit_cast<double>(value.integer));
      case Kind::kString:
        // Python 2's strings may hold any bytes.
        if (FindInvalidUtf8(value.text) == value.text.npos) {
          return Tree(value.text);
        }
        [[fallthrough]];
      case Kind::kBytes:
        return Bytes{value.text};
      case Kind::kTuple:
        return Sequence<Tuple>(value.items);
      case Kind::kList:
      case Kind::kSet:
        return Sequence<List>(value.items);
      case Kind::kDict:
        return Mapping(value.items, "");
      case Kind::kGlobal:
        if (!ParseTorchType(value.text)) return RefuseObject(value.text);
        return Hinted(value.text.substr(value.text.find('.') + 1),
                      "torch.dtype");
      case Kind::kCall:
      case Kind::kPersistent:
        break;
    }
    if (Tensors::Takes(value) || IsNumpyValue(value)) return Array(value);
    return Call(value);
  }

  absl::StatusOr<Tree> Array(const Value& value) {
    if (const auto seen = arrays_.find(&value); seen != arrays_.end()) {
      NDWIRE_RETURN_IF_ERROR(archive_.AddTie(path_, seen->second.first));
      return seen->second.second;
    }
    const size_t index = archive_.size();
    Tree leaf = Tensor();
    if (Tensors::Takes(value)) {
      NDWIRE_RETURN_IF_ERROR(tensors_.Add(value, path_));
    } else {
      NDWIRE_ASSIGN_OR_RETURN(leaf,
                              AddNumpyValue(value, path_, archive_, spent_));
    }
    arrays_.try_emplace(&value, index, leaf);
    return leaf;
  }

  absl::StatusOr<Tree> Call(const Value& call) {
    const std::string_view name = call.name();
    const Value& first = call.argument(0);
    if (name == "collections.OrderedDict") return OrderedDict(call);
    if (name == "torch._utils._rebuild_parameter" ||
        name == "torch._utils._rebuild_parameter_with_state") {
      NDWIRE_ASSIGN_OR_RETURN(Tree tensor, Build(first));
      return Hinted(std::move(tensor), call.argument(1).integer != 0
                                           ? "torch.Parameter true"
                                           : "torch.Parameter false");
    }
    if (name == "torch._tensor._rebuild_from_type_v2")
      return WithAttributes(call);
    if (name == "collections.Counter") return Mapping(first.items, "Counter");
    if (name == "collections.defaultdict") {
      const std::string_view factory = first.name();
      return Mapping(call.items,
                     factory == "builtins.dict"   ? R"(defaultdict "dict")"
                     : factory == "builtins.list" ? R"(defaultdict "list")"
                                                  : "");
    }
    if (name == "builtins.set" || name == "builtins.frozenset") {
      return Sequence<List>(first.items);
    }
    if (name == "builtins.complex") return Complex(call);
    if (name == "torch.Size") {
      NDWIRE_ASSIGN_OR_RETURN(Tree sizes, Sequence<Tuple>(first.items));
      return Hinted(std::move(sizes), "torch.Size");
    }
    // The class of torch.__version__, which is a str and nothing more.
    if (name == "torch.torch_version.TorchVersion" &&
        first.kind == Kind::kString) {
      return Build(first);
    }
    if (name == "torch.device") {
      std::string device = Printable(first.text);
      if (call.argument(1).kind == Kind::kInteger) {
        absl::StrAppend(&device, ":", call.argument(1).integer);
      }
      spent_ += device.size();
      return Hinted(std::move(device), "torch.device");
    }
    if (name == "torch._utils._rebuild_sparse_tensor") {
      return Refuse("a sparse tensor; save its to_dense()");
    }
    if (name == "torch._utils._rebuild_meta_tensor_no_storage") {
      return Refuse("a tensor on the meta device, which has no values");
    }
    if (std::optional<std::string> bytes = BytesOf(call)) {
      spent_ += bytes->size();
      return Bytes{*std::move(bytes)};
    }
    // Such calls make an object of the class that they are given.
    const bool makes = name == "copy_reg._reconstructor" ||
                       name == "copyreg._reconstructor" ||
                       name.ends_with("._reconstruct");
    return RefuseObject(makes ? first.name() : name);
  }

  // From (function, class, arguments, attributes).
  absl::StatusOr<Tree> WithAttributes(const Value& call) {
    const std::string_view type = call.argument(1).name();
    const Value inner = {.kind = Kind::kCall,
                         .callee = &call.argument(0),
                         .arguments = &call.argument(2)};
    if (type != "torch.Tensor" || !Tensors::Takes(inner)) {
      return RefuseObject(type == "torch.Tensor" ? inner.name() : type);
    }
    NDWIRE_RETURN_IF_ERROR(tensors_.Add(inner, path_));
    return Tensor();
  }

  absl::StatusOr<Tree> Complex(const Value& call) {
    if (call.argument(0).kind != Kind::kFloat ||
        call.argument(1).kind != Kind::kFloat) {
      return RefuseObject(call.name());
    }
    NDWIRE_ASSIGN_OR_RETURN(const Tensor number,
                            Tensor::Allocate(DType::kComplex128, {}));
    const int64_t bits[] = {call.argument(0).integer, call.argument(1).integer};
    std::ranges::copy(std::as_bytes(std::span(bits)), number.mutable_data());
    NDWIRE_RETURN_IF_ERROR(archive_.Add(path_, number));
    return Scalar();
  }

  absl::StatusOr<Tree> OrderedDict(const Value& call) {
    std::vector<const Value*> items;
    // Python 2 passed a list of pairs.
    for (const Value* pair : call.argument(0).items) {
      items.insert(items.end(), {&pair->item(0), &pair->item(1)});
    }
    items.insert(items.end(), call.items.begin(), call.items.end());
    std::string hint = "OrderedDict";
    // Where a state dict keeps the version of each module.
    spent_ += call.state ? call.state->items.size() : 0;
    const Value* versions =
        call.state ? &call.state->Find("_metadata") : nullptr;
    if (versions != nullptr && versions->kind != Kind::kNone) {
      const size_t arrays = archive_.size();
      NDWIRE_ASSIGN_OR_RETURN(const Tree tree, Child("_metadata", *versions));
      if (archive_.size() != arrays)
        return Refuse("a dict with array attributes");
      absl::StrAppend(&hint, " ", ToJson(tree));
    }
    return Mapping(items, std::move(hint));
  }

  absl::StatusOr<Tree> Child(const std::string& key, const Value& value) {
    const size_t size = path_.size();
    const bool nested = std::exchange(nested_, true);
    absl::StrAppend(&path_, nested ? "/" : "", key);
    NDWIRE_ASSIGN_OR_RETURN(Tree child, Build(value));
    path_.resize(size);
    nested_ = nested;
    return child;
  }

  template <typename Container>
  absl::StatusOr<Tree> Sequence(Values values) {
    Container container;
    for (const Value* value : values) {
      NDWIRE_ASSIGN_OR_RETURN(
          Tree child, Child(absl::StrCat(container.items.size()), *value));
      container.items.push_back(std::move(child));
    }
    return container;
  }

  absl::StatusOr<Tree> Mapping(Values items, std::string hint) {
    Dict dict;
    for (size_t i = 0; i + 1 < items.size(); i += 2) {
      std::optional<Key> key = KeyOf(*items[i], spent_);
      if (!key) return Refuse("a dict with a key that is neither str nor int");
      NDWIRE_ASSIGN_OR_RETURN(
          Tree child,
          Child(std::visit([](const auto& k) { return absl::StrCat(k); }, *key),
                *items[i + 1]));
      dict.items.emplace_back(*std::move(key), std::move(child));
    }
    return Hinted(std::move(dict), std::move(hint));
  }

  uint64_t budget_;
  uint64_t spent_ = 0;
  Tensors tensors_;
  ListArchive& archive_;
  // The index and the leaf of each array that was added.
  absl::flat_hash_map<const Value*, std::pair<size_t, Tree>> arrays_;
  size_t depth_ = 0;
  // Of the value that is being built.
  std::string path_;
  bool nested_ = false;
};

}  // namespace

absl::Status BuildTree(const Value& root, uint64_t pickle_bytes,
                       const Storages& storages, ListArchive& archive) {
  NDWIRE_ASSIGN_OR_RETURN(Tree tree,
                          Builder(pickle_bytes, storages, archive).Build(root));
  archive.set_skeleton(std::move(tree));
  return absl::OkStatus();
}

}  // namespace ndwire::torch
