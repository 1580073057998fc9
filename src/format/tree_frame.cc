#include "src/format/tree_frame.h"

#include <algorithm>
#include <bit>
#include <string>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "schema/tree_generated.h"
#include "src/core/status.h"
#include "src/format/flat.h"
#include "src/format/limits.h"
#include "src/format/same_key.h"

namespace ndwire {
namespace {

using Kind = fb::NodeKind;
constexpr std::string_view kWhat = "tree";

// The kinds are in the order of Tree::Value's alternatives.
static_assert(std::variant_size_v<Tree::Value> ==
              static_cast<size_t>(Kind::MAX) + 1);

absl::Status CheckKeys(const Dict& dict) {
  absl::flat_hash_set<const Key*, SameKey, SameKey> keys;
  keys.reserve(dict.items.size());
  const auto repeated = std::ranges::find_if(dict.items, [&](const auto& item) {
    return !keys.insert(&item.first).second;
  });
  if (repeated == dict.items.end()) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrFormat(
      "a dict has the key %s twice",
      Quoted(std::visit([](const auto& key) { return absl::StrCat(key); },
                        repeated->first))));
}

absl::Status CheckDigits(std::string_view digits) {
  const std::string_view rest = digits.substr(digits.starts_with('-') ? 1 : 0);
  if (!rest.empty() && rest.find_first_not_of("0123456789") == rest.npos) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(absl::StrFormat(
      "the integer %s is not written in decimal digits", Quoted(digits)));
}

bool NeedsNoFrame(const Tree& tree) {
  if (!tree.hint().empty()) return false;
  if (tree.As<Tensor>() != nullptr) return true;
  const auto* dict = tree.As<Dict>();
  if (dict == nullptr) return false;
  if (dict->items.size() == 1 && dict->items[0].first == Key("")) return false;
  return std::ranges::all_of(dict->items, [](const std::pair<Key, Tree>& item) {
    return std::holds_alternative<std::string>(item.first) &&
           item.second.As<Tensor>() != nullptr && item.second.hint().empty();
  });
}

class Encoder {
 public:
  absl::Status Add(const Tree& tree, const Key* key, size_t depth) {
    NDWIRE_RETURN_IF_ERROR(
        CheckLimit("the depth of the tree", depth, kMaxTreeDepth));
    auto key_kind = fb::KeyKind::Absent;
    int64_t key_value = 0;
    if (const auto* text = std::get_if<std::string>(key)) {
      NDWIRE_RETURN_IF_ERROR(RequireUtf8("the key", *text));
      key_kind = fb::KeyKind::String;
      key_value = static_cast<int64_t>(AddText(*text));
    } else if (key != nullptr) {
      key_kind = fb::KeyKind::Int;
      key_value = std::get<int64_t>(*key);
    }
    const size_t place = nodes_.size();
    nodes_.emplace_back();
    if (!tree.hint().empty()) {
      NDWIRE_RETURN_IF_ERROR(RequireUtf8("the hint", tree.hint()));
      hinted_.insert(hinted_.end(), {place, tree.hint().size()});
      hints_ += tree.hint();
    }
    NDWIRE_ASSIGN_OR_RETURN(const uint64_t value, AddContent(tree, depth));
    nodes_[place] = {value, key_value, static_cast<Kind>(tree.value().index()),
                     key_kind};
    return CheckLimit("the size of the tree", size_bound(), kMaxFrameBytes);
  }

  std::vector<std::byte> Finish() const {
    flatbuffers::FlatBufferBuilder builder(size_bound());
    const auto nodes = builder.CreateVectorOfStructs(nodes_);
    const auto records = CreateVector(builder, records_);
    const auto text = CreateText(builder, text_);
    const auto hinted = CreateVector(builder, hinted_);
    const auto hints = CreateText(builder, hints_);
    return FinishedCopy(
        builder, fb::CreateTree(builder, nodes, text, records, hinted, hints));
  }

 private:
  uint64_t size_bound() const {
    return 128 + nodes_.size() * sizeof(fb::Node) + text_.size() +
           hints_.size() +
           (records_.size() + hinted_.size()) * sizeof(uint64_t);
  }

  uint64_t AddText(std::string_view text) {
    text_ += text;
    return text.size();
  }

