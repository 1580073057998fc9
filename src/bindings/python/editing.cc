// The classes Writer and Editor, behind ndwire.open, and compact. Python makes
// sure that one thread at a time calls them.

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "ndwire/ndwire.h"
#include "src/bindings/python/call.h"
#include "src/bindings/python/delta.h"
#include "src/bindings/python/module.h"
#include "src/bindings/python/numpy_api.h"
#include "src/bindings/python/options.h"
#include "src/bindings/python/trees.h"

namespace ndwire::python {
namespace {

// `keywords` are those of ndwire.open, and must outlive the result.
WriteOptions FromKeywords(const nb::dict& keywords) {
  const auto get = [&](const char* name) {
    return nb::handle(PyDict_GetItemString(keywords.ptr(), name));
  };
  WriteOptions options =
      ToWriteOptions(get("codec"), get("metadata"), get("byte_order"),
                     get("threads"), get("progress"));
  options.tiles = ToTileRules(get("tiles"));
  options.base = ToBase(get("base"));
  options.sync = nb::cast<bool>(get("sync"));
  return options;
}

WhenBusy ToWhenBusy(bool wait) {
  return wait ? WhenBusy::kWait : WhenBusy::kRefuse;
}

// A Writer or an Editor, with the Python objects that its options point at.
template <typename Output>
struct Held {
  nb::dict keywords;
  Output output;
};

Held<Writer> CreateFile(const nb::bytes& dest, const nb::dict& keywords) {
  const WriteOptions options = FromKeywords(keywords);
  const std::filesystem::path path = ToPath(dest);
  return {keywords,
          Unwrap(WithoutGil([&] { return Writer::Create(path, options); }))};
}

// keywords["write"] takes bytes, and returns whether it could write them. If
// not, it keeps the exception for the thread that made the call.
Held<Writer> CreateStream(const nb::dict& keywords) {
  const nb::handle write = PyDict_GetItemString(keywords.ptr(), "write");
  const auto output = [write](std::span<const std::byte> bytes) {
    const nb::gil_scoped_acquire gil;
    // A signal handler has raised, and the call is ending.
    if (PyErr_Occurred() != nullptr) return absl::CancelledError();
    const nb::object piece = nb::steal(
        PyBytes_FromStringAndSize(reinterpret_cast<const char*>(bytes.data()),
                                  static_cast<Py_ssize_t>(bytes.size())));
    const nb::object written = nb::steal(
        piece ? PyObject_CallOneArg(write.ptr(), piece.ptr()) : nullptr);
    return written.is(Py_True) ? absl::OkStatus()
                               : absl::CancelledError("the file object failed");
  };
  return {keywords, Unwrap(Writer::ToStream(output, FromKeywords(keywords)))};
}

void Add(Held<Writer>& self, nb::handle name, nb::handle array) {
  const std::string_view text = Utf8(name);
  Tensor tensor;
  try {
    tensor = ToTensor(array);
  } catch (nb::python_error& error) {
    RaiseAt("array \"" + Printable(text) + "\"", error);
  }
  Check(WithoutGil([&] { return self.output.Add(text, tensor); }));
}

void Begin(Held<Writer>& self, nb::handle name, nb::handle extents,
           nb::handle type) {
  const DType dtype = ToDType(type);
  TypeParams params;
  if (Info(dtype).kind == DTypeKind::kTime) {
    params = TimeParamsOf(nb::module_::import_("numpy").attr("dtype")(type));
  }
  Dims shape;
  for (const nb::handle extent : extents) shape.push_back(ToInteger(extent));
  const std::string_view text = Utf8(name);
  Check(WithoutGil(
      [&] { return self.output.Begin(text, dtype, shape, params); }));
}

// Returns how many.
int64_t AddRows(Held<Writer>& self, nb::handle array) {
  const Tensor rows = ToTensor(array);
  Check(WithoutGil([&] { return self.output.AddRows(rows); }));
  return rows.shape()[0];
}

void Finish(Held<Writer>& self, nb::handle metadata) {
  self.output.metadata() = ToMetadata(metadata);
  Check(WithoutGil([&] { return self.output.Finish(); }));
}

Held<Editor> OpenEditor(const nb::bytes& src, const nb::dict& keywords,
                        bool wait) {
  const WriteOptions options = FromKeywords(keywords);
  const std::filesystem::path path = ToPath(src);
  return {keywords, Unwrap(WithoutGil([&] {
            return Editor::Open(path, options, ToWhenBusy(wait));
          }))};
}

void Set(Held<Editor>& self, nb::handle name, nb::handle value) {
  const std::string_view text = Utf8(name);
  // In a dict, so that an error gives the whole path.
  nb::dict named;
  named[ToStr(text)] = value;
  const Tree tree = ToTree(named);
  Check(WithoutGil(
      [&] { return self.output.Set(text, tree.As<Dict>()->items[0].second); }));
}

void Remove(Held<Editor>& self, nb::handle name) {
  const std::string_view text = Utf8(name);
  Check(WithoutGil([&] { return self.output.Remove(text); }));
}

void Rename(Held<Editor>& self, nb::handle old_name, nb::handle new_name) {
  const std::string_view from = Utf8(old_name);
  const std::string_view to = Utf8(new_name);
  Check(WithoutGil([&] { return self.output.Rename(from, to); }));
}

void Commit(Held<Editor>& self, nb::handle metadata) {
  self.output.metadata() = ToMetadata(metadata);
  Check(WithoutGil([&] { return self.output.Commit(); }));
}

void CompactFile(const nb::bytes& src, nb::handle threads, nb::handle progress,
                 bool sync, bool wait) {
  const WriteOptions options = {.sync = sync,
                                .threads = ToThreads(threads),
                                .progress = ToProgress(progress)};
  const std::filesystem::path path = ToPath(src);
  Check(WithoutGil([&] { return Compact(path, options, ToWhenBusy(wait)); }));
}

}  // namespace

void DefineEditing(nb::module_& module) {
  using nb::arg;
  nb::class_<Held<Writer>>(module, "Writer")
      .def_static("create", &CreateFile)
      .def_static("to_stream", &CreateStream)
      .def("set", &Add, arg("name").none(), arg("value").none())
      .def("begin", &Begin)
      .def("add_rows", &AddRows)
      .def("commit", &Finish)
      .def("discard", [](Held<Writer>& self) {
        const Writer gone = std::move(self.output);
      });
  nb::class_<Held<Editor>>(module, "Editor")
      .def_static("open", &OpenEditor)
      .def("arrays", [](Held<Editor>& self) { return self.output.arrays(); })
      .def("metadata",
           [](Held<Editor>& self) {
             return FromMetadata(self.output.metadata());
           })
      .def("set", &Set, arg("name").none(), arg("value").none())
      .def("remove", &Remove)
      .def("rename", &Rename)
      .def("commit", &Commit)
      .def("discard", [](Held<Editor>& self) {
        const Editor gone = std::move(self.output);
      });
  module.def("compact", &CompactFile, arg("path"), arg("threads").none(),
             arg("progress").none(), arg("sync"), arg("wait"));
}

}  // namespace ndwire::python
