#ifndef NDWIRE_TESTS_SUPPORT_SIMD_PATHS_H_
#define NDWIRE_TESTS_SUPPORT_SIMD_PATHS_H_

#include <gtest/gtest.h>

#include <functional>
#include <string_view>

#include "ndwire/cpu.h"

namespace ndwire {

// Runs `check` on each vector path that this processor has.
inline void OnEveryPath(const std::function<void()>& check) {
  const std::string_view before = SimdPath();
  for (const std::string_view path : SimdPaths()) {
    SCOPED_TRACE(path);
    ASSERT_TRUE(UseSimdPath(path).ok());
    check();
  }
  ASSERT_TRUE(UseSimdPath(before).ok());
}

}  // namespace ndwire

#endif  // NDWIRE_TESTS_SUPPORT_SIMD_PATHS_H_
