// load, loads and metadata.

#include <algorithm>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ndwire/message.h"
#include "ndwire/ndwire.h"
#include "src/bindings/python/call.h"
#include "src/bindings/python/delta.h"
#include "src/bindings/python/devices.h"
#include "src/bindings/python/module.h"
#include "src/bindings/python/options.h"
#include "src/bindings/python/trees.h"
#include "src/bindings/python/whole_tree.h"

namespace ndwire::python {
namespace {

// Fills the argument `out`, whose arrays are `targets`, and returns it.
nb::object Fill(const Reader& reader, nb::handle out,
                std::span<const NamedTensor> targets,
                const ReadOptions& options) {
  if (options.dtype) {
    Raise(PyExc_ValueError, "out has its own dtypes, so dtype must be None");
  }
  if (options.device.gpu()) {
    Raise(PyExc_ValueError, "out has its own devices, so device must be None");
  }
  if (!PyDict_Check(out.ptr()) && absl::IsNotFound(reader.Info("").status())) {
    Raise(PyExc_ValueError,
          "the input is not one bare array, so out must be a dict from names "
          "to arrays");
  }
  Check(WithoutGil([&] { return reader.ReadInto(targets, options); }));
  return nb::borrow(out);
}

Reader OpenFile(const nb::bytes& src) {
  const std::filesystem::path path = ToPath(src);
  return Unwrap(WithoutGil([&] { return Reader::Open(path); }));
}

Reader OpenMessage(const BufferView& buffer) {
  return Unwrap(WithoutGil([&] { return Reader::FromMemory(buffer.span()); }));
}

// `src` is a path as bytes, or the content of a file as a memoryview.
nb::object LoadFile(nb::handle src, nb::handle framework_name,
                    nb::handle device, nb::handle dtype, nb::handle base,
                    nb::handle max_bytes, nb::handle threads,
                    nb::handle progress, nb::handle out) {
  const Framework framework = ParseFramework(framework_name);
  ReadOptions options = ToReadOptions(dtype, max_bytes, threads, progress);
  options.base = ToBase(base);
  SetDevice(device, framework, options);
  const BufferView content(src, PyBUF_SIMPLE);
  const Reader reader = PyBytes_Check(src.ptr())
                            ? OpenFile(nb::borrow<nb::bytes>(src))
                            : OpenMessage(content);
  if (!out.is_none()) return Fill(reader, out, ToTargets(out), options);
  return WholeTree(reader, framework, options);
}

nb::object LoadViews(nb::handle message, Framework framework,
                     const ReadOptions& options) {
  if (framework != Framework::kNumpy) {
    Raise(PyExc_ValueError,
          "only NumPy has read-only arrays, so copy=False needs "
          "framework=\"numpy\"");
  }
  const std::shared_ptr<const BufferView> buffer(
      new BufferView(message, PyBUF_SIMPLE), [](const BufferView* view) {
        const nb::gil_scoped_acquire gil;
        delete view;
      });
  const Tree tree = Unwrap(
      WithoutGil([&] { return DecodeViews(buffer->span(), buffer, options); }));
  return FromTree(tree, framework, options);
}

// Keeps the GIL only for a job that is brief. A short message may stand for
// much, so a limit finds that out before any of it is decoded.
absl::StatusOr<Tree> DecodeBuffer(std::span<const std::byte> message,
                                  ReadOptions& options) {
  if (message.size() <= kBriefBytes && !options.base) {
    const std::optional<uint64_t> limit = options.max_decoded_bytes;
    options.max_decoded_bytes =
        std::min<uint64_t>(limit.value_or(kBriefBytes), kBriefBytes);
    absl::StatusOr<Tree> tree = Decode(message, options);
    options.max_decoded_bytes = limit;
    if (!absl::IsResourceExhausted(tree.status())) return tree;
  }
  return WithoutGil([&] { return Decode(message, options); });
}

nb::object Loads(nb::handle message, nb::handle framework_name,
                 nb::handle device, nb::handle dtype, nb::handle base,
                 nb::handle max_bytes, nb::handle threads, nb::handle progress,
                 nb::handle out, bool copy) {
  const Framework framework = ParseFramework(framework_name);
  ReadOptions options = ToReadOptions(dtype, max_bytes, threads, progress);
  options.base = ToBase(base);
  SetDevice(device, framework, options);
  if (!copy && out.is_none()) return LoadViews(message, framework, options);
  const BufferView buffer(message, PyBUF_SIMPLE);
  if (out.is_none()) {
    const absl::StatusOr<Tree> tree = DecodeBuffer(buffer.span(), options);
    Check(tree.status());
    return FromTree(*tree, framework, options);
  }
  const std::vector<NamedTensor> targets = ToTargets(out);
  for (const auto& [name, target] : targets) {
    if (!buffer.Overlaps(target)) continue;
    Raise(PyExc_ValueError,
          "out[\"" + Printable(name) +
              "\"] overlaps the message, but must lie apart from it");
  }
  return Fill(OpenMessage(buffer), out, targets, options);
}

nb::dict MetadataOf(const Reader& reader) {
  return FromMetadata(reader.metadata());
}

nb::dict FileMetadata(const nb::bytes& src) {
  return MetadataOf(OpenFile(src));
}

nb::dict MessageMetadata(nb::handle message) {
  return MetadataOf(OpenMessage(BufferView(message, PyBUF_SIMPLE)));
}

}  // namespace

void DefineReading(nb::module_& module) {
  using nb::arg;
  module.def("load", &LoadFile, arg("src"), arg("framework").none(),
             arg("device").none(), arg("dtype").none(), arg("base").none(),
             arg("max_bytes").none(), arg("threads").none(),
             arg("progress").none(), arg("out").none());
  module.def("file_metadata", &FileMetadata);
  module.def("message_metadata", &MessageMetadata);

  module.def("loads", &Loads, arg("buffer"), nb::kw_only(),
             arg("framework") = "numpy", arg("device") = nb::none(),
             arg("dtype") = nb::none(), arg("base") = nb::none(),
             arg("max_bytes") = nb::none(), arg("threads") = nb::none(),
             arg("progress") = nb::none(), arg("out") = nb::none(),
             arg("copy") = true,
             R"(Decodes a message, or the bytes of an .ndw file, into a tree.

The arrays own their memory, so `buffer` may be reused afterwards. With
`copy=False`, raw arrays are instead read-only views of it, if they are aligned.
The other arguments are those of `load`.)");
}

}  // namespace ndwire::python
