// Putting text and records into the bytes that NumPy keeps them as.

#ifndef NDWIRE_SRC_INTEROP_NPY_ITEMS_H_
#define NDWIRE_SRC_INTEROP_NPY_ITEMS_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "src/interop/list_archive.h"
#include "src/interop/npy/header.h"

namespace ndwire::npy {

// The width that the longest element of a text array needs: in characters for
// strings, and otherwise in bytes. Errors name the array.
absl::StatusOr<uint32_t> MeasureText(const StoredArray& array);

// Opens an array of uint8 whose elements, in C order, are all that follows
// `header` in its file. `leaves` are the arrays of `archive` that hold the
// fields, depth first. `archive` must outlive the result.
ListArchive::Opener PackedItems(const Archive& archive, Header header,
                                std::vector<size_t> leaves);

}  // namespace ndwire::npy

#endif  // NDWIRE_SRC_INTEROP_NPY_ITEMS_H_
