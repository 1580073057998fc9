// A plain decoder of grid chunks. It follows docs/grid.md and shares nothing
// with src/.

#ifndef NDWIRE_TESTS_CODEC_REFERENCE_GRID_H_
#define NDWIRE_TESTS_CODEC_REFERENCE_GRID_H_

#include <cstddef>
#include <span>
#include <vector>

namespace ndwire {

// The values of a valid chunk of float or double.
template <typename Real>
std::vector<Real> ReferenceDecodeGrid(std::span<const std::byte> chunk,
                                      size_t count);

}  // namespace ndwire

#endif  // NDWIRE_TESTS_CODEC_REFERENCE_GRID_H_
