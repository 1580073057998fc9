// load, loads and metadata.

#include <string>
#include <vector>

#include "ndwire/ndwire.h"
#include "src/bindings/python/call.h"
#include "src/bindings/python/module.h"
#include "src/bindings/python/trees.h"

namespace ndwire::python {
namespace {

ReadOptions ToReadOptions(nb::handle dtype, nb::handle max_bytes,
                          nb::handle threads) {
  ReadOptions options;
  if (!dtype.is_none()) options.dtype = ToDType(dtype);
  if (!max_bytes.is_none()) {
    const int64_t limit = ToInteger(max_bytes);
    if (limit < 0) {
      Raise(PyExc_ValueError, "max_bytes is " + ToString(max_bytes) +
                                  ", but must be None or at least 0");
    }
    options.max_decoded_bytes = limit;
  }
  options.threads = ToThreads(threads);
  options.progress = StopOnSignal();
  return options;
}

nb::object LoadFromPath(const nb::bytes& src, nb::handle framework_name,
                        nb::handle dtype, nb::handle max_bytes,
                        nb::handle threads) {
  const Framework framework = ParseFramework(framework_name);
  const ReadOptions options = ToReadOptions(dtype, max_bytes, threads);
  const std::filesystem::path path = ToPath(src);
  const Tree tree = Unwrap(WithoutGil([&] { return Load(path, options); }));
  return FromTree(tree, framework, options);
}

Reader OpenMessage(const BufferView& buffer) {
  return Unwrap(WithoutGil([&] { return Reader::FromMemory(buffer.span()); }));
}

Tensor ToTarget(nb::handle array, const BufferView& message) {
  Tensor target = ToTensor(array, Access::kWrite);
  if (message.Overlaps(target)) {
    Raise(PyExc_ValueError,
          "the array to fill overlaps the message, but must lie apart from it");
  }
  for (size_t i = 0; target.size() > 0 && i < target.rank(); ++i) {
    if (target.shape()[i] > 1 && target.strides()[i] == 0) {
      Raise(PyExc_ValueError,
            "the array to fill is broadcast, but each element needs a place of "
            "its own");
    }
  }
  return target;
}

// The arrays that the argument `out` asks for. A bare array's name is empty.
std::vector<NamedTensor> ToTargets(nb::handle out, const BufferView& message) {
  if (!PyDict_Check(out.ptr())) return {{"", ToTarget(out, message)}};
  std::vector<NamedTensor> targets;
  for (const nb::handle item : nb::borrow<nb::dict>(out).items()) {
    const nb::object key = item[0];
    const std::string name(PyLong_CheckExact(key.ptr()) ? ToString(key)
                                                        : Utf8(key));
    try {
      targets.push_back({name, ToTarget(item[1], message)});
    } catch (nb::python_error& error) {
      RaiseAt("out[\"" + Printable(name) + "\"]", error);
    }
  }
  return targets;
}

nb::object Loads(nb::handle message, nb::handle framework_name,
                 nb::handle dtype, nb::handle max_bytes, nb::handle threads,
                 nb::handle out) {
  const Framework framework = ParseFramework(framework_name);
  const ReadOptions options = ToReadOptions(dtype, max_bytes, threads);
  const BufferView buffer(message, PyBUF_SIMPLE);
  if (out.is_none()) {
    const Tree tree =
        Unwrap(WithoutGil([&] { return Decode(buffer.span(), options); }));
    return FromTree(tree, framework, options);
  }
  if (options.dtype) {
    Raise(PyExc_ValueError, "out has its own dtypes, so dtype must be None");
  }
  const std::vector<NamedTensor> targets = ToTargets(out, buffer);
  const Reader reader = OpenMessage(buffer);
  if (!PyDict_Check(out.ptr()) && absl::IsNotFound(reader.Info("").status())) {
    Raise(PyExc_ValueError,
          "the message is not one bare array, so out must be a dict from names "
          "to arrays");
  }
  Check(WithoutGil([&] { return reader.ReadInto(targets, options); }));
  return nb::borrow(out);
}

nb::dict MetadataOf(const Reader& reader) {
  nb::dict result;
  for (const auto& [key, value] : reader.metadata()) {
    result[ToStr(key)] = ToStr(value);
  }
  return result;
}

nb::dict FileMetadata(const nb::bytes& src) {
  const std::filesystem::path path = ToPath(src);
  return MetadataOf(Unwrap(WithoutGil([&] { return Reader::Open(path); })));
}

nb::dict MessageMetadata(nb::handle message) {
  return MetadataOf(OpenMessage(BufferView(message, PyBUF_SIMPLE)));
}

}  // namespace

void DefineReading(nb::module_& module) {
  using nb::arg;
  module.def("load", &LoadFromPath, arg("src"), arg("framework").none(),
             arg("dtype").none(), arg("max_bytes").none(),
             arg("threads").none());
  module.def("file_metadata", &FileMetadata);
  module.def("message_metadata", &MessageMetadata);

  module.def("loads", &Loads, arg("buffer"), nb::kw_only(),
             arg("framework") = "numpy", arg("dtype") = nb::none(),
             arg("max_bytes") = nb::none(), arg("threads") = nb::none(),
             arg("out") = nb::none(),
             R"(Decodes a message, or the bytes of an .ndw file, into a tree.

The arrays own their memory, so `buffer` may be reused afterwards.

With `out`, fills it and returns it instead. It is an array, for a message that
is one array, or a dict from names to arrays; arrays that it does not name are
not read. Shapes must match, and dtypes must match or both be floats. After an
error its values are unspecified. The other arguments are those of `load`.)");
}

}  // namespace ndwire::python
