#ifndef NDWIRE_TOOLS_CLI_SELECTION_H_
#define NDWIRE_TOOLS_CLI_SELECTION_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "ndwire/access.h"

namespace ndwire::cli {

struct Selection {
  std::string name;
  std::vector<Subscript> subscripts;
};

// NAME or NAME[SUBSCRIPTS], with the subscripts written as in Python.
absl::StatusOr<Selection> ParseSelection(const std::string& text);

}  // namespace ndwire::cli

#endif  // NDWIRE_TOOLS_CLI_SELECTION_H_
