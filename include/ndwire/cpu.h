// Which vector instructions ndwire uses. Results never depend on the choice.

#ifndef NDWIRE_CPU_H_
#define NDWIRE_CPU_H_

#include <string_view>
#include <vector>

#include "absl/status/status.h"

namespace ndwire {

// The paths that this build can take on this processor, best first: some of
// "avx512", "avx2" and "neon", then "scalar".
std::vector<std::string_view> SimdPaths();

// The path in use: the best, unless the environment variable NDWIRE_SIMD or
// UseSimdPath names another.
std::string_view SimdPath();

// For tests and benchmarks. No other ndwire call may be running.
absl::Status UseSimdPath(std::string_view name);

}  // namespace ndwire

#endif  // NDWIRE_CPU_H_
