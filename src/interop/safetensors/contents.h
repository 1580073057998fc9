// What an archive holds, in safetensors' terms.

#ifndef NDWIRE_SRC_INTEROP_SAFETENSORS_CONTENTS_H_
#define NDWIRE_SRC_INTEROP_SAFETENSORS_CONTENTS_H_

#include "absl/status/statusor.h"
#include "ndwire/ndwire.h"
#include "src/interop/safetensors/header.h"
#include "src/io/archive.h"

namespace ndwire::safetensors {

// The arrays of `archive` in its order, without offsets, and its metadata, both
// as `options` change them. InvalidArgument names whatever safetensors cannot
// hold.
absl::StatusOr<Header> ListContents(const Archive& archive,
                                    const ConvertOptions& options);

}  // namespace ndwire::safetensors

#endif  // NDWIRE_SRC_INTEROP_SAFETENSORS_CONTENTS_H_
