#ifndef NDWIRE_GGUF_H_
#define NDWIRE_GGUF_H_

#include "absl/status/statusor.h"
#include "ndwire/reader.h"
#include "ndwire/tree.h"

namespace ndwire {

// The metadata of a GGUF file, or of an .ndw file made from one, with its types
// and in its order. Reader::metadata() has the same as text.
//
// A number or bool is a Scalar, and a string is a std::string, or Bytes unless
// it is UTF-8. An array is a Tensor of rank 1, and an array of arrays a List.
absl::StatusOr<Dict> TypedMetadata(const Reader& reader);

}  // namespace ndwire

#endif  // NDWIRE_GGUF_H_
