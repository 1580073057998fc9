// The bodies of the Metadata and Origin frames. An empty body means that the
// frame is left out. Those to parse are aligned to 8.

#ifndef NDWIRE_SRC_FORMAT_STRINGS_FRAME_H_
#define NDWIRE_SRC_FORMAT_STRINGS_FRAME_H_

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "ndwire/options.h"
#include "src/format/frame.h"

namespace ndwire {

// The bytes of a foreign file that are not array elements, kept so that the
// file can be written again exactly.
struct Origin {
  std::string format;
  // Its name in a sharded model; empty for a single file.
  std::string name;
  std::string header;
};

absl::StatusOr<std::vector<std::byte>> EncodeMetadata(const Metadata& metadata);
absl::StatusOr<Metadata> ParseMetadata(ByteSpan body);

absl::StatusOr<std::vector<std::byte>> EncodeOrigins(
    std::span<const Origin> origins);
absl::StatusOr<std::vector<Origin>> ParseOrigins(ByteSpan body);

}  // namespace ndwire

#endif  // NDWIRE_SRC_FORMAT_STRINGS_FRAME_H_
