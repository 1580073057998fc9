// Reading into memory that must stay as it is unless all goes well, and that
// may be the base of what is read.

#ifndef NDWIRE_SRC_IO_CHECKED_READS_H_
#define NDWIRE_SRC_IO_CHECKED_READS_H_

#include <memory>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "src/io/archive.h"
#include "src/io/pipeline.h"
#include "src/io/read_boxes.h"

namespace ndwire {

// Errors name the array; the caller adds the file.
class CheckedReads {
 public:
  // Finds every error that `reads` could meet, and writes to none of their
  // outputs. Their arrays must outlive the result.
  static absl::StatusOr<CheckedReads> Create(std::span<const BoxRead> reads,
                                             int threads, ProgressMeter& meter);

  // Fills the outputs. It cannot be cancelled. Call it once.
  absl::Status Run(int threads) const;

 private:
  std::vector<std::unique_ptr<StoredArray>> arrays_;
  // The reads whose outputs share memory with nothing else, and the others.
  std::vector<BoxRead> apart_;
  std::vector<BoxRead> entangled_;
};

// ReadBoxes, through CheckedReads if any array is a delta.
absl::Status ReadBoxesSafely(std::span<const BoxRead> reads, int threads,
                             ProgressMeter& meter);

}  // namespace ndwire

#endif  // NDWIRE_SRC_IO_CHECKED_READS_H_
