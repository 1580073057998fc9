#include "src/format/wrong_base.h"

#include "absl/strings/cord.h"

namespace ndwire {
namespace {

constexpr char kMark[] = "ndwire/wrong-base";

}  // namespace

absl::Status WrongBaseError(const std::string& message) {
  absl::Status status = absl::FailedPreconditionError(message);
  status.SetPayload(kMark, absl::Cord());
  return status;
}

absl::Status MissingBaseError() {
  return WrongBaseError(
      "it is a delta, and needs the base that it was made against");
}

bool IsWrongBase(const absl::Status& status) {
  return status.GetPayload(kMark).has_value();
}

}  // namespace ndwire
