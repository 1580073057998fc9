#include "src/interop/npy/plan.h"

#include <algorithm>
#include <climits>
#include <utility>
#include <variant>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "src/core/status.h"
#include "src/interop/npy/header.h"
#include "src/interop/npy/items.h"
#include "src/io/read_arrays.h"

namespace ndwire::npy {
namespace {

std::string KeyText(const Key& key) {
  return std::visit([](const auto& text) { return absl::StrCat(text); }, key);
}

int64_t SizeOf(const Field& field) {
  return field.type.size * Box{{}, field.shape}.elements();
}

// Puts the fields where they lay before if they still fit, else back to back.
void PlaceFields(const Record& record, Type& type) {
  bool fits = record.offsets.size() == type.fields.size() &&
              record.item_size <= INT_MAX;
  uint64_t end = 0;
  for (size_t i = 0; fits && i < type.fields.size(); ++i) {
    fits = record.offsets[i] >= end && record.offsets[i] <= record.item_size;
    end = record.offsets[i] + SizeOf(type.fields[i]);
  }
  fits = fits && end <= record.item_size;
  for (size_t i = 0; i < type.fields.size(); ++i) {
    type.fields[i].offset =
        fits ? static_cast<int64_t>(record.offsets[i]) : type.size;
    type.size += SizeOf(type.fields[i]);
  }
  if (fits) type.size = static_cast<int64_t>(record.item_size);
}

class Planner {
 public:
  Planner(const Archive& archive, const Target& target,
          const ConvertOptions& options, Contents contents)
      : archive_(archive),
        target_(target),
        options_(options),
        contents_(std::move(contents)) {
    plan_.items = std::make_unique<ListArchive>(archive.name(), "npy", 0);
  }

  absl::StatusOr<Plan> Run() {
    if (!contents_.skeleton) {
      for (const Contents::Array& array : contents_.arrays) {
        NDWIRE_RETURN_IF_ERROR(AddArray(array, array.name));
      }
      return std::move(plan_);
    }
    NDWIRE_RETURN_IF_ERROR(ForEachLeaf(
        archive_, *contents_.skeleton,
        [&](Tensor& leaf, size_t index) { indices_[&leaf] = index; }));
    NDWIRE_RETURN_IF_ERROR(Visit(*contents_.skeleton, "", true));
    return std::move(plan_);
  }

  // Arrays of text that had no fixed width.
  const NameList& padded() const { return padded_; }

 private:
  const Contents::Array* ArrayOf(const Tree& node) const {
    const Tensor* leaf =
        node.As<Scalar>() ? &node.As<Scalar>()->tensor : node.As<Tensor>();
    return leaf ? &contents_.arrays[indices_.at(leaf)] : nullptr;
  }

