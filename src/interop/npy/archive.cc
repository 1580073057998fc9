#include "src/interop/npy/archive.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>
#include <utility>
#include <variant>

#include "src/core/status.h"
#include "src/io/wrapped_archive.h"

namespace ndwire {
namespace npy {
namespace {

bool IsNative(const Type& type) {
  if (type.fields.empty()) {
    return type.byte_order == std::endian::native ||
           type.dtype == DType::kBytes || type.size == 1;
  }
  return std::ranges::all_of(type.fields, IsNative, &Field::type);
}

// The skeleton of an npy or npz file, with a tensor for each of `items`.
Tree WithPlainLeaves(Tree skeleton, const std::vector<NpyItems>& items) {
  Dict* dict = std::get_if<Dict>(&skeleton.value());
  if (dict == nullptr) return Tensor();
  auto next = items.begin();
  for (auto& [key, node] : dict->items) {
    if (next != items.end() && std::get<std::string>(key) == next->name) {
      node = Tensor();
      ++next;
    }
  }
  return skeleton;
}

}  // namespace

void NpyArchive::Note(size_t first, const std::string& name,
                      const Header& header,
                      const std::shared_ptr<const Source>& source) {
  const Type& type = header.type;
  if (header.readable.ok() && type.size > 0 && IsNative(type) &&
      (IsText(type.dtype) || !type.fields.empty())) {
    noted_.push_back({first, size(), name, header, source});
  }
}

absl::StatusOr<NpyView> NpyArchive::View(const Reader& reader) const {
  if (noted_.empty()) return NpyView{reader};
  const auto view =
      std::make_shared<ListArchive>(name(), format(), stored_bytes());
  // This also keeps what the view borrows alive.
  view->set_check([reader] { return reader.archive().CheckStructure(); });
  std::vector<NpyItems> items;
  auto noted = noted_.begin();
  for (size_t i = 0; i < size();) {
    if (noted == noted_.end() || noted->first != i) {
      NDWIRE_ASSIGN_OR_RETURN(std::string name, NameOf(i));
      NDWIRE_RETURN_IF_ERROR(view->Add(std::move(name), Borrow(*this, i++)));
      continue;
    }
    const auto& [first, end, name, header, source] = *noted++;
    const int64_t count = Box{{}, header.shape}.elements();
    NDWIRE_RETURN_IF_ERROR(
        view->Add(name, RawLayout{.shape = {count * header.type.size},
                                  .source = source,
                                  .offset = header.data_start}));
    items.push_back(
        {name, FormatDescr(header.type), header.shape, header.order});
    i = end;
  }
  NDWIRE_ASSIGN_OR_RETURN(std::optional<Tree> skeleton, Skeleton());
  if (skeleton)
    view->set_skeleton(WithPlainLeaves(*std::move(skeleton), items));
  return NpyView{Reader(view), std::move(items)};
}

}  // namespace npy

absl::StatusOr<NpyView> ViewNpyItems(const Reader& reader) {
  const auto* archive =
      dynamic_cast<const npy::NpyArchive*>(&Unwrapped(reader.archive()));
  if (archive == nullptr) return NpyView{reader};
  absl::StatusOr<NpyView> view = archive->View(reader);
  NDWIRE_RETURN_IF_ERROR(Annotate(view.status(), archive->name()));
  return view;
}

}  // namespace ndwire
