#ifndef NDWIRE_SRC_IO_SINK_H_
#define NDWIRE_SRC_IO_SINK_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/status/status.h"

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
};

}  // namespace ndwire

#endif  // NDWIRE_SRC_IO_SINK_H_
