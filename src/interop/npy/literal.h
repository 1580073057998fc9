// The Python literals that an npy header is made of.

#ifndef NDWIRE_SRC_INTEROP_NPY_LITERAL_H_
#define NDWIRE_SRC_INTEROP_NPY_LITERAL_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "ndwire/tree.h"

namespace ndwire::npy {

// Dicts with keys of text, lists, tuples, strings, integers, True and False.
// `text` is UTF-8.
absl::StatusOr<Tree> ParseLiteral(std::string_view text);

// `text`, which is UTF-8, as a string literal.
std::string StringLiteral(std::string_view text);

}  // namespace ndwire::npy

#endif  // NDWIRE_SRC_INTEROP_NPY_LITERAL_H_
