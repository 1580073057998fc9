#include "src/interop/contents.h"

#include <algorithm>
#include <bit>
#include <map>
#include <utility>
#include <variant>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "src/core/status.h"
#include "src/format/descriptor.h"
#include "src/interop/gguf/gguf.h"
#include "src/io/read_arrays.h"
#include "src/io/read_boxes.h"

namespace ndwire {
namespace {

// Whether every value of `from` is one of `to`, which is of the same family.
bool Widens(DType from, DType to) {
  const DTypeInfo& narrow = Info(from);
  const DTypeInfo& wide = Info(to);
  if (IsFloat(from)) {
    // The ranges of narrower types depend on their bias too.
    return IsFloat(to) && wide.bits >= 32 && wide.bits > narrow.bits;
  }
  if (IsComplex(from)) return IsComplex(to) && wide.bits > narrow.bits;
  if (from == DType::kBool) return IsInteger(to) && wide.bits >= 8;
  return IsInteger(from) && IsInteger(to) && wide.bits >= 8 &&
         wide.bits > narrow.bits &&
         (wide.kind == narrow.kind || wide.kind == DTypeKind::kSigned);
}

std::optional<DType> Fit(DType dtype, const Target& target) {
  if (target.holds(dtype)) return dtype;
  const auto cost = [&](DType type) {
    return std::pair(Info(type).bits, Info(type).kind != Info(dtype).kind);
  };
  std::optional<DType> best;
  for (const DTypeInfo& type : kDTypes) {
    if (Widens(dtype, type.dtype) && target.holds(type.dtype) &&
        (!best || cost(type.dtype) < cost(*best))) {
      best = type.dtype;
    }
  }
  return best;
}

// What a tree has that a flat dict of arrays has not.
class TreeSurvey {
 public:
  explicit TreeSurvey(bool records) : records_(records) {}

  void Visit(const Tree& tree, const std::string& path, int depth) {
    const Record* record = tree.As<Record>();
    if (record && records_) {
      ++arrays;
      return;
    }
    if (tree.As<Tensor>() || tree.As<Scalar>()) {
      ++arrays;
      return;
    }
    const auto child = [&](const auto& key, const Tree& item) {
      Visit(item, absl::StrCat(path, depth > 0 ? "/" : "", key), depth + 1);
    };
    const Dict* dict = record ? &record->fields : tree.As<Dict>();
    const std::vector<Tree>* items = tree.As<List>() ? &tree.As<List>()->items
                                     : tree.As<Tuple>()
                                         ? &tree.As<Tuple>()->items
                                         : nullptr;
    if (dict && (!dict->items.empty() || depth == 0)) {
      nested |= depth > 0 || record;
      for (const auto& item : dict->items) {
        nested |= std::holds_alternative<int64_t>(item.first);
        std::visit([&](const auto& key) { child(key, item.second); },
                   item.first);
      }
    } else if (items && !items->empty()) {
      nested = true;
      for (size_t i = 0; i < items->size(); ++i) child(i, (*items)[i]);
    } else {
      if (values.empty()) first_value = depth ? Quoted(path) : "the value";
      values.Add(path);
    }
  }

  size_t arrays = 0;
  bool nested = false;
  NameList values;
  std::string first_value;

 private:
  bool records_;
};

absl::Status CheckOptions(const Target& target, const WriteOptions& write) {
  const bool raw = (write.codec == "auto" || write.codec == "raw") &&
                   std::ranges::all_of(write.rules, [](const CodecRule& rule) {
                     return rule.codec == "raw";
                   });
  if (!raw && !target.codecs) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "%s is always raw; codecs need an .ndw file", target.name));
  }
  if (!write.tiles.empty() || write.base) {
    return absl::InvalidArgumentError("tiles and a base need an .ndw file");
  }
  if (write.byte_order == std::endian::little || target.big_endian) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(
      absl::StrFormat("%s is written little-endian only", target.name));
}

class Fitter {
 public:
  Fitter(const Archive& archive, const Target& target,
         const ConvertOptions& options)
      : archive_(archive), target_(target), options_(options) {}

  absl::StatusOr<Contents> Run() {
    NDWIRE_RETURN_IF_ERROR(FitTree());
    NDWIRE_RETURN_IF_ERROR(FitArrays());
    NDWIRE_RETURN_IF_ERROR(FitMetadata());
    return std::move(contents_);
  }

  const std::vector<std::string>& losses() const { return losses_; }

 private:
  absl::Status FitTree() {
    NDWIRE_ASSIGN_OR_RETURN(contents_.skeleton, archive_.Skeleton());
    TreeSurvey survey(target_.records);
    if (contents_.skeleton) {
      survey.Visit(*contents_.skeleton, "", 0);
    } else {
      survey.arrays = archive_.size();
    }
    if (target_.one_array && survey.arrays != 1) {
      return absl::InvalidArgumentError(
          absl::StrFormat("%s holds exactly one array, but there are %d",
                          target_.name, survey.arrays));
    }
    if (!survey.values.empty()) {
      if (!options_.arrays_only) {
        return CannotHold(target_,
                          survey.first_value +
                              ", which is not an array; "
                              "--arrays-only (arrays_only) leaves it out");
      }
      losses_.push_back("values that are not arrays; left out: " +
                        survey.values.text());
    }
    if (survey.nested && !target_.keeps_tree) {
      losses_.emplace_back(
          "a tree; only the paths of its arrays are kept, as their names");
    }
    return absl::OkStatus();
  }

