#ifndef NDWIRE_SRC_FORMAT_SAME_KEY_H_
#define NDWIRE_SRC_FORMAT_SAME_KEY_H_

#include <cstddef>
#include <variant>

#include "absl/hash/hash.h"
#include "ndwire/tree.h"

namespace ndwire {

// Hashes and compares the keys of a dict, or what pointers to them point at.
struct SameKey {
  size_t operator()(const Key& key) const {
    return std::visit(
        []<typename T>(const T& value) { return absl::Hash<T>()(value); }, key);
  }
  size_t operator()(const Key* key) const { return (*this)(*key); }
  bool operator()(const Key* a, const Key* b) const { return *a == *b; }
};

}  // namespace ndwire

#endif  // NDWIRE_SRC_FORMAT_SAME_KEY_H_
