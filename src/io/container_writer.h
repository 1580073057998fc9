// Lays frames and chunks out as a file or a message.

#ifndef NDWIRE_SRC_IO_CONTAINER_WRITER_H_
#define NDWIRE_SRC_IO_CONTAINER_WRITER_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "src/format/descriptor.h"
#include "src/format/frame.h"
#include "src/format/index.h"
#include "src/io/appender.h"

namespace ndwire {

// The bodies of the side frames; empty for one that is left out.
struct SideBodies {
  std::vector<std::byte> metadata;
  std::vector<std::byte> tree;
  std::vector<std::byte> origin;
};

struct StoredChunk {
  // With their framing, unless the chunk is raw.
  ByteSpan bytes;
  uint64_t checksum = 0;
};

// The calls come in the order below. After an error it is of no more use.
class ContainerWriter {
 public:
  ContainerWriter(Appender& out, bool file) : out_(out), header_{file} {}

  // At most how many bytes a message takes beside its arrays, and an array
  // beside its chunks.
  static uint64_t MessageOverhead(const SideBodies& bodies);
  static uint64_t ArrayOverhead(const Descriptor& descriptor, size_t body_size);

  Appender& out() { return out_; }

  absl::Status Start();
  // `body` is the encoded descriptor. Each of its chunks must follow, in order.
  absl::Status StartArray(const Descriptor& descriptor, ByteSpan body);
  absl::Status AddChunk(const Descriptor& descriptor, uint64_t chunk,
                        const StoredChunk& stored, Appender::Postponed* later);
  // All that was postponed must have been written.
  absl::Status Finish(const SideBodies& bodies);

  // An append has neither Start nor Finish, but makes an index of its own.
  const Index& index() const { return index_; }
  absl::StatusOr<FrameRef> AddFrame(FrameKind kind, ByteSpan body);
  // Adds the Index and End frames, and flushes.
  absl::Status AddIndex(const Index& index);

 private:
  absl::Status AddRawChecksums();
  absl::Status FinishFile();

  Appender& out_;
  Header header_;
  Index index_;
  Digest digest_;
};

}  // namespace ndwire

#endif  // NDWIRE_SRC_IO_CONTAINER_WRITER_H_
