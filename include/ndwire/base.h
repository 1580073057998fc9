#ifndef NDWIRE_BASE_H_
#define NDWIRE_BASE_H_

#include <memory>

namespace ndwire {

class BaseArrays;
class Reader;
class Tree;

// The arrays that a delta is made against, and that reading it needs again.
// Only their names, dtypes, shapes and elements count: not their format, layout
// or codec. A handle, cheap to copy and thread-safe. See also delta.h.
class Base {
 public:
  // No base.
  Base() = default;
  // Shares the tensors of `tree`, which must not change during a call.
  Base(const Tree& tree);  // NOLINT(google-explicit-constructor)
  // A file of any format, which is read a chunk at a time, as it is needed.
  Base(const Reader& reader);  // NOLINT(google-explicit-constructor)

  explicit operator bool() const { return arrays_ != nullptr; }
  const BaseArrays& arrays() const { return *arrays_; }

 private:
  std::shared_ptr<const BaseArrays> arrays_;
};

}  // namespace ndwire

#endif  // NDWIRE_BASE_H_
