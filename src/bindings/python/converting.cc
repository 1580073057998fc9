// convert, export and typed_metadata.

#include <string>

#include "ndwire/gguf.h"
#include "ndwire/ndwire.h"
#include "src/bindings/python/arrays.h"
#include "src/bindings/python/call.h"
#include "src/bindings/python/delta.h"
#include "src/bindings/python/module.h"
#include "src/bindings/python/options.h"
#include "src/bindings/python/trees.h"

namespace ndwire::python {
namespace {

// `keywords` are those of ndwire.export, and must outlive the result.
ConvertOptions ToConvertOptions(const nb::dict& keywords) {
  const auto get = [&](const char* name) {
    return nb::handle(PyDict_GetItemString(keywords.ptr(), name));
  };
  ConvertOptions options;
  options.write =
      ToWriteOptions(get("codec"), get("metadata"), get("byte_order"),
                     get("threads"), get("progress"));
  options.write.base = ToBase(get("base"));
  options.write.sync = nb::cast<bool>(get("sync"));
  options.arrays_only = nb::cast<bool>(get("arrays_only"));
  if (!get("dtype").is_none()) options.dtype = ToDType(get("dtype"));
  if (!get("format").is_none()) options.format = Utf8(get("format"));
  if (!get("shard_bytes").is_none()) {
    const int64_t bytes = ToInteger(get("shard_bytes"));
    if (bytes < 1) Raise(PyExc_ValueError, "shard_bytes must be at least 1");
    options.shard_bytes = bytes;
  }
  options.on_loss = [warn = get("warn")](const std::string& loss) {
    const nb::gil_scoped_acquire gil;
    const nb::object done =
        nb::steal(PyObject_CallFunction(warn.ptr(), "s", loss.c_str()));
    // The pending exception is what Check raises.
    return done.is_valid() ? absl::OkStatus() : absl::CancelledError();
  };
  return options;
}

void ConvertFile(const nb::bytes& src, const nb::bytes& dest,
                 const nb::dict& keywords) {
  const ConvertOptions options = ToConvertOptions(keywords);
  const std::filesystem::path in = ToPath(src);
  const std::filesystem::path out = ToPath(dest);
  Check(WithoutGil([&] { return Convert(in, out, options); }));
}

void ExportTree(const nb::bytes& dest, nb::handle object,
                const nb::dict& keywords) {
  const ConvertOptions options = ToConvertOptions(keywords);
  const std::filesystem::path out = ToPath(dest);
  const Tree tree = ToTree(object);
  Check(WithoutGil([&] { return Export(out, tree, options); }));
}

nb::object TypedMetadataOf(const Reader& reader) {
  return FromTree(Unwrap(WithoutGil([&] { return TypedMetadata(reader); })),
                  Framework::kNumpy, {});
}

}  // namespace

void DefineConverting(nb::module_& module) {
  module.def("typed_metadata", &TypedMetadataOf);
  module.def("convert", &ConvertFile);
  module.def("export", &ExportTree, nb::arg("dest"), nb::arg("tree").none(),
             nb::arg("keywords"));
}

}  // namespace ndwire::python
