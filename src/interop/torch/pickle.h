// Python's pickles, as data. Nothing is imported or called: where a pickle asks
// for that, the result only records what it asked for.

#ifndef NDWIRE_SRC_INTEROP_TORCH_PICKLE_H_
#define NDWIRE_SRC_INTEROP_TORCH_PICKLE_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "src/interop/window.h"

namespace ndwire::pickle {

enum class Kind : uint8_t {
  kNone,
  kBool,        // In `integer`.
  kInteger,     // In `integer`.
  kBigInteger,  // In decimal, in `text`.
  kFloat,       // Its bits, in `integer`.
  kString,      // In `text`, not yet known to be UTF-8.
  kBytes,       // In `text`.
  kTuple,
  kList,
  kSet,
  kDict,        // `items` are keys and values in turn.
  kGlobal,      // `text` is "module.name".
  kCall,        // Of `callee` with `arguments`; then given `state` and `items`.
  kPersistent,  // A reference out of the pickle, which `arguments` describes.
};

// Values may be shared, and may contain themselves.
struct Value {
  Kind kind = Kind::kNone;
  int64_t integer = 0;
  std::string text;
  std::vector<const Value*> items;
  const Value* callee = nullptr;
  const Value* arguments = nullptr;
  const Value* state = nullptr;

  // None if there are not that many.
  const Value& item(size_t index) const;
  const Value& argument(size_t index) const;
  // The global that this is, or that it calls; otherwise empty.
  std::string_view name() const;
  // None unless this is a dict that has the string `key`.
  const Value& Find(std::string_view key) const;
};

struct Pickle {
  const Value* root = nullptr;
  // Every value that was made.
  std::deque<Value> values;
};

// Runs the pickle, of protocol 2 to 5, that starts at `offset`, and moves that
// to its end.
absl::Status Parse(Window& window, uint64_t& offset, Pickle& pickle);

}  // namespace ndwire::pickle

#endif  // NDWIRE_SRC_INTEROP_TORCH_PICKLE_H_
