// The one table of formats. A file is read as its content says, and written as
// its ending says.

#ifndef NDWIRE_SRC_INTEROP_FORMATS_H_
#define NDWIRE_SRC_INTEROP_FORMATS_H_

#include <array>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "absl/status/statusor.h"
#include "ndwire/ndwire.h"
#include "src/io/archive.h"
#include "src/io/source.h"

namespace ndwire {

// What is being opened.
struct Input {
  static constexpr size_t kHeadBytes = 4096;

  std::shared_ptr<const Source> source;
  // Absent for bytes in memory, which have no files beside them.
  std::optional<std::filesystem::path> path;
  // The first kHeadBytes, or all if there are fewer.
  std::string_view head;
};

struct Format {
  // For ConvertOptions::format.
  std::string_view name;
  // Those that choose it for writing. The longest that matches counts.
  std::array<std::string_view, 2> endings;

  // Null if another entry reads this format.
  bool (*recognize)(const Input& input);
  // Errors start with the name of the file at fault.
  absl::StatusOr<std::shared_ptr<const Archive>> (*open)(const Input& input);
  // Null if the format is only read. Errors name the file at fault.
  absl::Status (*write)(const Reader& in, const std::filesystem::path& out,
                        const ConvertOptions& options);
};

// In the order in which they are asked to recognize a file: those with a magic
// number before those that must guess.
std::span<const Format> Formats();

// Opens `source` as whichever format it has.
absl::StatusOr<std::shared_ptr<const Archive>> OpenSource(
    std::shared_ptr<const Source> source,
    std::optional<std::filesystem::path> path = std::nullopt);

}  // namespace ndwire

#endif  // NDWIRE_SRC_INTEROP_FORMATS_H_
