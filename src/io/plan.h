// Deciding how each array is stored, before anything is written.

#ifndef NDWIRE_SRC_IO_PLAN_H_
#define NDWIRE_SRC_IO_PLAN_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "ndwire/options.h"
#include "src/format/descriptor.h"
#include "src/io/chunk_values.h"

namespace ndwire {

// The chunks of one array that are to be written.
struct ArrayJob {
  Descriptor descriptor;
  // The body of its frame, which is written if the first chunk is.
  absl::InlinedVector<std::byte, 128> body;
  ChunkValues values;
  uint64_t first_chunk = 0;
  uint64_t end_chunk = 0;
  // Of an array too new to decode: its `values` are the chunks as they are
  // stored, and these their sizes.
  std::span<const uint32_t> stored_sizes;

  // Encodes the descriptor, and takes on all the chunks.
  absl::Status Seal();
};

// Applies WriteOptions to one array after another. Errors name the array.
class Planner {
 public:
  // InvalidArgument for options that are not valid. They must outlive this.
  static absl::StatusOr<Planner> Create(const WriteOptions& options, bool file);

  // Completes a descriptor that has its name, dtype, params, shape and dense
  // strides, and perhaps tiles to keep as its chunk shape. `text_bytes` need
  // not be exact above kBandBytes.
  absl::Status Describe(uint64_t text_bytes, Descriptor& descriptor);

  // The job points at `tensor`.
  absl::Status PlanTensor(std::string_view name, const Tensor& tensor,
                          ArrayJob& job);
  absl::Status PlanTie(std::string_view name, size_t rank,
                       std::string_view target, ArrayJob& job);

  // InvalidArgument if a rule has matched no array.
  absl::Status CheckRulesUsed() const;

 private:
  Planner(const WriteOptions& options, bool file)
      : options_(&options), file_(file) {}

  // The first rule that matches decides; all that match count as used.
  Codec CodecFor(const std::string& name);
  const Dims* TileFor(const std::string& name, size_t rank);

  const WriteOptions* options_;
  bool file_;
  Codec codec_;
  std::vector<Codec> rule_codecs_;
  std::vector<bool> rules_used_;
  std::vector<bool> tiles_used_;
};

}  // namespace ndwire

#endif  // NDWIRE_SRC_IO_PLAN_H_
