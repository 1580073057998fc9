#ifndef NDWIRE_SRC_BINDINGS_PYTHON_WHOLE_TREE_H_
#define NDWIRE_SRC_BINDINGS_PYTHON_WHOLE_TREE_H_

#include "ndwire/options.h"
#include "ndwire/reader.h"
#include "src/bindings/python/arrays.h"

namespace ndwire::python {

// Reads all that `reader` holds, as Python objects.
nb::object WholeTree(const Reader& reader, Framework framework,
                     const ReadOptions& options);

}  // namespace ndwire::python

#endif  // NDWIRE_SRC_BINDINGS_PYTHON_WHOLE_TREE_H_
