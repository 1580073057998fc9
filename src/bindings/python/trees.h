// Nested Python containers as trees, and back. Errors name the path of the
// leaf.

#ifndef NDWIRE_SRC_BINDINGS_PYTHON_TREES_H_
#define NDWIRE_SRC_BINDINGS_PYTHON_TREES_H_

#include <span>

#include "ndwire/options.h"
#include "ndwire/tree.h"
#include "src/bindings/python/arrays.h"

namespace ndwire::python {

// The tensors view the arrays of `object`, and keep them alive.
Tree ToTree(nb::handle object);

// `tree` was read with `options`. Tied arrays become one object.
nb::object FromTree(const Tree& tree, Framework framework,
                    const ReadOptions& options);

// The module that turns other classes into plain values with a hint, and back.
nb::handle Hints();

// Raises `error` again, naming the leaf that the keys of `reversed_path` lead
// to from the last to the first.
[[noreturn]] void RaiseAtPath(std::span<const Key> reversed_path,
                              nb::python_error& error);

}  // namespace ndwire::python

#endif  // NDWIRE_SRC_BINDINGS_PYTHON_TREES_H_