  // Returns the node's value.
  absl::StatusOr<uint64_t> AddContent(const Tree& tree, size_t depth) {
    if (const auto* flag = tree.As<bool>()) return *flag ? 1 : 0;
    if (const auto* number = tree.As<int64_t>()) return *number;
    if (const auto* number = tree.As<double>()) {
      return std::bit_cast<uint64_t>(*number);
    }
    if (const auto* big = tree.As<BigInt>()) {
      NDWIRE_RETURN_IF_ERROR(CheckDigits(big->digits));
      return AddText(big->digits);
    }
    if (const auto* text = tree.As<std::string>()) {
      NDWIRE_RETURN_IF_ERROR(RequireUtf8("the string", *text));
      return AddText(*text);
    }
    if (const auto* bytes = tree.As<Bytes>()) return AddText(bytes->value);
    if (const auto* list = tree.As<List>()) return AddItems(list->items, depth);
    if (const auto* tuple = tree.As<Tuple>()) {
      return AddItems(tuple->items, depth);
    }
    if (const auto* dict = tree.As<Dict>()) return AddDict(*dict, depth);
    if (const auto* record = tree.As<Record>()) {
      NDWIRE_RETURN_IF_ERROR(
          CheckLimit("the rank of a record", record->rank, kMaxRank));
      records_.insert(records_.end(),
                      {static_cast<uint64_t>(record->rank), record->item_size,
                       record->offsets.size()});
      records_.insert(records_.end(), record->offsets.begin(),
                      record->offsets.end());
      return AddDict(record->fields, depth);
    }
    return 0;
  }

  absl::StatusOr<uint64_t> AddItems(const std::vector<Tree>& items,
                                    size_t depth) {
    for (const Tree& item : items) {
      NDWIRE_RETURN_IF_ERROR(Add(item, nullptr, depth + 1));
    }
    return items.size();
  }

  absl::StatusOr<uint64_t> AddDict(const Dict& dict, size_t depth) {
    NDWIRE_RETURN_IF_ERROR(CheckKeys(dict));
    for (const auto& [key, item] : dict.items) {
      NDWIRE_RETURN_IF_ERROR(Add(item, &key, depth + 1));
    }
    return dict.items.size();
  }

  std::vector<fb::Node> nodes_;
  std::string text_;
  std::vector<uint64_t> records_;
  std::vector<uint64_t> hinted_;
  std::string hints_;
};

class Parser {
 public:
  explicit Parser(const fb::Tree& table)
      : nodes_(table.nodes()),
        text_(TextOf(table.text())),
        records_(table.records()),
        hinted_(table.hinted()),
        hints_(TextOf(table.hints())) {}

  absl::Status ParseRoot(Tree& tree) {
    NDWIRE_RETURN_IF_ERROR(Parse(tree, nullptr, 0));
    if (next_node_ == nodes_.size() && next_number_ == records_.size() &&
        text_.empty() && next_hinted_ == hinted_.size() && hints_.empty()) {
      return absl::OkStatus();
    }
    return Malformed(kWhat, "there is more after the root");
  }

 private:
  // In place, so that a deep tree needs little stack.
  absl::Status Parse(Tree& tree, Key* key, size_t depth) {
    NDWIRE_RETURN_IF_ERROR(
        CheckLimit("the depth of the tree", depth, kMaxTreeDepth));
    if (next_node_ == nodes_.size()) return Malformed(kWhat, "it lacks nodes");
    NDWIRE_RETURN_IF_ERROR(TakeHint(tree));
    const fb::Node node = nodes_[next_node_++];
    if (node.kind() > Kind::MAX || node.key_kind() > fb::KeyKind::MAX) {
      return absl::UnimplementedError(absl::StrFormat(
          "a tree node of kind %d with a key of kind %d needs a newer ndwire",
          static_cast<int>(node.kind()), static_cast<int>(node.key_kind())));
    }
    if ((key == nullptr) != (node.key_kind() == fb::KeyKind::Absent)) {
      return Malformed(kWhat, "the items of a dict, and no others, have keys");
    }
    if (node.key_kind() == fb::KeyKind::String) {
      NDWIRE_RETURN_IF_ERROR(TakeText(node.key(), key->emplace<std::string>()));
      NDWIRE_RETURN_IF_ERROR(
          RequireUtf8("the key", std::get<std::string>(*key)));
    } else if (key != nullptr) {
      *key = node.key();
    }
    return ParseContent(node.kind(), node.value(), depth, tree.value());
  }

