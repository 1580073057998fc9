// The keyword arguments that many calls share, as the library takes them.

#ifndef NDWIRE_SRC_BINDINGS_PYTHON_OPTIONS_H_
#define NDWIRE_SRC_BINDINGS_PYTHON_OPTIONS_H_

#include <string>
#include <vector>

#include "ndwire/options.h"
#include "ndwire/tree.h"
#include "src/bindings/python/errors.h"

namespace ndwire::python {

// With either, Ctrl-C stops the call. `progress` must outlive the result.
WriteOptions ToWriteOptions(nb::handle codec, nb::handle metadata,
                            nb::handle byte_order, nb::handle threads,
                            nb::handle progress = {});
ReadOptions ToReadOptions(nb::handle dtype, nb::handle max_bytes,
                          nb::handle threads, nb::handle progress = {});

// None, a dict from globs to shapes, or one shape for all arrays of its rank.
std::vector<TileRule> ToTileRules(nb::handle tiles);

// None gives none.
Metadata ToMetadata(nb::handle mapping);
nb::dict FromMetadata(const Metadata& metadata);

// An array to fill.
Tensor ToTarget(nb::handle array);
// Those of a dict from names to arrays. A bare array's name is empty.
// Errors name the dict as `argument`.
std::vector<NamedTensor> ToTargets(nb::handle out,
                                   const std::string& argument = "out");

}  // namespace ndwire::python

#endif  // NDWIRE_SRC_BINDINGS_PYTHON_OPTIONS_H_
