#ifndef NDWIRE_SRC_INTEROP_JSON_H_
#define NDWIRE_SRC_INTEROP_JSON_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ndwire/tree.h"

namespace ndwire {

// Compact JSON of dicts, lists, tuples, strings, numbers and bools. Anything
// else is null, and bytes that are not UTF-8 become U+FFFD.
std::string ToJson(const Tree& tree);

// `text` in the same way.
void AppendJsonString(std::string_view text, std::string& json);

// The items of a list: their contents if `strings`, and else their JSON. None
// unless all are strings, or else none is a string or a container.
std::optional<std::vector<std::string>> ParseJsonList(std::string_view json,
                                                      bool strings);

}  // namespace ndwire

#endif  // NDWIRE_SRC_INTEROP_JSON_H_
