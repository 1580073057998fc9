// The elements of a tensor in a repeated field, where both ONNX and TensorFlow
// may keep them.

#ifndef NDWIRE_SRC_INTEROP_PROTO_LISTS_H_
#define NDWIRE_SRC_INTEROP_PROTO_LISTS_H_

#include <cstddef>
#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "src/interop/proto/fields.h"
#include "src/interop/raw_array.h"
#include "src/interop/scattered_text.h"

namespace ndwire::proto {

struct ListSpec {
  // How the field encodes one value. kDelimited: it is a string of bytes.
  Wire wire = Wire::kVarint;
  // Of the elements. A complex one takes two values, a narrower integer the
  // low bits of one.
  DType dtype = DType::kInt64;
  uint64_t count = 0;
  // TensorFlow's rule: the last element fills up a short list, zeros an empty
  // one, and a surplus is ignored. Otherwise the count must be exact.
  bool lenient = false;
};

// Points `layout`, which has the source of `list`, at the elements as dense
// little-endian bytes. Most lists must be decoded for that, as they are read.
absl::Status LocateNumbers(const Located& list, const ListSpec& spec,
                           RawLayout& layout);

// The same for a list of strings, in C order.
absl::StatusOr<TextLayout> LocateStrings(const Located& list,
                                         const ListSpec& spec,
                                         const RawLayout& layout);

}  // namespace ndwire::proto

#endif  // NDWIRE_SRC_INTEROP_PROTO_LISTS_H_