  absl::Status Visit(const Tree& node, const std::string& path, bool root) {
    // NumPy's name for an array that has none.
    const std::string name = root ? "arr_0" : path;
    if (const Contents::Array* array = ArrayOf(node)) {
      return AddArray(*array, name);
    }
    if (node.As<Record>()) {
      std::vector<size_t> leaves;
      absl::StatusOr<Header> header = Describe(node, leaves);
      NDWIRE_RETURN_IF_ERROR(InArray(header.status(), path));
      return Add(name, *std::move(header), std::move(leaves));
    }
    const std::string prefix = root ? "" : path + "/";
    if (const Dict* dict = node.As<Dict>()) {
      for (const auto& [key, item] : dict->items) {
        NDWIRE_RETURN_IF_ERROR(Visit(item, prefix + KeyText(key), false));
      }
    }
    const std::vector<Tree>* items = node.As<List>() ? &node.As<List>()->items
                                     : node.As<Tuple>()
                                         ? &node.As<Tuple>()->items
                                         : nullptr;
    for (size_t i = 0; items && i < items->size(); ++i) {
      NDWIRE_RETURN_IF_ERROR(
          Visit((*items)[i], absl::StrCat(prefix, i), false));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Header> Describe(const Contents::Array& array) {
    TypeParams params = array.params;
    if (IsText(array.dtype) && params.text_form != TextForm::kPadded &&
        (params.text_form != TextForm::kExact ||
         array.dtype != DType::kBytes)) {
      NDWIRE_ASSIGN_OR_RETURN(const auto stored, archive_.Array(array.index));
      params.text_form = TextForm::kPadded;
      NDWIRE_ASSIGN_OR_RETURN(params.text_width, MeasureText(*stored));
      padded_.Add(array.name);
    }
    return Header{MakeType(array.dtype, params, options_.write.byte_order),
                  array.order, array.shape};
  }

  // Of an array or a record, as if it were a file of its own.
  absl::StatusOr<Header> Describe(const Tree& node,
                                  std::vector<size_t>& leaves) {
    if (const Contents::Array* array = ArrayOf(node)) {
      leaves.push_back(array->index);
      return Describe(*array);
    }
    const Record* record = node.As<Record>();
    if (record == nullptr || record->fields.items.empty()) {
      return CannotHold(target_, "a record whose fields are not arrays");
    }
    Header header;
    for (const auto& [key, item] : record->fields.items) {
      NDWIRE_ASSIGN_OR_RETURN(Header field, Describe(item, leaves));
      const auto axes = static_cast<size_t>(record->rank);
      const auto own = field.shape.begin() + std::min(axes, field.shape.size());
      const Dims shape(field.shape.begin(), own);
      if (header.type.fields.empty()) {
        header.shape = shape;
        header.order = field.order;
      }
      if (shape.size() != axes || shape != header.shape) {
        return CannotHold(target_, "a record whose fields differ in shape");
      }
      header.type.fields.push_back(
          {KeyText(key), std::move(field.type), Dims(own, field.shape.end())});
      NDWIRE_RETURN_IF_ERROR(CheckItemSize(header.type.fields.back()));
    }
    PlaceFields(*record, header.type);
    return header;
  }

  absl::Status CheckItemSize(const Field& field) const {
    const int64_t count = Box{{}, field.shape}.elements();
    if (count == 0 || field.type.size <= INT_MAX / count)
      return absl::OkStatus();
    return CannotHold(target_, "items of 2 GiB");
  }

  absl::Status AddArray(const Contents::Array& array, const std::string& name) {
    NDWIRE_ASSIGN_OR_RETURN(Header header, Describe(array));
    return Add(name, std::move(header), {array.index});
  }

  absl::Status Add(const std::string& name, Header header,
                   std::vector<size_t> leaves) {
    NDWIRE_RETURN_IF_ERROR(InArray(CheckItemSize({.type = header.type}), name));
    NDWIRE_ASSIGN_OR_RETURN(
        const int64_t count,
        CountElements(header.shape, std::max<int64_t>(header.type.size, 1)));
    Plan::File file{name,
                    {.index = plan_.items->size()},
                    static_cast<uint64_t>(count * header.type.size)};
    Payload& payload = file.payload;
    NDWIRE_ASSIGN_OR_RETURN(payload.prefix, FormatHeader(header));
    ListArchive::Opener items;
    if (header.type.fields.empty() && !IsText(header.type.dtype)) {
      payload.dtype = header.type.dtype;
      payload.order = header.order;
      payload.byte_order = header.type.byte_order;
      items = ListArchive::Borrow(archive_, leaves[0]);
    } else {
      items = PackedItems(archive_, std::move(header), std::move(leaves));
    }
    plan_.files.push_back(std::move(file));
    return plan_.items->Add(name, std::move(items));
  }

  const Archive& archive_;
  const Target& target_;
  const ConvertOptions& options_;
  Contents contents_;
  absl::flat_hash_map<const Tensor*, size_t> indices_;
  NameList padded_;
  Plan plan_;
};

}  // namespace

absl::StatusOr<Plan> MakePlan(const Archive& archive, const Target& target,
                              const ConvertOptions& options) {
  NDWIRE_ASSIGN_OR_RETURN(Contents contents,
                          FitContents(archive, target, options));
  Planner planner(archive, target, options, std::move(contents));
  absl::StatusOr<Plan> plan = planner.Run();
  NDWIRE_RETURN_IF_ERROR(Annotate(plan.status(), archive.name()));
  if (!planner.padded().empty()) {
    NDWIRE_RETURN_IF_ERROR(ReportLoss(
        target,
        "text of any length without pickle; padded to the longest element: " +
            planner.padded().text(),
        options));
  }
  return plan;
}

}  // namespace ndwire::npy
