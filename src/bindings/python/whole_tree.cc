#include "src/bindings/python/whole_tree.h"

#include <cstdint>

#include "ndwire/npy.h"
#include "src/bindings/python/call.h"
#include "src/bindings/python/trees.h"

namespace ndwire::python {
namespace {

nb::object ReadAll(const Reader& reader, Framework framework,
                   const ReadOptions& options) {
  const Tree tree = Unwrap(WithoutGil([&] { return reader.ReadAll(options); }));
  return FromTree(tree, framework, options);
}

// The text and records of npy files are read as the bytes that NumPy needs.
nb::object ReadForNumpy(const Reader& reader, const ReadOptions& options) {
  const NpyView view = Unwrap(ViewNpyItems(reader));
  nb::object tree = ReadAll(view.reader, Framework::kNumpy, options);
  if (view.items.empty()) return tree;
  const nb::object view_items =
      nb::module_::import_("ndwire._npy").attr("view_items");
  for (const NpyItems& items : view.items) {
    nb::list shape;
    for (const int64_t extent : items.shape) shape.append(extent);
    const auto typed = [&](const nb::object& bytes) {
      return view_items(bytes, ToStr(items.descr), shape,
                        items.order == Order::kC ? "C" : "F");
    };
    if (!PyDict_Check(tree.ptr())) return typed(tree);
    const nb::object name = ToStr(items.name);
    tree[name] = typed(tree[name]);
  }
  return tree;
}

}  // namespace

nb::object WholeTree(const Reader& reader, Framework framework,
                     const ReadOptions& options) {
  return framework == Framework::kNumpy && !options.dtype
             ? ReadForNumpy(reader, options)
             : ReadAll(reader, framework, options);
}

}  // namespace ndwire::python
