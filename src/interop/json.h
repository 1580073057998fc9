#ifndef NDWIRE_SRC_INTEROP_JSON_H_
#define NDWIRE_SRC_INTEROP_JSON_H_

#include <string>

#include "ndwire/tree.h"

namespace ndwire {

// Compact JSON of dicts, lists, tuples, strings, numbers and bools. Anything
// else is null, and bytes that are not UTF-8 become U+FFFD.
std::string ToJson(const Tree& tree);

}  // namespace ndwire

#endif  // NDWIRE_SRC_INTEROP_JSON_H_
