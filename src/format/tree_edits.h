// Changing a tree by the names of its nodes, and the record of such changes
// that an index holds. docs/format.md has the rules.

#ifndef NDWIRE_SRC_FORMAT_TREE_EDITS_H_
#define NDWIRE_SRC_FORMAT_TREE_EDITS_H_

#include <cstddef>
#include <memory>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "ndwire/tree.h"
#include "src/format/frame.h"

namespace ndwire {

// A container is searched once, so an edit costs no more in a large one.
class TreeEditor {
 public:
  // `tree` must outlive this, and is of use only after Finish.
  explicit TreeEditor(Tree& tree);
  ~TreeEditor();

  // The node whose path is `name`, or null. Valid until the next edit.
  const Tree* Find(std::string_view name);

  // InvalidArgument or ResourceExhausted if the edit cannot be made.
  absl::Status CheckPut(std::string_view name, const Tree& value);
  absl::Status CheckRemove(std::string_view name);

  // Makes the edits of EncodeTreeEdit, joined and aligned to 8.
  absl::Status Apply(ByteSpan edits);

  void Finish();

 private:
  struct Container;
  struct Place;
  struct Search;

  Search Locate(std::string_view name);
  absl::StatusOr<Place> PlaceToPut(std::string_view name, const Tree& value);
  absl::StatusOr<Place> PlaceToRemove(std::string_view name);
  absl::Status Put(std::string_view name, Tree value);
  absl::Status Remove(std::string_view name);

  Tree& tree_;
  std::unique_ptr<Container> root_;
};

// Replaces the node of that name by `value` without its arrays' elements, or
// adds it to the deepest container on the way. If `value` is null, removes the
// node. An item of a tuple, or of a list unless it is the last, then becomes
// None, so that the others keep their names.
absl::StatusOr<std::vector<std::byte>> EncodeTreeEdit(std::string_view name,
                                                      const Tree* value);

}  // namespace ndwire

#endif  // NDWIRE_SRC_FORMAT_TREE_EDITS_H_
