#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "commands.h"
#include "ndwire/delta.h"
#include "ndwire/ndwire.h"
#include "report.h"

namespace ndwire::cli {
namespace {

using Json = nlohmann::json;

// For another reason than that it is a delta.
bool IsUnreadable(const ArrayInfo& info) {
  return !info.readable.ok() && !IsWrongBase(info.readable);
}

std::string TypeName(const ArrayInfo& info) {
  if (!info.dtype) return "unknown";
  const TypeParams& params = info.params;
  std::string name(DTypeName(*info.dtype));
  if (params.time_unit != TimeUnit::kGeneric) {
    absl::StrAppendFormat(
        &name, "[%s%s]",
        params.time_count == 1 ? "" : absl::StrCat(params.time_count),
        TimeUnitName(params.time_unit));
  }
  return name;
}

std::string AsJson(const Reader& reader, const std::vector<ArrayInfo>& arrays) {
  Json listing = {{"format", reader.format()},
                  {"stored_bytes", reader.stored_bytes()},
                  {"metadata", reader.metadata()},
                  {"arrays", Json::array()}};
  for (const ArrayInfo& info : arrays) {
    Json array;
    array["name"] = info.name;
    array["dtype"] = TypeName(info);
    array["shape"] = info.shape;
    array["strides"] = info.strides;
    array["codec"] = info.codec;
    array["decoded_bytes"] = info.decoded_bytes;
    array["stored_bytes"] = info.stored_bytes;
    if (info.error) {
      array["max_error"] = info.error->max;
      array["rms_error"] = info.error->rms;
    }
    if (info.tied_to) array["tied_to"] = *info.tied_to;
    array["delta"] = info.delta;
    if (IsUnreadable(info)) {
      array["unreadable"] = std::string(info.readable.message());
    }
    listing["arrays"].push_back(std::move(array));
  }
  // In ASCII, so that no name can reach a terminal as a control character.
  return listing.dump(2, ' ', /*ensure_ascii=*/true,
                      Json::error_handler_t::replace) +
         "\n";
}

std::string ErrorCells(const std::string& max, const std::string& rms) {
  return absl::StrFormat("%9s  %9s  ", max, rms);
}

std::string ErrorCells(const std::optional<MeasuredError>& error) {
  if (!error) return ErrorCells("-", "-");
  return ErrorCells(absl::StrFormat("%.3g", error->max),
                    absl::StrFormat("%.3g", error->rms));
}

std::string AsTable(const Reader& reader,
                    const std::vector<ArrayInfo>& arrays) {
  // The name is last: it can be long, and its width on screen is not known.
  using Row = std::array<std::string, 7>;
  std::vector<Row> rows = {{"DTYPE", "SHAPE", "SIZE", "STORED", "CODEC",
                            ErrorCells("MAX ERROR", "RMS ERROR"), "NAME"}};
  uint64_t decoded_bytes = 0;
  for (const ArrayInfo& info : arrays) {
    std::string name = info.name.empty() ? "\"\"" : Printable(info.name);
    if (info.tied_to) name += " -> " + Printable(*info.tied_to);
    if (IsUnreadable(info)) name += " (unreadable)";
    rows.push_back({TypeName(info), DimsToString(info.shape),
                    FormatBytes(info.decoded_bytes),
                    info.tied_to
                        ? "tied"
                        : FormatShare(info.stored_bytes, info.decoded_bytes),
                    info.delta ? "delta" : Printable(info.codec),
                    ErrorCells(info.error), std::move(name)});
    decoded_bytes += info.decoded_bytes;
  }
  std::array<int, 5> widths = {};
  for (const Row& row : rows) {
    for (size_t i = 0; i < widths.size(); ++i) {
      widths[i] = std::max<int>(widths[i], row[i].size());
    }
  }
  const bool lossy = std::ranges::any_of(
      arrays, [](const ArrayInfo& info) { return info.error.has_value(); });
  std::string text;
  for (const Row& row : rows) {
    absl::StrAppendFormat(&text, "%-*s  %-*s  %*s  %*s  %-*s  %s%s\n",
                          widths[0], row[0], widths[1], row[1], widths[2],
                          row[2], widths[3], row[3], widths[4], row[4],
                          lossy ? row[5] : "", row[6]);
  }
  for (const auto& [key, value] : reader.metadata()) {
    constexpr size_t kShown = 200;
    absl::StrAppendFormat(&text, "metadata: %s = %s%s\n", Printable(key),
                          Printable(value.substr(0, kShown)),
                          value.size() > kShown ? "..." : "");
  }
  absl::StrAppendFormat(&text, "%s, %s, stored in %s of %s (%s)\n",
                        FormatCount(arrays.size(), "array"),
                        FormatBytes(decoded_bytes),
                        FormatBytes(reader.stored_bytes()), reader.format(),
                        FormatShare(reader.stored_bytes(), decoded_bytes));
  return text;
}

}  // namespace

int RunList(const std::string& path, bool json) {
  const absl::StatusOr<Reader> reader = Reader::Open(path);
  if (!reader.ok()) return Fail(reader.status());
  std::vector<ArrayInfo> arrays;
  for (size_t i = 0; i < reader->size(); ++i) {
    absl::StatusOr<ArrayInfo> info = reader->Info(i);
    if (!info.ok()) return Fail(info.status());
    arrays.push_back(*std::move(info));
  }
  return Print(json ? AsJson(*reader, arrays) : AsTable(*reader, arrays));
}

}  // namespace ndwire::cli
