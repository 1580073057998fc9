#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "hwy/targets.h"
#include "ndwire/cpu.h"

namespace ndwire {
namespace {

std::string_view PathName(int64_t target) {
  if (target == HWY_AVX3_DL) return "avx512";
  if (target == HWY_AVX2) return "avx2";
  if (target == HWY_NEON) return "neon";
  return "scalar";
}

struct Paths {
  std::vector<int64_t> targets = hwy::SupportedAndGeneratedTargets();
  int64_t chosen = targets.front();
};

Paths& State() {
  static Paths& paths = *new Paths;
  return paths;
}

}  // namespace

// A name that this processor cannot take leaves the best path in use.
bool simd::UsePathOfEnvironment() {
  const char* name = std::getenv("NDWIRE_SIMD");
  return name != nullptr && UseSimdPath(name).ok();
}

std::vector<std::string_view> SimdPaths() {
  std::vector<std::string_view> names(State().targets.size());
  std::ranges::transform(State().targets, names.begin(), PathName);
  return names;
}

std::string_view SimdPath() { return PathName(State().chosen); }

absl::Status UseSimdPath(std::string_view name) {
  const auto found = std::ranges::find(State().targets, name, PathName);
  if (found == State().targets.end()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "no such vector path on this processor; it has ",
        absl::StrJoin(SimdPaths(), ", ",
                      [](std::string* out, auto path) { out->append(path); })));
  }
  State().chosen = *found;
  // Better targets have lower bits.
  hwy::DisableTargets(*found - 1);
  return absl::OkStatus();
}

}  // namespace ndwire
