// Deciding how each array is stored, before anything is written.

#ifndef NDWIRE_SRC_IO_PLAN_H_
#define NDWIRE_SRC_IO_PLAN_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "ndwire/options.h"
#include "src/format/descriptor.h"
#include "src/io/chunk_values.h"
#include "src/io/lossy_plan.h"

namespace ndwire {

inline constexpr uint64_t kLeastAlignment = 64;
// Under auto and fast: a smaller array gains too little for the time it takes.
inline constexpr uint64_t kLargestAlwaysRaw = 1024;

// Of a small raw array in a message.
constexpr uint64_t SmallAlignment(size_t item_size) {
  return item_size > 8 ? 16 : 8;
}

// A dense layout is kept. Any other view is stored in C order.
Dims StoredStrides(const Tensor& tensor);

class LossyJob;

// The chunks of one array that are to be written.
struct ArrayJob {
  Descriptor descriptor;
  // The body of its frame, which is written if the first chunk is.
  absl::InlinedVector<std::byte, 128> body;
  ChunkValues values;
  // The same values, if a GPU has them and may code them.
  GpuChunks on_gpu;
  uint64_t first_chunk = 0;
  uint64_t end_chunk = 0;
  // Of an array that is copied without decoding: its `values` are the chunks as
  // they are stored, and these their sizes.
  std::span<const uint32_t> stored_sizes;
  // Of any other array with a lossy codec. Seal makes it.
  std::shared_ptr<LossyJob> lossy;
  // Of a delta: the base's values, and the memory that they keep allocated.
  ChunkValues base;
  uint64_t base_bytes = 0;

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

  // A lossy spec then spares no small vector.
  void ExpectOneArray() { lossy_.ExpectOneArray(); }
  // Whether an array that is quantized already, with `stored`, is to stay as it
  // is: nothing else is asked for it, not even a `cast`.
  bool KeepsQuantized(const ArrayInfo& info, const Codec& stored, bool cast);

  // The rules that match an array which stays as it is count as used.
  void PassOver(const ArrayInfo& info);
  // InvalidArgument if a rule has matched no array. Otherwise gives the notes.
  absl::Status CheckRulesUsed() const;

 private:
  Planner(const WriteOptions& options, bool file)
      : options_(&options), file_(file) {}

  // The first rule that matches decides; all that match count as used.
  Codec CodecFor(const std::string& name, bool* by_rule = nullptr);
  const Dims* TileFor(const std::string& name, size_t rank);

  const WriteOptions* options_;
  bool file_;
  Codec codec_;
  std::vector<Codec> rule_codecs_;
  std::vector<bool> rules_used_;
  std::vector<bool> tiles_used_;
  LossyChoices lossy_;
};

}  // namespace ndwire

#endif  // NDWIRE_SRC_IO_PLAN_H_
