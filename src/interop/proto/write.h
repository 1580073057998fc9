#ifndef NDWIRE_SRC_INTEROP_PROTO_WRITE_H_
#define NDWIRE_SRC_INTEROP_PROTO_WRITE_H_

#include <filesystem>
#include <string>

#include "absl/status/status.h"
#include "src/interop/contents.h"

namespace ndwire::proto {

// A serialized tensor without its elements.
struct Envelope {
  // The fields before the elements, and after them.
  std::string head;
  std::string tail;
  // The field of each string, or of the bytes of all other elements.
  int number = 0;
  // Whether strings must be UTF-8, and whether narrow types are packed.
  bool utf8 = false;
  bool packed = false;
};

// Streams `array` into the file `out`. ResourceExhausted if that would be more
// than protobuf can read.
absl::Status WriteTensor(const Archive& archive, const Contents::Array& array,
                         Envelope envelope, const std::filesystem::path& out,
                         const WriteOptions& options);

}  // namespace ndwire::proto

#endif  // NDWIRE_SRC_INTEROP_PROTO_WRITE_H_
