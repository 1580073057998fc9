#ifndef NDWIRE_COMPARE_H_
#define NDWIRE_COMPARE_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "ndwire/options.h"
#include "ndwire/reader.h"

namespace ndwire {

// An array, or a plain value of a tree, that is not the same in two files.
struct Difference {
  std::string name;
  // What each file has there, such as "float32 [2, 3]", "8" or "nothing".
  std::string a;
  std::string b;
  // If both are arrays of numbers and have one shape. It is 0 where only their
  // types differ. Any two NaN are equal, and infinitely far from a number. The
  // parts of a complex number count apart.
  std::optional<MeasuredError> distance;
};

// Compares two files of any formats by name and value, in bounded memory. A
// file's one array without a name pairs with the other's one array. Order,
// layout, codecs and metadata do not count. Of the options, only `threads` and
// `progress` apply.
absl::StatusOr<std::vector<Difference>> Compare(
    const Reader& a, const Reader& b, const ReadOptions& options = {});

}  // namespace ndwire

#endif  // NDWIRE_COMPARE_H_