  absl::Status FitArrays() {
    std::vector<bool> scalars(archive_.size());
    if (options_.dtype) {
      NDWIRE_ASSIGN_OR_RETURN(scalars, FindScalars(archive_));
    }
    contents_.arrays.reserve(archive_.size());
    for (size_t i = 0; i < archive_.size(); ++i) {
      NDWIRE_ASSIGN_OR_RETURN(const auto array, archive_.Array(i));
      NDWIRE_RETURN_IF_ERROR(
          InArray(FitArray(i, array->info(),
                           scalars[i] ? std::nullopt : options_.dtype),
                  array->info().name));
    }
    for (const auto& [types, names] : widened_) {
      losses_.push_back(absl::StrFormat(
          "the type %s; written as %s, with the same values: %s",
          DTypeName(types.first), DTypeName(types.second), names.text()));
    }
    if (!tied_.empty()) {
      losses_.push_back("ties; written as copies: " + tied_.text());
    }
    const bool bare = contents_.skeleton && (contents_.skeleton->As<Tensor>() ||
                                             contents_.skeleton->As<Scalar>() ||
                                             contents_.skeleton->As<Record>());
    if (!target_.names && !bare) {
      losses_.push_back("the name " + Quoted(contents_.arrays[0].name));
    }
    return absl::OkStatus();
  }

  absl::Status FitArray(size_t index, const ArrayInfo& info,
                        std::optional<DType> cast) {
    if (!target_.blocks || !info.dtype) NDWIRE_RETURN_IF_ERROR(info.readable);
    if (info.params.quantization) {
      return CannotHold(target_, "quantization parameters");
    }
    const DType stored = info.dtype.value_or(DType());
    const DType wanted = CastType(stored, cast);
    const std::optional<DType> dtype = Fit(wanted, target_);
    // Widening would skip the rounding that a cast asks for.
    if (!dtype || (dtype != wanted && wanted != stored)) {
      return CannotHold(target_,
                        absl::StrFormat("the type %s", DTypeName(wanted)));
    }
    if (dtype != wanted) widened_[{wanted, *dtype}].Add(info.name);
    if (info.tied_to) tied_.Add(info.name);
    NDWIRE_ASSIGN_OR_RETURN(const int64_t count,
                            CountElements(info.shape, DTypeSize(*dtype)));
    total_bytes_ += count * DTypeSize(*dtype);
    if (total_bytes_ >> 62) return CannotHold(target_, "2^62 bytes");
    const bool fortran =
        !IsContiguous(info.shape, info.strides, Order::kC) &&
        IsContiguous(info.shape, info.strides, Order::kFortran);
    contents_.arrays.push_back({index, info.name, *dtype, info.shape,
                                fortran ? Order::kFortran : Order::kC,
                                info.params});
    return absl::OkStatus();
  }

  absl::Status FitMetadata() {
    Metadata& metadata = contents_.metadata;
    metadata = options_.write.metadata;
    metadata.insert(archive_.metadata().begin(), archive_.metadata().end());
    NameList keys;
    for (const auto& [key, value] : metadata) {
      keys.Add(key);
      if (FindInvalidUtf8(key) != key.npos ||
          FindInvalidUtf8(value) != value.npos) {
        return CannotHold(target_,
                          "metadata " + Quoted(key) + ", which is not UTF-8");
      }
    }
    if (!target_.metadata && !keys.empty()) {
      losses_.push_back("metadata; left out: " + keys.text());
    }
    return target_.metadata && !target_.metadata_types && !keys.empty()
               ? FitMetadataTypes()
               : absl::OkStatus();
  }

  absl::Status FitMetadataTypes() {
    NDWIRE_ASSIGN_OR_RETURN(const gguf::Original original,
                            gguf::Recall(archive_));
    NameList typed;
    for (const auto& [key, value] : original.header.values) {
      if (!value.As<std::string>() && contents_.metadata.contains(key)) {
        typed.Add(key);
      }
    }
    if (!typed.empty()) {
      losses_.push_back("the types of metadata; written as text: " +
                        typed.text());
    }
    return absl::OkStatus();
  }

  const Archive& archive_;
  const Target& target_;
  const ConvertOptions& options_;
  Contents contents_;
  std::map<std::pair<DType, DType>, NameList> widened_;
  NameList tied_;
  uint64_t total_bytes_ = 0;
  std::vector<std::string> losses_;
};

}  // namespace

void NameList::Add(std::string_view name) {
  if (++count_ > kShown) return;
  absl::StrAppend(&text_, count_ > 1 ? ", " : "", Quoted(name));
}

std::string NameList::text() const {
  if (count_ <= kShown) return text_;
  return absl::StrFormat("%s and %d more", text_, count_ - kShown);
}

uint64_t Contents::Array::bytes() const {
  return Box{{}, shape}.elements() * DTypeSize(dtype);
}

absl::StatusOr<Contents> FitContents(const Archive& archive,
                                     const Target& target,
                                     const ConvertOptions& options) {
  NDWIRE_RETURN_IF_ERROR(CheckOptions(target, options.write));
  Fitter fitter(archive, target, options);
  absl::StatusOr<Contents> contents = fitter.Run();
  NDWIRE_RETURN_IF_ERROR(Annotate(contents.status(), archive.name()));
  for (const std::string& loss : fitter.losses()) {
    NDWIRE_RETURN_IF_ERROR(ReportLoss(target, loss, options));
  }
  return contents;
}

absl::Status ReportLoss(const Target& target, std::string_view what,
                        const ConvertOptions& options) {
  if (!options.on_loss) return absl::OkStatus();
  return options.on_loss(std::string(CannotHold(target, what).message()));
}

absl::Status CannotHold(const Target& target, std::string_view what) {
  return absl::InvalidArgumentError(
      absl::StrFormat("%s cannot hold %s", target.name, what));
}

}  // namespace ndwire
