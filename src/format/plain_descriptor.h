// The descriptor of the commonest small array, without the work of a
// Descriptor.

#ifndef NDWIRE_SRC_FORMAT_PLAIN_DESCRIPTOR_H_
#define NDWIRE_SRC_FORMAT_PLAIN_DESCRIPTOR_H_

#include <cstdint>
#include <string_view>

#include "ndwire/dtype.h"
#include "ndwire/layout.h"
#include "src/format/frame.h"

namespace ndwire {

// One raw, little-endian chunk in C order, of a type without parameters.
struct PlainArray {
  std::string_view name;
  DType dtype = DType::kFloat32;
  Dims shape;
  uint64_t alignment = 8;

  bool operator==(const PlainArray&) const = default;
};

// The bytes that EncodeDescriptor gives, valid until this thread calls again.
ByteSpan EncodePlain(const PlainArray& array);

// Null unless `body` is sound and has only those four fields. The extents are
// not checked. Valid until this thread calls again.
const PlainArray* ParsePlain(ByteSpan body);

}  // namespace ndwire

#endif  // NDWIRE_SRC_FORMAT_PLAIN_DESCRIPTOR_H_
