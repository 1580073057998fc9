#include "ndwire/compare.h"

#include <charconv>
#include <cmath>
#include <iterator>
#include <map>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>
#include <variant>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "src/core/status.h"
#include "src/io/compare_arrays.h"

namespace ndwire {
namespace {

constexpr char kNothing[] = "nothing";

// The plain values of a tree by their paths, as text that tells any two apart.
using PlainValues = std::map<std::string, std::string>;

std::string FloatText(double value) {
  if (std::isnan(value)) return "nan";
  char room[32];
  const std::string text(room, std::to_chars(room, std::end(room), value).ptr);
  return text.find_first_of(".ei") == text.npos ? text + ".0" : text;
}

void Collect(const Tree& node, const std::string& path, bool root,
             PlainValues& values) {
  const auto child = [&](const auto& key, const Tree& tree) {
    Collect(tree, absl::StrCat(path, root ? "" : "/", key), false, values);
  };
  const auto children = [&](const Dict& dict) {
    for (const auto& item : dict.items) {
      std::visit([&](const auto& key) { child(key, item.second); }, item.first);
    }
  };
  // Two values may have one path, as under "a/b" and under "a", then "b".
  const auto add = [&](const std::string& text) {
    std::string& all = values[path];
    absl::StrAppend(&all, all.empty() ? "" : " and ", text);
  };
  const auto visit = [&]<typename T>(const T& value) {
    if constexpr (std::is_same_v<T, None>) {
      add("None");
    } else if constexpr (std::is_same_v<T, bool>) {
      add(value ? "True" : "False");
    } else if constexpr (std::is_same_v<T, int64_t>) {
      add(absl::StrCat(value));
    } else if constexpr (std::is_same_v<T, BigInt>) {
      add(value.digits);
    } else if constexpr (std::is_same_v<T, double>) {
      add(FloatText(value));
    } else if constexpr (std::is_same_v<T, std::string>) {
      add(absl::StrCat("\"", Printable(value), "\""));
    } else if constexpr (std::is_same_v<T, Bytes>) {
      add(absl::StrCat("b\"", Printable(value.value), "\""));
    } else if constexpr (std::is_same_v<T, Dict>) {
      if (value.items.empty() && !root) add("{}");
      children(value);
    } else if constexpr (std::is_same_v<T, List> || std::is_same_v<T, Tuple>) {
      if (value.items.empty()) add("[]");
      for (size_t i = 0; i < value.items.size(); ++i) child(i, value.items[i]);
    }
  };
  std::visit(visit, node.value());
}

absl::StatusOr<PlainValues> PlainValuesOf(const Archive& archive) {
  const absl::StatusOr<std::optional<Tree>> skeleton = archive.Skeleton();
  NDWIRE_RETURN_IF_ERROR(Annotate(skeleton.status(), archive.name()));
  PlainValues values;
  if (const std::optional<Tree>& tree = *skeleton)
    Collect(*tree, "", true, values);
  return values;
}

std::string Describe(const ArrayInfo& info) {
  std::string type(info.dtype ? DTypeName(*info.dtype) : "unknown");
  const TypeParams& params = info.params;
  if (params.time_unit != TimeUnit::kGeneric) {
    absl::StrAppendFormat(&type, "[%d%s]", params.time_count,
                          TimeUnitName(params.time_unit));
  }
  return type + " " + DimsToString(info.shape);
}

class Comparison {
 public:
  Comparison(const Archive& a, const Archive& b, const ReadOptions& options)
      : a_(a), b_(b), options_(options), meter_(options.progress, 0) {}

