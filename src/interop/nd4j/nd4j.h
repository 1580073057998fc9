// ND4J's entries in the table of formats.

#ifndef NDWIRE_SRC_INTEROP_ND4J_ND4J_H_
#define NDWIRE_SRC_INTEROP_ND4J_ND4J_H_

#include <filesystem>
#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "src/interop/formats.h"

namespace ndwire::nd4j {

// A FlatBuffer whose root is a FlatArray.
inline constexpr std::string_view kFlatFormat = "nd4j";
bool RecognizeFlat(const Input& input);
absl::StatusOr<std::shared_ptr<const Archive>> OpenFlat(const Input& input);
absl::Status WriteFlat(const Reader& in, const std::filesystem::path& out,
                       const ConvertOptions& options);

// One whose root is SameDiff's FlatGraph.
inline constexpr std::string_view kGraphFormat = "samediff";
bool RecognizeGraph(const Input& input);
absl::StatusOr<std::shared_ptr<const Archive>> OpenGraph(const Input& input);

// What Nd4j.saveBinary writes, or Nd4j.write once or more.
inline constexpr std::string_view kBinaryFormat = "nd4j-binary";
bool RecognizeBinary(const Input& input);
absl::StatusOr<std::shared_ptr<const Archive>> OpenBinary(const Input& input);
absl::Status WriteBinary(const Reader& in, const std::filesystem::path& out,
                         const ConvertOptions& options);

}  // namespace ndwire::nd4j

#endif  // NDWIRE_SRC_INTEROP_ND4J_ND4J_H_
