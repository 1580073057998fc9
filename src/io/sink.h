#ifndef NDWIRE_SRC_IO_SINK_H_
#define NDWIRE_SRC_IO_SINK_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include "absl/status/status.h"
#include "ndwire/writer.h"

namespace ndwire {

// Where written bytes go.
class Sink {
 public:
  virtual ~Sink() = default;

  // If so, writes may come in any order and from many threads at once. If not,
  // they come one at a time, each at the end of the one before.
  virtual bool seekable() const = 0;
  virtual absl::Status Write(uint64_t offset,
                             std::span<const std::byte> bytes) = 0;
  // After the last write.
  virtual absl::Status Commit() { return absl::OkStatus(); }
};

// Hands the bytes to a callback, in order.
class StreamSink final : public Sink {
 public:
  explicit StreamSink(Writer::Output output) : output_(std::move(output)) {}

  bool seekable() const override { return false; }
  absl::Status Write(uint64_t /*offset*/,
                     std::span<const std::byte> bytes) override {
    return output_ ? output_(bytes)
                   : absl::InvalidArgumentError("the output is empty");
  }

 private:
  Writer::Output output_;
};

}  // namespace ndwire

#endif  // NDWIRE_SRC_IO_SINK_H_
