// Nested containers of arrays and plain values: a model, a checkpoint, or just
// one array.

#ifndef NDWIRE_TREE_H_
#define NDWIRE_TREE_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "ndwire/tensor.h"

namespace ndwire {

inline constexpr size_t kMaxTreeDepth = 256;

class Tree;

struct None {};
// An integer beyond int64_t, in decimal.
struct BigInt {
  std::string digits;
};
struct Bytes {
  std::string value;
};
// A tensor of rank 0 that its language held as a typed scalar, not an array.
struct Scalar {
  Tensor tensor;
};
struct List {
  std::vector<Tree> items;
};
struct Tuple {
  std::vector<Tree> items;
};

using Key = std::variant<std::string, int64_t>;
// Keeps the order of its items.
struct Dict {
  std::vector<std::pair<Key, Tree>> items;
};

// An array of structs, held as one array (or Record) for each field. Each has
// the record's `rank` axes first, then the field's own.
struct Record {
  Dict fields;
  int rank = 0;
  // The struct as it lay in memory, so that it can be rebuilt exactly.
  uint64_t item_size = 0;
  std::vector<uint64_t> offsets;
};

class Tree {
 public:
  using Value = std::variant<None, bool, int64_t, BigInt, double, std::string,
                             Bytes, Tensor, Scalar, List, Tuple, Dict, Record>;

  Tree() = default;
  template <typename T>
    requires(!std::is_same_v<std::remove_cvref_t<T>, Tree> &&
             std::is_constructible_v<Value, T>)
  Tree(T&& value)  // NOLINT(google-explicit-constructor): leaves are trees.
      : value_(std::forward<T>(value)) {}

  const Value& value() const { return value_; }
  Value& value() { return value_; }

  // Null unless this node is a T.
  template <typename T>
  const T* As() const {
    return std::get_if<T>(&value_);
  }

  // Null unless this node is a Dict that has `key`. Searches linearly.
  const Tree* Find(const Key& key) const;

  // UTF-8 text that tells the writer's language which of its classes the node
  // was, such as "OrderedDict". It is saved, and others may ignore it.
  const std::string& hint() const { return hint_; }
  void set_hint(std::string hint) { hint_ = std::move(hint); }

 private:
  Value value_;
  std::string hint_;
};

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

// The arrays of `tree` in order. A name is the keys and positions on the way
// to its array, joined with "/"; that of a bare array is empty.
//
// Errors:
//   InvalidArgument    Two arrays have one name.
//   ResourceExhausted  The tree is deeper than kMaxTreeDepth.
absl::StatusOr<std::vector<NamedTensor>> Flatten(const Tree& tree);

}  // namespace ndwire

#endif  // NDWIRE_TREE_H_
