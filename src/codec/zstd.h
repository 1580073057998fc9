// Plain zstd frames.

#ifndef NDWIRE_SRC_CODEC_ZSTD_H_
#define NDWIRE_SRC_CODEC_ZSTD_H_

#include <cstddef>
#include <span>

#include "absl/status/statusor.h"

namespace ndwire {

inline constexpr int kDefaultZstdLevel = 3;
inline constexpr int kLowestZstdLevel = -100;
inline constexpr int kHighestZstdLevel = 22;

size_t ZstdBound(size_t size);

// Returns the size of the frame. `out` must hold ZstdBound bytes.
absl::StatusOr<size_t> ZstdEncode(std::span<const std::byte> bytes, int level,
                                  std::span<std::byte> out);

// DataLoss unless `frame` fills `out` exactly.
absl::Status ZstdDecode(std::span<const std::byte> frame,
                        std::span<std::byte> out);

}  // namespace ndwire

#endif  // NDWIRE_SRC_CODEC_ZSTD_H_
