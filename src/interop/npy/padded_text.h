#ifndef NDWIRE_SRC_INTEROP_NPY_PADDED_TEXT_H_
#define NDWIRE_SRC_INTEROP_NPY_PADDED_TEXT_H_

#include "absl/status/statusor.h"
#include "src/interop/list_archive.h"
#include "src/interop/raw_array.h"

namespace ndwire::npy {

// Opens an array of NumPy's U, S or V, whose `layout` has a text type, its
// params, and strides. The first opening reads it through to measure the text.
absl::StatusOr<ListArchive::Opener> PaddedText(const RawLayout& layout);

}  // namespace ndwire::npy

#endif  // NDWIRE_SRC_INTEROP_NPY_PADDED_TEXT_H_
