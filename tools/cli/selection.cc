#include "selection.h"

#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "ndwire/status.h"

namespace ndwire::cli {
namespace {

// Cuts at the commas that are outside brackets. Python allows one at the end.
std::vector<std::string> SplitItems(const std::string& text) {
  std::vector<std::string> items(1);
  int depth = 0;
  for (const char c : text) {
    depth += static_cast<int>(c == '[') - static_cast<int>(c == ']');
    if (c == ',' && depth == 0) {
      items.emplace_back();
    } else {
      items.back() += c;
    }
  }
  for (std::string& item : items) absl::StripAsciiWhitespace(&item);
  if (items.back().empty()) items.pop_back();
  return items;
}

std::optional<Subscript> ParseSubscript(const std::string& item) {
  if (item == "...") return Ellipsis();
  if (item == "None") return NewAxis();
  if (int64_t index = 0; absl::SimpleAtoi(item, &index)) return index;
  if (item.starts_with('[') && item.ends_with(']')) {
    std::vector<int64_t> list;
    for (const auto& index : SplitItems(item.substr(1, item.size() - 2))) {
      if (!absl::SimpleAtoi(index, &list.emplace_back())) return std::nullopt;
    }
    return list;
  }
  std::vector<std::string> parts = absl::StrSplit(item, ':');
  if (parts.size() < 2 || parts.size() > 3) return std::nullopt;
  std::optional<int64_t> bounds[3];
  for (size_t i = 0; i < parts.size(); ++i) {
    absl::StripAsciiWhitespace(&parts[i]);
    if (!parts[i].empty() &&
        !absl::SimpleAtoi(parts[i], &bounds[i].emplace())) {
      return std::nullopt;
    }
  }
  return Range{bounds[0], bounds[1], bounds[2].value_or(1)};
}

// The position of the bracket that the last character closes, or npos.
size_t FindOpening(const std::string& text) {
  if (!text.ends_with(']')) return std::string::npos;
  for (size_t i = text.size(), depth = 0; i-- > 0;) {
    if (text[i] == ']') ++depth;
    if (text[i] == '[' && --depth == 0) return i;
  }
  return std::string::npos;
}

}  // namespace

absl::StatusOr<Selection> ParseSelection(const std::string& text) {
  const size_t open = FindOpening(text);
  Selection selection = {text.substr(0, open)};
  if (open == text.npos) return selection;
  for (const std::string& item :
       SplitItems(text.substr(open + 1, text.size() - open - 2))) {
    std::optional<Subscript> subscript = ParseSubscript(item);
    if (!subscript) {
      return absl::InvalidArgumentError(absl::StrFormat(
          "the subscript \"%s\" must be an integer, START:STOP:STEP, a list of "
          "integers, ... or None",
          Printable(item)));
    }
    selection.subscripts.push_back(*std::move(subscript));
  }
  return selection;
}

}  // namespace ndwire::cli
