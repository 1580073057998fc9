#ifndef NDWIRE_SRC_CORE_ALLOCATOR_H_
#define NDWIRE_SRC_CORE_ALLOCATOR_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "ndwire/buffer.h"

namespace ndwire {

// One buffer for each of `sizes`. Faulting in small pages costs several times
// as much as decoding into them, so a large batch shares huge pages. Each
// buffer still gives its memory back when it is released.
absl::StatusOr<std::vector<Buffer>> AllocateBatch(
    std::span<const size_t> sizes);

// The same for sizes that are learnt one at a time.
class GrowingBatch {
 public:
  absl::StatusOr<Buffer> Add(size_t size);

 private:
  std::shared_ptr<std::byte> arena_;
  std::span<std::byte> rest_;
  uint64_t total_ = 0;
};

// Working memory that grows, and is reused so that it stays in the cache.
class Scratch {
 public:
  // `size` bytes, aligned to 64 and valid until the next call.
  absl::StatusOr<std::span<std::byte>> Get(size_t size);

 private:
  Buffer buffer_;
};

}  // namespace ndwire

#endif  // NDWIRE_SRC_CORE_ALLOCATOR_H_
