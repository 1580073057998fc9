// One message of a stream, from its first byte to its tree.

#ifndef NDWIRE_SRC_IO_INCOMING_H_
#define NDWIRE_SRC_IO_INCOMING_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <span>

#include "absl/status/statusor.h"
#include "ndwire/stream.h"
#include "src/core/allocator.h"
#include "src/io/arriving_array.h"
#include "src/io/chunk_queue.h"
#include "src/io/pipeline.h"
#include "src/io/walker.h"

namespace ndwire {

// Says where the next bytes belong, and deals with each part once it is full.
// It reads nothing itself. After an error it is of no more use.
class Incoming {
 public:
  enum class Mode : uint8_t {
    kDecode,
    // Only keeps the message's bytes.
    kCollect,
    // Only finds its end.
    kSkip,
  };

  // `options` have their limit set, and must outlive this.
  Incoming(const ReadOptions& options, Mode mode);

  bool done() const { return walker_ && walker_->ends() > 0; }
  uint64_t received() const;
  // Until done(): where the next bytes go, and how many at the least are still
  // to come. Neither is 0.
  std::span<std::byte> room() const { return part_.subspan(filled_); }
  uint64_t least_left() const;
  // After `size` bytes have been put at the start of room().
  absl::Status Add(size_t size);

  // Holds the large chunks that Add has left for other threads.
  ChunkQueue& queue() { return queue_; }
  // Decodes them, and tells their errors.
  absl::Status Drain();

  // The error for a stream that ends here.
  absl::Status CutShort() const;

  // Once done() and drained: the one of kDecode, the other of kCollect.
  absl::StatusOr<Received> Result();
  Buffer collected() const { return kept_.first(kept_size_); }

 private:
  uint64_t limit() const { return options_.max_decoded_bytes.value_or(0); }
  absl::Status PassHeader();
  absl::Status PassPart();
  absl::Status PassChecksum(ArrivingArray& array, uint64_t chunk);
  absl::Status PassFrame();
  // The bytes of the tensor that a chunk of the latest array fills.
  uint64_t ShareOf(uint64_t chunk) const;
  absl::Status CheckIndex(const Buffer& body);
  absl::Status CheckFileEnd() const;
  absl::Status StartArray();
  absl::Status FinishArray();
  absl::Status PreparePart();
  // Counts memory that is not a tensor's against what the limit allows for it.
  absl::Status Charge(uint64_t bytes);
  absl::StatusOr<std::byte*> Reserve(size_t size);
  absl::Status Keep(ByteSpan bytes);
  // A wrong base spoils this message only, so the rest of it is skipped.
  absl::Status Tolerate(absl::Status status);

  const ReadOptions& options_;
  Mode mode_;
  absl::Status refusal_;

  std::array<std::byte, kFileHeaderBytes> head_;
  Header header_;
  Index index_;
  std::optional<Walker> walker_;
  std::span<std::byte> part_;
  size_t filled_ = 0;
  // `part_` is in one of these, in a tensor or in the queue.
  Buffer frame_;
  Scratch padding_;
  // The framed chunk that waits for its checksum.
  ByteSpan chunk_;

  // The message, or the payload of an array that is not piecewise.
  bool keeping_;
  Buffer kept_;
  size_t kept_size_ = 0;
  uint64_t kept_start_ = 0;

  uint64_t decoded_bytes_ = 0;
  uint64_t other_bytes_ = 0;
  ProgressMeter meter_;
  GrowingBatch batch_;
  std::deque<ArrivingArray> arrays_;
  std::optional<Tree> skeleton_;
  Metadata metadata_;
  uint64_t index_end_ = 0;
  ChunkQueue queue_;
};

}  // namespace ndwire

#endif  // NDWIRE_SRC_IO_INCOMING_H_
