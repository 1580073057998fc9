#ifndef NDWIRE_TESTS_IO_SUPPORT_H_
#define NDWIRE_TESTS_IO_SUPPORT_H_

#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <random>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "ndwire/ndwire.h"
#include "tests/support/status_matchers.h"

namespace ndwire {

using Code = absl::StatusCode;
inline constexpr const char* kCodecs[] = {"raw", "zstd:1", "fast", "auto"};

// For a step that the test relies on rather than tests.
template <typename T>
T Must(absl::StatusOr<T> result) {
  if (!result.ok()) {
    std::cerr << "unexpected error: " << result.status() << "\n";
    std::abort();
  }
  return *std::move(result);
}

// Its values compress a little, and are the same on every host.
Tensor RandomTensor(DType dtype, const Dims& shape, uint32_t seed = 1);

// All that a round trip must keep but layout, as bytes to compare. It looks at
// one row at a time, and shares no code with the library.
std::string Contents(const Tree& tree);
testing::AssertionResult Same(const absl::StatusOr<Tree>& found,
                              const Tree& expected);
testing::AssertionResult Same(const absl::StatusOr<Tensor>& found,
                              const Tensor& expected);

std::span<const std::byte> AsBytes(std::string_view bytes);
Writer::Output AppendTo(std::string& bytes);

std::string Message(const Tree& tree, const WriteOptions& options = {});
std::string Streamed(const Tree& tree, const WriteOptions& options = {});
// As saved to a path.
std::string File(const Tree& tree, WriteOptions options = {});
// Through AddAll.
absl::StatusOr<std::string> Copied(std::string_view bytes,
                                   const WriteOptions& options = {},
                                   std::optional<DType> dtype = {});

absl::StatusOr<Reader> OpenPath(const std::filesystem::path& path);
std::string ReadFile(const std::filesystem::path& path);
void WriteFile(const std::filesystem::path& path, std::string_view bytes);

class TemporaryFolder {
 public:
  TemporaryFolder();
  ~TemporaryFolder() { std::filesystem::remove_all(path_); }

  std::filesystem::path operator/(const char* name) const {
    return path_ / name;
  }
  size_t CountEntries() const;

 private:
  std::filesystem::path path_;
};

// A tree with every kind of node, a tie, text and quantization.
Tree Checkpoint();

}  // namespace ndwire

#endif  // NDWIRE_TESTS_IO_SUPPORT_H_
