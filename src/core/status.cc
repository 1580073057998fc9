#include "src/core/status.h"

#include <simdjson.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>

#include "absl/strings/cord.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace ndwire {
namespace {

constexpr char kErrnoPayload[] = "ndwire/errno";

// The length of the character that starts `text`, or 0 if it is not UTF-8.
size_t CharacterLength(std::string_view text) {
  const size_t length =
      std::max(1, std::countl_one(static_cast<uint8_t>(text.front())));
  return length <= text.size() &&
                 simdjson::validate_utf8(text.substr(0, length))
             ? length
             : 0;
}

// Control characters, and the marks that reverse the direction of a line.
bool DisturbsTerminal(std::string_view character) {
  const auto within = [&](std::string_view first, std::string_view last) {
    return first <= character && character <= last;
  };
  return character < " " || within("\x7f", "\u009f") ||
         // NOLINTNEXTLINE(misc-misleading-bidirectional)
         within("\u2028", "\u202e") || within("\u2066", "\u2069");
}

}  // namespace

int ErrnoOf(const absl::Status& status) {
  const auto payload = status.GetPayload(kErrnoPayload);
  int error = 0;
  return payload && absl::SimpleAtoi(std::string(*payload), &error) ? error : 0;
}

absl::Status SystemError(int error, std::string_view what) {
  absl::Status status = absl::ErrnoToStatus(error, {what.data(), what.size()});
  status.SetPayload(kErrnoPayload, absl::Cord(absl::StrCat(error)));
  return status;
}

absl::Status Annotate(const absl::Status& status, std::string_view context) {
  if (status.ok()) return status;
  absl::Status annotated(status.code(),
                         absl::StrFormat("%s: %s", context, status.message()));
  status.ForEachPayload([&](absl::string_view name, const absl::Cord& payload) {
    annotated.SetPayload(name, payload);
  });
  return annotated;
}

std::string Printable(std::string_view text) {
  std::string printable;
  while (!text.empty()) {
    const size_t length = CharacterLength(text);
    const std::string_view next = text.substr(0, std::max<size_t>(length, 1));
    if (length == 0 || DisturbsTerminal(next)) {
      for (const char byte : next) {
        absl::StrAppendFormat(&printable, "\\x%02x",
                              static_cast<uint8_t>(byte));
      }
    } else {
      printable += next == "\\" ? "\\\\" : next;
    }
    text.remove_prefix(next.size());
  }
  return printable;
}

std::string Quoted(std::string_view text) {
  constexpr size_t kLongest = 200;
  return absl::StrCat("\"", Printable(text.substr(0, kLongest)),
                      text.size() > kLongest ? "...\"" : "\"");
}

size_t FindInvalidUtf8(std::string_view text) {
  if (simdjson::validate_utf8(text.data(), text.size())) {
    return std::string_view::npos;
  }
  size_t position = 0;
  while (const size_t length = CharacterLength(text.substr(position))) {
    position += length;
  }
  return position;
}

}  // namespace ndwire
