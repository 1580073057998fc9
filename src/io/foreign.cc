#include "src/io/foreign.h"

#include <algorithm>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "src/core/status.h"

namespace ndwire {
namespace {

std::string Describe(const std::string& head) {
  if (head.empty()) return "it is empty";
  const std::string text =
      absl::AsciiStrToLower(absl::StripLeadingAsciiWhitespace(
          absl::StripPrefix(head, "\xEF\xBB\xBF")));
  if (text.starts_with("version https://git-lfs")) {
    return "it is a Git LFS pointer; fetch the file with `git lfs pull`";
  }
  if (text.starts_with('<') && text.find("html") != std::string::npos) {
    return "it is an HTML page, as a failed download often is";
  }
  if (head.size() > 2 && head[0] == '\x80' && head[1] >= 2 && head[1] <= 5) {
    return "it is a pickled Python object, which ndwire never loads";
  }
  return "it starts with " + Quoted(head.substr(0, 16));
}

}  // namespace

absl::Status ExplainForeign(const Source& source, std::string_view expected) {
  std::string head(std::min<uint64_t>(source.size(), 512), '\0');
  NDWIRE_RETURN_IF_ERROR(
      source.Read(0, std::as_writable_bytes(std::span(head))));
  return absl::DataLossError(
      absl::StrFormat("not %s: %s", expected, Describe(head)));
}

}  // namespace ndwire