  absl::StatusOr<std::vector<Difference>> Run() {
    for (size_t i = 0; options_.progress && i < a_.size(); ++i) {
      NDWIRE_ASSIGN_OR_RETURN(const auto array, Open(a_, i));
      meter_.Expect(array->info().decoded_bytes);
    }
    std::vector<bool> paired(b_.size());
    for (size_t i = 0; i < a_.size(); ++i) {
      NDWIRE_ASSIGN_OR_RETURN(const auto x, Open(a_, i));
      NDWIRE_ASSIGN_OR_RETURN(const std::optional<size_t> index,
                              PartnerOf(x->info().name));
      if (!index) {
        differences_.push_back({x->info().name, Describe(x->info()), kNothing});
        continue;
      }
      paired[*index] = true;
      NDWIRE_ASSIGN_OR_RETURN(const auto y, Open(b_, *index));
      NDWIRE_RETURN_IF_ERROR(ComparePair(*x, *y));
    }
    for (size_t i = 0; i < b_.size(); ++i) {
      if (paired[i]) continue;
      NDWIRE_ASSIGN_OR_RETURN(const auto y, Open(b_, i));
      differences_.push_back({y->info().name, kNothing, Describe(y->info())});
    }
    NDWIRE_RETURN_IF_ERROR(ComparePlainValues());
    NDWIRE_RETURN_IF_ERROR(Annotate(a_.CheckStructure(), a_.name()));
    NDWIRE_RETURN_IF_ERROR(Annotate(b_.CheckStructure(), b_.name()));
    NDWIRE_RETURN_IF_ERROR(meter_.Add(0, 0));
    return std::move(differences_);
  }

 private:
  static absl::StatusOr<std::unique_ptr<StoredArray>> Open(
      const Archive& archive, size_t index) {
    auto array = archive.Array(index);
    NDWIRE_RETURN_IF_ERROR(Annotate(array.status(), archive.name()));
    return array;
  }

  absl::StatusOr<std::optional<size_t>> PartnerOf(
      const std::string& name) const {
    if (a_.size() == 1 && b_.size() == 1) {
      NDWIRE_ASSIGN_OR_RETURN(const auto only, Open(b_, 0));
      if (name.empty() || only->info().name.empty())
        return std::optional<size_t>(0);
    }
    auto found = b_.Find(name);
    NDWIRE_RETURN_IF_ERROR(Annotate(found.status(), b_.name()));
    return found;
  }

  absl::Status ComparePair(const StoredArray& x, const StoredArray& y) {
    const ArrayInfo& a = x.info();
    const ArrayInfo& b = y.info();
    Difference difference = {a.name.empty() ? b.name : a.name, Describe(a),
                             Describe(b)};
    const bool numbers = HoldsNumbers(a) && HoldsNumbers(b);
    const bool alike = difference.a == difference.b &&
                       a.params.quantization == b.params.quantization;
    if (a.shape == b.shape && (numbers || alike)) {
      NDWIRE_ASSIGN_OR_RETURN(
          const MeasuredError distance,
          CompareArrays({a_, x}, {b_, y}, options_.threads, meter_));
      if (alike && distance.max == 0) return absl::OkStatus();
      if (numbers) difference.distance = distance;
    }
    differences_.push_back(std::move(difference));
    return absl::OkStatus();
  }

  absl::Status ComparePlainValues() {
    NDWIRE_ASSIGN_OR_RETURN(const PlainValues a, PlainValuesOf(a_));
    NDWIRE_ASSIGN_OR_RETURN(const PlainValues b, PlainValuesOf(b_));
    for (const auto& [path, value] : a) {
      const auto other = b.find(path);
      if (other != b.end() && other->second == value) continue;
      differences_.push_back(
          {path, value, other == b.end() ? kNothing : other->second});
    }
    for (const auto& [path, value] : b) {
      if (!a.contains(path)) differences_.push_back({path, kNothing, value});
    }
    return absl::OkStatus();
  }

  const Archive& a_;
  const Archive& b_;
  const ReadOptions& options_;
  ProgressMeter meter_;
  std::vector<Difference> differences_;
};

}  // namespace

absl::StatusOr<std::vector<Difference>> Compare(const Reader& a,
                                                const Reader& b,
                                                const ReadOptions& options) {
  return Comparison(a.archive(), b.archive(), options).Run();
}

}  // namespace ndwire
