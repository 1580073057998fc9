// Streaming the elements of an archive's arrays into a foreign file.

#ifndef NDWIRE_SRC_INTEROP_PAYLOADS_H_
#define NDWIRE_SRC_INTEROP_PAYLOADS_H_

#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "ndwire/dtype.h"
#include "ndwire/layout.h"
#include "src/io/archive.h"
#include "src/io/pipeline.h"
#include "src/io/sink.h"

namespace ndwire {

// A stretch of a file: some bytes, and then the dense elements of an array.
struct Payload {
  // In the archive. The array is readable and of fixed width.
  size_t index = 0;
  // The array's own, or a numeric type that it is cast to.
  DType dtype = DType::kUint8;
  // Where `prefix` starts.
  uint64_t offset = 0;
  // A header, or padding.
  std::string prefix;
  Order order = Order::kC;
  std::endian byte_order = std::endian::little;
};

// Writes in parallel and in bounded memory, and decodes each chunk once. For a
// sink that cannot seek, each payload must start where the one before ends.
// `meter` counts the bytes of the elements. Errors name the file at fault.
//
// A writer ends with FinishFile.
absl::Status WritePayloads(const Archive& archive,
                           std::span<const Payload> payloads, Sink& sink,
                           int threads, ProgressMeter& meter);

// The elements of one payload after another, for a library that pulls them.
class PayloadReader {
 public:
  explicit PayloadReader(const Archive& archive);
  ~PayloadReader();

  // `payload` must last until the next call. Its offset and prefix are unused.
  absl::Status Start(const Payload& payload);
  // The next elements, while there are any. Valid until the next call.
  absl::StatusOr<std::span<const std::byte>> Next();

 private:
  struct Position;

  const Archive& archive_;
  std::unique_ptr<Position> position_;
  Scratch scratch_;
};

// Checks the rest of `archive`, reports the end, and commits `sink`.
absl::Status FinishFile(const Archive& archive, Sink& sink,
                        ProgressMeter& meter);

}  // namespace ndwire

#endif  // NDWIRE_SRC_INTEROP_PAYLOADS_H_
