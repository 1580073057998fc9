#include "ndwire/dtype.h"

#include <algorithm>
#include <iterator>
#include <string>

#include "absl/strings/str_format.h"
#include "src/core/status.h"

namespace ndwire {
namespace {

static_assert(std::ranges::all_of(kDTypes, [](const DTypeInfo& info) {
  return &Info(info.dtype) == &info;
}));

constexpr std::string_view kTimeUnits[] = {"generic", "Y",  "M",  "W",  "D",
                                           "h",       "m",  "s",  "ms", "us",
                                           "ns",      "ps", "fs", "as"};

// The enumerator whose value is the position of `name` in `table`.
template <typename Enum, typename Table, typename NameOf>
absl::StatusOr<Enum> Parse(std::string_view what, std::string_view name,
                           const Table& table, NameOf name_of) {
  const auto* found = std::ranges::find(table, name, name_of);
  if (found != std::end(table)) {
    return static_cast<Enum>(found - std::begin(table));
  }
  std::string valid;
  for (const auto& entry : table) {
    absl::StrAppendFormat(&valid, "%s%s", valid.empty() ? "" : ", ",
                          std::invoke(name_of, entry));
  }
  return absl::InvalidArgumentError(absl::StrFormat(
      "unknown %s %s; the valid ones are %s", what, Quoted(name), valid));
}

}  // namespace

absl::StatusOr<DType> ParseDType(std::string_view name) {
  return Parse<DType>("dtype", name, kDTypes, &DTypeInfo::name);
}

std::string_view TimeUnitName(TimeUnit unit) {
  return kTimeUnits[static_cast<size_t>(unit)];
}

absl::StatusOr<TimeUnit> ParseTimeUnit(std::string_view name) {
  return Parse<TimeUnit>("time unit", name, kTimeUnits, std::identity());
}

}  // namespace ndwire
