#include "src/io/edited_tree.h"

#include "src/core/status.h"
#include "src/format/descriptor.h"
#include "src/format/tree_frame.h"

namespace ndwire {

absl::StatusOr<std::vector<NamedTensor>> FlattenAt(std::string_view name,
                                                   const Tree& value) {
  Dict named;
  named.items.emplace_back(std::string(name), value);
  return Flatten(std::move(named));
}

absl::StatusOr<std::unique_ptr<EditedTree>> EditedTree::Flat(
    const Index& index) {
  Dict dict;
  dict.items.reserve(index.size());
  for (size_t i = 0; i < index.size(); ++i) {
    NDWIRE_ASSIGN_OR_RETURN(const std::string_view name,
                            ParseName(index[i].descriptor));
    dict.items.emplace_back(std::string(name), Tensor());
  }
  return std::make_unique<EditedTree>(StoredTree{std::move(dict)});
}

absl::StatusOr<EditedTree::Step> EditedTree::Plan(std::string_view name,
                                                  const Tree* value) {
  NDWIRE_RETURN_IF_ERROR(value != nullptr ? editor_.CheckPut(name, *value)
                                          : editor_.CheckRemove(name));
  Step step;
  if (const Tree* old = Find(name)) {
    NDWIRE_ASSIGN_OR_RETURN(std::vector<NamedTensor> arrays,
                            FlattenAt(name, *old));
    for (NamedTensor& array : arrays) {
      step.dropped.push_back(std::move(array.name));
    }
    if (value && IsPlainArray(*value) && IsPlainArray(*old)) return step;
  }
  NDWIRE_ASSIGN_OR_RETURN(step.edit, EncodeTreeEdit(name, value));
  return step;
}

absl::Status EditedTree::Take(const Step& step) {
  edits_.insert(edits_.end(), step.edit.begin(), step.edit.end());
  return editor_.Apply(step.edit);
}

absl::Status EditedTree::Store(ContainerWriter& container, Index& index) {
  if (stored_.body_bytes != 0 &&
      (edits_.empty() ||
       stored_.edit_bytes + edits_.size() < stored_.body_bytes)) {
    index.own_tree_edits() = std::move(edits_);
    return absl::OkStatus();
  }
  editor_.Finish();
  NDWIRE_ASSIGN_OR_RETURN(
      const std::vector<std::byte> body,
      EncodeTree(stored_.tree, /*in_order=*/edits_.empty()));
  NDWIRE_ASSIGN_OR_RETURN(
      index.side_frames().tree,
      body.empty() ? FrameRef() : container.AddFrame(FrameKind::kTree, body));
  return absl::OkStatus();
}

}  // namespace ndwire
