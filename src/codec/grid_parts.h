// A chunk of the grid coder taken apart, for the decoders of CPU and GPU.

#ifndef NDWIRE_SRC_CODEC_GRID_PARTS_H_
#define NDWIRE_SRC_CODEC_GRID_PARTS_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "ndwire/dtype.h"
#include "src/codec/grid_passes.h"

namespace ndwire {

struct GridParts {
  // A lossless chunk that holds the codes from `begin` to `end`.
  struct Codes {
    std::span<const std::byte> coded;
    size_t begin;
    size_t end;
    // The bytes of each. Those of a uniform grid have been through ZigZag.
    size_t width;
  };

  GridMethod method = GridMethod::kExact;
  // The numbers are exact as float, unless the dtype is float64.
  double centre = 0;
  GridPasses passes;
  // Of each pass, then of the base or the trellis.
  std::vector<double> steps;
  // Of kExact: one, which holds the values themselves.
  std::vector<Codes> codes;

  // Values that replace the decoded ones, as two lossless chunks.
  size_t kept = 0;
  std::span<const std::byte> kept_positions;
  std::span<const std::byte> kept_values;
};

// Checks all but the insides of the inner chunks.
absl::StatusOr<GridParts> ParseGrid(DType dtype, size_t count,
                                    std::span<const std::byte> coded);

// The kept values in host order. Valid until this thread calls again.
struct KeptValues {
  // Each is below the chunk's count.
  std::span<const uint32_t> positions;
  std::span<const std::byte> values;
};
absl::StatusOr<KeptValues> DecodeKept(const GridParts& parts, DType dtype,
                                      size_t count);

}  // namespace ndwire

#endif  // NDWIRE_SRC_CODEC_GRID_PARTS_H_
