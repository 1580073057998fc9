// Making and passing on errors.

#ifndef NDWIRE_SRC_CORE_STATUS_H_
#define NDWIRE_SRC_CORE_STATUS_H_

#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "ndwire/status.h"

#define NDWIRE_RETURN_IF_ERROR(expression)                               \
  do {                                                                   \
    if (absl::Status status_ = (expression); !status_.ok()) [[unlikely]] \
      return status_;                                                    \
  } while (false)

#define NDWIRE_CONCAT_TOKENS(a, b) a##b
#define NDWIRE_CONCAT(a, b) NDWIRE_CONCAT_TOKENS(a, b)
// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define NDWIRE_ASSIGN_VIA(result, target, ...) \
  auto result = (__VA_ARGS__);                 \
  if (!result.ok()) [[unlikely]]               \
    return std::move(result).status();         \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)
#define NDWIRE_ASSIGN_OR_RETURN(target, ...) \
  NDWIRE_ASSIGN_VIA(NDWIRE_CONCAT(result_, __LINE__), target, __VA_ARGS__)

namespace ndwire {

// "CONTEXT: message", with the code and errno of `status`. OK stays OK.
absl::Status Annotate(const absl::Status& status, std::string_view context);

// "WHAT: No such file or directory", for which ErrnoOf gives `error`.
absl::Status SystemError(int error, std::string_view what);

// Printable(text) in double quotes, shortened if it is very long.
std::string Quoted(std::string_view text);

// The position of the first byte that is not part of valid UTF-8, or npos.
size_t FindInvalidUtf8(std::string_view text);

}  // namespace ndwire

#endif  // NDWIRE_SRC_CORE_STATUS_H_
