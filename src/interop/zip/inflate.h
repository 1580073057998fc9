// Random access to deflated bytes, in bounded memory.

#ifndef NDWIRE_SRC_INTEROP_ZIP_INFLATE_H_
#define NDWIRE_SRC_INTEROP_ZIP_INFLATE_H_

#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>

#include "absl/status/statusor.h"
#include "ndwire/buffer.h"
#include "src/interop/window.h"
#include "src/io/source.h"

namespace ndwire::zip {

// Keeps alive the blocks that the entries of one file inflated last.
class RecentBlocks {
 public:
  void Keep(Buffer block);

 private:
  std::mutex mutex_;
  std::deque<Buffer> blocks_;
  uint64_t bytes_ = 0;
};

// The `size` bytes that the deflate stream at `stream` of `file` stands for.
absl::StatusOr<std::shared_ptr<const Source>> Inflate(
    std::shared_ptr<const Source> file, ByteRange stream, uint64_t size,
    std::shared_ptr<RecentBlocks> recent);

}  // namespace ndwire::zip

#endif  // NDWIRE_SRC_INTEROP_ZIP_INFLATE_H_
