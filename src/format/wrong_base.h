#ifndef NDWIRE_SRC_FORMAT_WRONG_BASE_H_
#define NDWIRE_SRC_FORMAT_WRONG_BASE_H_

#include <string>

#include "absl/status/status.h"
#include "ndwire/delta.h"

namespace ndwire {

// An error for which IsWrongBase is true.
absl::Status WrongBaseError(const std::string& message);
// That of a delta without any base.
absl::Status MissingBaseError();

}  // namespace ndwire

#endif  // NDWIRE_SRC_FORMAT_WRONG_BASE_H_
