// Abseil 20220623 has no status matchers.

#ifndef NDWIRE_TESTS_SUPPORT_STATUS_MATCHERS_H_
#define NDWIRE_TESTS_SUPPORT_STATUS_MATCHERS_H_

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace ndwire {

inline const absl::Status& StatusOf(const absl::Status& status) {
  return status;
}
template <typename T>
const absl::Status& StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

// Whether `result` has `code` and a message that holds `text`.
template <typename T>
testing::AssertionResult HasStatus(const T& result, absl::StatusCode code,
                                   std::string_view text = "") {
  const absl::Status& status = StatusOf(result);
  const bool matches =
      status.code() == code &&
      std::string(status.message()).find(text) != std::string::npos;
  return testing::AssertionResult(matches) << "status is " << status;
}

template <typename T>
testing::AssertionResult IsOk(const T& result) {
  return HasStatus(result, absl::StatusCode::kOk);
}

}  // namespace ndwire

#endif  // NDWIRE_TESTS_SUPPORT_STATUS_MATCHERS_H_
