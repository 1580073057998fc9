// The container's limits, the same for writer and reader. kMaxRank and
// kMaxTreeDepth are in the public headers.

#ifndef NDWIRE_SRC_FORMAT_LIMITS_H_
#define NDWIRE_SRC_FORMAT_LIMITS_H_

#include <cstdint>
#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/str_format.h"

namespace ndwire {

inline constexpr uint64_t kMaxNameBytes = 65535;
inline constexpr uint64_t kMaxArrays = uint64_t{1} << 24;
// Of all arrays together.
inline constexpr uint64_t kMaxChunks = uint64_t{1} << 26;
inline constexpr uint64_t kMaxMetadataEntries = uint64_t{1} << 20;
inline constexpr uint64_t kMaxDescriptorBytes = uint64_t{64} << 20;
// The body of any other frame.
inline constexpr uint64_t kMaxFrameBytes = uint64_t{1} << 30;
// What a compressed frame may expand to, unless it is the Origin frame.
inline constexpr uint64_t kMaxExpandedBytes = uint64_t{1} << 20;
inline constexpr uint64_t kMaxDecodedChunkBytes = uint64_t{16} << 20;
inline constexpr uint64_t kMaxStoredChunkBytes = uint64_t{32} << 20;
inline constexpr uint64_t kMaxDictionaryBytes = uint64_t{32} << 20;
inline constexpr uint64_t kMaxAlignment = uint64_t{2} << 20;

// "the size of a name is 70000, but at most 65535 is allowed"
inline absl::Status CheckLimit(std::string_view what, uint64_t found,
                               uint64_t limit) {
  if (found <= limit) [[likely]]
    return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrFormat(
      "%s is %d, but at most %d is allowed", what, found, limit));
}

}  // namespace ndwire

#endif  // NDWIRE_SRC_FORMAT_LIMITS_H_
