// A short, seeded run of every fuzz target, which needs no libFuzzer.

#include <algorithm>
#include <filesystem>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/str_split.h"
#include "gtest/gtest.h"
#include "src/interop/formats.h"
#include "tests/fuzz/exercise.h"
#include "tests/io/support.h"

namespace ndwire {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> Targets() {
  return absl::StrSplit(NDWIRE_FUZZ_TARGETS, ',');
}

// In a block of its exact size, so that AddressSanitizer sees a read past it.
Outcome Try(const std::string& target, const std::string& input) {
  const std::vector<char> bytes(input.begin(), input.end());
  return Exercise(target, std::as_bytes(std::span(bytes)));
}

std::set<fs::path> SeedFiles() {
  std::set<fs::path> paths;
  for (const char* folder : {NDWIRE_SEEDS_DIR, NDWIRE_GOLDEN_DIR}) {
    for (const auto& entry : fs::recursive_directory_iterator(folder)) {
      if (entry.is_regular_file() && entry.file_size() < 8192) {
        paths.insert(entry.path());
      }
    }
  }
  return paths;
}

void Mutate(std::string& bytes, std::mt19937& random) {
  if (bytes.empty()) return;
  const size_t at = random() % bytes.size();
  const size_t count = std::min<size_t>(1 + random() % 8, bytes.size() - at);
  switch (random() % 6) {
    case 0:
      bytes.resize(at);
      break;
    case 1:
      bytes.erase(at, count);
      break;
    case 2:
      bytes.insert(at, bytes.substr(random() % bytes.size(), count));
      break;
    case 3:
      bytes.replace(at, count, count, "\x00\x7f\x80\xff"[random() % 4]);
      break;
    default:
      bytes[at] = static_cast<char>(bytes[at] ^ 1 << random() % 8);
  }
}

TEST(FuzzTest, EveryFormatHasATarget) {
  for (const Format& format : Formats()) {
    if (format.recognize == nullptr) continue;
    EXPECT_EQ(std::ranges::count(Targets(), format.name), 1) << format.name;
  }
}

class ReplayTest : public testing::TestWithParam<std::string> {};

TEST_P(ReplayTest, SurvivesMutatedSeeds) {
  std::vector<std::string> seeds;
  int read = 0;
  for (const fs::path& path : SeedFiles()) {
    std::string bytes = ReadFile(path);
    const Outcome outcome = Try(GetParam(), bytes);
    if (outcome == Outcome::kRead) ++read;
    if (outcome != Outcome::kNotRecognized) seeds.push_back(std::move(bytes));
  }
  ASSERT_GT(read, 0) << "the target has no valid seed";

  std::mt19937 random(1);
  int refused = 0;
  for (size_t i = 0; i < 3000; ++i) {
    std::string bytes = seeds[i % seeds.size()];
    for (size_t n = 1 + random() % 3; n > 0; --n) Mutate(bytes, random);
    if (Try(GetParam(), bytes) == Outcome::kRefused) ++refused;
  }
  EXPECT_GT(refused, 0) << "no mutation got past recognition";
}

INSTANTIATE_TEST_SUITE_P(Targets, ReplayTest, testing::ValuesIn(Targets()));

}  // namespace
}  // namespace ndwire
