// save, dumps and encoded_size_bound.

#include <sys/mman.h>

#include <memory>
#include <string>
#include <utility>

#include "ndwire/ndwire.h"
#include "src/bindings/python/call.h"
#include "src/bindings/python/callbacks.h"
#include "src/bindings/python/delta.h"
#include "src/bindings/python/module.h"
#include "src/bindings/python/options.h"
#include "src/bindings/python/trees.h"

namespace ndwire::python {
namespace {

void SaveToPath(const nb::bytes& dest, nb::handle object, nb::handle codec,
                nb::handle metadata, nb::handle base, nb::handle byte_order,
                nb::handle threads, nb::handle progress, bool sync,
                nb::handle tiles) {
  WriteOptions options =
      ToWriteOptions(codec, metadata, byte_order, threads, progress);
  options.sync = sync;
  options.tiles = ToTileRules(tiles);
  options.base = ToBase(base);
  const std::filesystem::path path = ToPath(dest);
  const Tree tree = ToTree(object);
  Check(WithoutGil([&] { return Save(path, tree, options); }));
}

// Passes the file to `write` as bytes objects, which it may keep.
void SaveToStream(nb::handle write, nb::handle object, nb::handle codec,
                  nb::handle metadata, nb::handle base, nb::handle byte_order,
                  nb::handle threads, nb::handle progress, nb::handle tiles) {
  WriteOptions options =
      ToWriteOptions(codec, metadata, byte_order, threads, progress);
  options.tiles = ToTileRules(tiles);
  options.base = ToBase(base);
  const Tree tree = ToTree(object);
  const Writer::Output output = [write](std::span<const std::byte> bytes) {
    return WriteTo(write, bytes);
  };
  Check(WithoutGil([&] { return Save(output, tree, options); }));
}

// Faulting in small pages takes longer than encoding into them.
void AskForHugePages([[maybe_unused]] std::span<std::byte> memory) {
#ifdef MADV_HUGEPAGE
  constexpr size_t kHugePage = size_t{2} << 20;
  void* start = memory.data();
  size_t size = memory.size();
  if (std::align(kHugePage, kHugePage, start, size) != nullptr) {
    madvise(start, size / kHugePage * kHugePage, MADV_HUGEPAGE);
  }
#endif
}

// Encodes straight into a bytes object of the largest size needed, and then
// gives back its untouched end.
nb::object EncodeToBytes(const Tree& tree, const WriteOptions& options) {
  nb::object message;
  const auto allocate =
      [&message](size_t bound) -> absl::StatusOr<std::span<std::byte>> {
    const nb::gil_scoped_acquire gil;
    message = nb::steal(
        PyBytes_FromStringAndSize(nullptr, static_cast<Py_ssize_t>(bound)));
    // The pending MemoryError is what Unwrap raises.
    if (!message) return absl::CancelledError();
    const std::span out(
        reinterpret_cast<std::byte*>(PyBytes_AS_STRING(message.ptr())), bound);
    AskForHugePages(out);
    return out;
  };
  const auto encode = [&] { return EncodeWith(tree, allocate, options); };
  const Tensor* const bare = tree.As<Tensor>();
  const bool brief = bare != nullptr && bare->size_bytes() <= kBriefBytes &&
                     !IsText(bare->dtype()) && !bare->device().gpu() &&
                     !options.base;
  const size_t size = Unwrap(brief ? encode() : WithoutGil(encode));
  PyObject* shrunk = message.release().ptr();
  _PyBytes_Resize(&shrunk, static_cast<Py_ssize_t>(size));
  return Own(shrunk);
}

nb::object Dumps(nb::handle object, nb::handle codec, nb::handle metadata,
                 nb::handle base, nb::handle byte_order, nb::handle threads,
                 nb::handle progress, nb::handle out) {
  WriteOptions options =
      ToWriteOptions(codec, metadata, byte_order, threads, progress);
  options.base = ToBase(base);
  const Tree tree = ToTree(object);
  if (out.is_none()) return EncodeToBytes(tree, options);
  const BufferView buffer(out, PyBUF_WRITABLE | PyBUF_FORMAT | PyBUF_ND);
  if (buffer.holds_objects()) {
    Raise(PyExc_TypeError, "out holds Python objects, but must hold bytes");
  }
  for (const auto& [name, tensor] : Unwrap(Flatten(tree))) {
    if (!buffer.Overlaps(tensor)) continue;
    Raise(PyExc_ValueError, "out overlaps the array \"" + Printable(name) +
                                "\", but must lie apart from the tree");
  }
  const size_t size = Unwrap(
      WithoutGil([&] { return EncodeInto(tree, buffer.span(), options); }));
  const nb::object bytes =
      Own(PyMemoryView_FromObject(out.ptr())).attr("cast")("B");
  return Own(
      PySequence_GetSlice(bytes.ptr(), 0, static_cast<Py_ssize_t>(size)));
}

size_t SizeBound(nb::handle object, nb::handle codec, nb::handle metadata,
                 nb::handle base, nb::handle byte_order) {
  WriteOptions options =
      ToWriteOptions(codec, metadata, byte_order, nb::none());
  options.base = ToBase(base);
  return Unwrap(EncodedSizeBound(ToTree(object), options));
}

}  // namespace

void DefineWriting(nb::module_& module) {
  using nb::arg;
  module.def("save", &SaveToPath, arg("dest"), arg("tree").none(),
             arg("codec").none(), arg("metadata").none(), arg("base").none(),
             arg("byte_order").none(), arg("threads").none(),
             arg("progress").none(), arg("sync"), arg("tiles").none());
  module.def("save_to_stream", &SaveToStream, arg("write"), arg("tree").none(),
             arg("codec").none(), arg("metadata").none(), arg("base").none(),
             arg("byte_order").none(), arg("threads").none(),
             arg("progress").none(), arg("tiles").none());

  module.def("dumps", &Dumps, arg("tree").none(), nb::kw_only(),
             arg("codec") = "auto", arg("metadata") = nb::none(),
             arg("base") = nb::none(), arg("byte_order") = "little",
             arg("threads") = nb::none(), arg("progress") = nb::none(),
             arg("out") = nb::none(),
             R"(Encodes `tree` as a message, and returns it as bytes.

With `out`, a writable buffer of at least `encoded_size_bound` bytes, writes
the message there and returns a memoryview of the part used. The other
arguments are those of `save`.)");

  module.def("encoded_size_bound", &SizeBound, arg("tree").none(),
             nb::kw_only(), arg("codec") = "auto", arg("metadata") = nb::none(),
             arg("base") = nb::none(), arg("byte_order") = "little",
             "The size of the `out` that `dumps` needs for these arguments.");
}

}  // namespace ndwire::python