  absl::Status ParseContent(Kind kind, uint64_t value, size_t depth,
                            Tree::Value& out) {
    switch (kind) {
      case Kind::Null:
        break;
      case Kind::Bool:
        out.emplace<bool>(value != 0);
        break;
      case Kind::Int:
        out.emplace<int64_t>(static_cast<int64_t>(value));
        break;
      case Kind::Float:
        out.emplace<double>(std::bit_cast<double>(value));
        break;
      case Kind::Array:
        out.emplace<Tensor>();
        break;
      case Kind::Scalar:
        out.emplace<Scalar>();
        break;
      case Kind::BigInt:
        NDWIRE_RETURN_IF_ERROR(TakeText(value, out.emplace<BigInt>().digits));
        return CheckDigits(std::get<BigInt>(out).digits);
      case Kind::String:
        NDWIRE_RETURN_IF_ERROR(TakeText(value, out.emplace<std::string>()));
        return RequireUtf8("the string", std::get<std::string>(out));
      case Kind::Bytes:
        return TakeText(value, out.emplace<Bytes>().value);
      case Kind::List:
        return ParseItems(value, depth, out.emplace<List>().items);
      case Kind::Tuple:
        return ParseItems(value, depth, out.emplace<Tuple>().items);
      case Kind::Dict:
        return ParseDict(value, depth, out.emplace<Dict>());
      case Kind::Record:
        NDWIRE_RETURN_IF_ERROR(TakeRecord(out.emplace<Record>()));
        return ParseDict(value, depth, std::get<Record>(out).fields);
    }
    return absl::OkStatus();
  }

  absl::Status ParseItems(uint64_t count, size_t depth,
                          std::vector<Tree>& items) {
    for (; count > 0; --count) {
      NDWIRE_RETURN_IF_ERROR(Parse(items.emplace_back(), nullptr, depth + 1));
    }
    return absl::OkStatus();
  }

  absl::Status ParseDict(uint64_t count, size_t depth, Dict& dict) {
    for (; count > 0; --count) {
      auto& [key, item] = dict.items.emplace_back();
      NDWIRE_RETURN_IF_ERROR(Parse(item, &key, depth + 1));
    }
    return CheckKeys(dict);
  }

  absl::Status TakeText(uint64_t size, std::string& out) {
    if (size > text_.size()) return Malformed(kWhat, "it lacks text");
    out = text_.substr(0, size);
    text_.remove_prefix(size);
    return absl::OkStatus();
  }

  absl::Status TakeHint(Tree& tree) {
    if (hinted_.size() - next_hinted_ < 2 ||
        hinted_[next_hinted_] != next_node_) {
      return absl::OkStatus();
    }
    const uint64_t size = hinted_[next_hinted_ + 1];
    if (size > hints_.size()) return Malformed(kWhat, "it lacks a hint");
    next_hinted_ += 2;
    tree.set_hint(std::string(hints_.substr(0, size)));
    hints_.remove_prefix(size);
    return RequireUtf8("the hint", tree.hint());
  }

  absl::Status TakeRecord(Record& record) {
    const size_t left = records_.size() - next_number_;
    if (left < 3 || records_[next_number_ + 2] > left - 3) {
      return Malformed(kWhat, "it lacks the layout of a record");
    }
    const uint64_t rank = records_[next_number_++];
    NDWIRE_RETURN_IF_ERROR(CheckLimit("the rank of a record", rank, kMaxRank));
    record.rank = static_cast<int>(rank);
    record.item_size = records_[next_number_++];
    record.offsets.resize(records_[next_number_++]);
    for (uint64_t& offset : record.offsets) offset = records_[next_number_++];
    return absl::OkStatus();
  }

  Elements<const fb::Node*> nodes_;
  std::string_view text_;
  Elements<uint64_t> records_;
  Elements<uint64_t> hinted_;
  std::string_view hints_;
  size_t next_hinted_ = 0;
  size_t next_node_ = 0;
  size_t next_number_ = 0;
};

}  // namespace

absl::StatusOr<std::vector<std::byte>> EncodeTree(const Tree& tree,
                                                  bool in_order) {
  if (in_order && NeedsNoFrame(tree)) return std::vector<std::byte>();
  Encoder encoder;
  NDWIRE_RETURN_IF_ERROR(encoder.Add(tree, nullptr, 0));
  return encoder.Finish();
}

absl::StatusOr<Tree> ParseTree(ByteSpan body) {
  NDWIRE_ASSIGN_OR_RETURN(const fb::Tree* table,
                          VerifiedRoot<fb::Tree>(body, kWhat));
  Tree tree;
  const absl::Status status = Parser(*table).ParseRoot(tree);
  // The checks that the writer shares blame its caller.
  if (absl::IsInvalidArgument(status)) {
    return Malformed(kWhat, std::string(status.message()));
  }
  NDWIRE_RETURN_IF_ERROR(status);
  return tree;
}

}  // namespace ndwire
