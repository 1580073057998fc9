#include "src/interop/npy/literal.h"

#include <algorithm>
#include <charconv>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "src/core/status.h"
#include "src/interop/unicode.h"

namespace ndwire::npy {
namespace {

constexpr int kMaxDepth = 128;

class Parser {
 public:
  explicit Parser(std::string_view text) : rest_(text) {}

  absl::StatusOr<Tree> Whole() {
    NDWIRE_ASSIGN_OR_RETURN(Tree value, Value(0));
    SkipSpace();
    if (!rest_.empty()) return Expected("its end");
    return value;
  }

 private:
  void SkipSpace() {
    while (!rest_.empty() && (rest_[0] == ' ' || rest_[0] == '\n' ||
                              rest_[0] == '\t' || rest_[0] == '\r')) {
      rest_.remove_prefix(1);
    }
  }

  bool Take(std::string_view token) {
    SkipSpace();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  absl::Status Expected(std::string_view what) const {
    return absl::DataLossError(
        absl::StrFormat("its header has %s where it needs %s",
                        Quoted(rest_.substr(0, 16)), what));
  }

  absl::StatusOr<Tree> Value(int depth) {
    if (depth > kMaxDepth) return Expected("less nesting");
    if (Take("{")) return Items(depth);
    if (Take("[")) {
      NDWIRE_ASSIGN_OR_RETURN(auto items, Sequence("]", depth));
      return List{std::move(items)};
    }
    if (Take("(")) {
      NDWIRE_ASSIGN_OR_RETURN(auto items, Sequence(")", depth));
      return Tuple{std::move(items)};
    }
    if (Take("True")) return Tree(true);
    if (Take("False")) return Tree(false);
    int64_t number = 0;
    const auto [end, error] =
        std::from_chars(rest_.data(), rest_.data() + rest_.size(), number);
    if (error == std::errc()) {
      rest_.remove_prefix(end - rest_.data());
      Take("L");  // Python 2's long.
      return Tree(number);
    }
    NDWIRE_ASSIGN_OR_RETURN(std::string text, String());
    return Tree(std::move(text));
  }

  absl::StatusOr<std::vector<Tree>> Sequence(std::string_view end, int depth) {
    std::vector<Tree> items;
    for (bool more = true; !Take(end); more = Take(",")) {
      if (!more) return Expected("a comma");
      NDWIRE_ASSIGN_OR_RETURN(items.emplace_back(), Value(depth + 1));
    }
    return items;
  }

  absl::StatusOr<Tree> Items(int depth) {
    Dict dict;
    dict.items.reserve(3);
    for (bool more = true; !Take("}"); more = Take(",")) {
      if (!more) return Expected("a comma");
      NDWIRE_ASSIGN_OR_RETURN(std::string key, String());
      if (!Take(":")) return Expected("a colon");
      NDWIRE_ASSIGN_OR_RETURN(Tree value, Value(depth + 1));
      dict.items.emplace_back(std::move(key), std::move(value));
    }
    return dict;
  }

  absl::StatusOr<std::string> String() {
    Take("u");  // Python 2's unicode.
    const char quote = Take("'") ? '\'' : Take("\"") ? '"' : '\0';
    if (quote == '\0') return Expected("a value");
    std::string text;
    while (!rest_.empty()) {
      const char next = rest_[0];
      rest_.remove_prefix(1);
      if (next == quote) return text;
      if (next != '\\') {
        text += next;
        continue;
      }
      NDWIRE_ASSIGN_OR_RETURN(const uint32_t code, Escape());
      AppendUtf8(code, text);
    }
    return Expected("the end of a string");
  }

  // Those that Python's repr writes.
  absl::StatusOr<uint32_t> Escape() {
    constexpr std::string_view kLetters = "\\'\"nrt";
    constexpr std::string_view kMeanings = "\\'\"\n\r\t";
    const char letter = rest_.empty() ? '\0' : rest_[0];
    if (const size_t at = kLetters.find(letter); at != kLetters.npos) {
      rest_.remove_prefix(1);
      return kMeanings[at];
    }
    const size_t digits = letter == 'x' ? 2 : letter == 'u' ? 4 : 8;
    uint32_t code = 0;
    if ((digits == 8 && letter != 'U') || rest_.size() <= digits ||
        std::from_chars(&rest_[1], &rest_[1] + digits, code, 16).ptr !=
            &rest_[1] + digits ||
        !IsCharacter(code)) {
      return Expected("an escaped character");
    }
    rest_.remove_prefix(1 + digits);
    return code;
  }

  std::string_view rest_;
};

}  // namespace

absl::StatusOr<Tree> ParseLiteral(std::string_view text) {
  return Parser(text).Whole();
}

std::string StringLiteral(std::string_view text) {
  std::string literal = "'";
  while (!text.empty()) {
    // Escaped, the header is ASCII, which every version of the format takes.
    const uint32_t code = TakeUtf8(text);
    if (code < ' ' || code > '~' || code == '\'' || code == '\\') {
      absl::StrAppendFormat(&literal, "\\U%08x", code);
    } else {
      literal += static_cast<char>(code);
    }
  }
  return literal + "'";
}

}  // namespace ndwire::npy
