// What the chunks of a lossy array share while it is written.

#ifndef NDWIRE_SRC_IO_LOSSY_JOB_H_
#define NDWIRE_SRC_IO_LOSSY_JOB_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "src/codec/lossy.h"
#include "src/format/descriptor.h"
#include "src/io/chunk_values.h"

namespace ndwire {

// Errors name the array.
class LossyJob {
 public:
  // Precedes the coding of the chunks from `first` to `end`, which are all of
  // some indices of the first axis. Finds the ranges that a chunk cannot see by
  // itself. If the chunks are not the whole array, each must do with its own in
  // place of the array's.
  absl::Status Prepare(const Descriptor& descriptor, const ChunkValues& values,
                       const GpuChunks& on_gpu, uint64_t first, uint64_t end,
                       int threads);

  // As EncodeChunk, for a chunk of the grid. Thread-safe.
  absl::StatusOr<size_t> Encode(const Descriptor& descriptor, uint64_t chunk,
                                ByteSpan values, std::span<std::byte> out);

  // The same on a GPU. Gives 0 for a chunk that is left to the host.
  absl::StatusOr<size_t> Encode(const Descriptor& descriptor, uint64_t chunk,
                                const GpuChunk& values,
                                std::span<std::byte> out);

  // Fills the error chunk, after all others have been coded.
  void WriteError(const Descriptor& descriptor, std::span<std::byte> out) const;

 private:
  std::span<const ValueRange> RangesOf(const Descriptor& descriptor,
                                       uint64_t chunk) const;

  // Of the array, of each channel from `first_channel_` on, or empty.
  std::vector<ValueRange> ranges_;
  bool per_channel_ = false;
  int64_t first_channel_ = 0;
  // Of each chunk, so that they add up in one order on any threads.
  std::vector<ErrorSums> errors_;
};

}  // namespace ndwire

#endif  // NDWIRE_SRC_IO_LOSSY_JOB_H_
