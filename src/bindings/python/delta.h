#ifndef NDWIRE_SRC_BINDINGS_PYTHON_DELTA_H_
#define NDWIRE_SRC_BINDINGS_PYTHON_DELTA_H_

#include "ndwire/base.h"
#include "src/bindings/python/errors.h"

namespace ndwire::python {

// The argument `base`: None, a tree, or anything that load or loads takes. The
// result keeps it alive.
Base ToBase(nb::handle base);

void DefineDelta(nb::module_& module);

}  // namespace ndwire::python

#endif  // NDWIRE_SRC_BINDINGS_PYTHON_DELTA_H_
