#ifndef NDWIRE_SRC_IO_EDITED_TREE_H_
#define NDWIRE_SRC_IO_EDITED_TREE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "src/format/index.h"
#include "src/format/tree_edits.h"
#include "src/io/container_writer.h"
#include "src/io/read_frames.h"

namespace ndwire {

// The tree of a file that is being edited.
class EditedTree {
 public:
  // An edit that has been checked, but not made.
  struct Step {
    std::vector<std::byte> edit;
    // The arrays that it takes out of the tree.
    std::vector<std::string> dropped;
  };

  explicit EditedTree(StoredTree stored) : stored_(std::move(stored)) {}
  // For a file without a Tree frame: a dict of the arrays of `index`.
  static absl::StatusOr<std::unique_ptr<EditedTree>> Flat(const Index& index);

  const Tree* Find(std::string_view name) { return editor_.Find(name); }
  // A null `value` removes the node.
  absl::StatusOr<Step> Plan(std::string_view name, const Tree* value);
  absl::Status Take(const Step& step);

  // Adds the edits to `index`, or the whole tree to the file if that is no
  // larger than they would soon be.
  absl::Status Store(ContainerWriter& container, Index& index);

 private:
  StoredTree stored_;
  TreeEditor editor_{stored_.tree};
  std::vector<std::byte> edits_;
};

// The arrays of `value`, with the names that they have if it is named `name`.
absl::StatusOr<std::vector<NamedTensor>> FlattenAt(std::string_view name,
                                                   const Tree& value);

// Whether it is a leaf that a file without a Tree frame can hold.
inline bool IsPlainArray(const Tree& node) {
  return node.As<Tensor>() != nullptr && node.hint().empty();
}

}  // namespace ndwire

#endif  // NDWIRE_SRC_IO_EDITED_TREE_H_
