// The class Reader, behind ndwire.open.

#include <algorithm>
#include <memory>
#include <string>
#include <utility>
#include <vector>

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

Reader OpenPath(const nb::bytes& src) {
  const std::filesystem::path path = ToPath(src);
  return Unwrap(WithoutGil([&] { return Reader::Open(path); }));
}

// `fetch(offset, size)` returns just so many bytes. If it fails, it returns
// None, and keeps the exception for the thread that made the call.
Reader OpenFetched(nb::handle name, uint64_t size, nb::handle fetch) {
  const std::shared_ptr<PyObject> held(fetch.inc_ref().ptr(), [](PyObject* it) {
    const nb::gil_scoped_acquire gil;
    Py_DECREF(it);
  });
  const auto read = [held](uint64_t offset, std::span<std::byte> out) {
    const nb::gil_scoped_acquire gil;
    // A signal handler has raised, and the call is ending.
    if (PyErr_Occurred() != nullptr) return absl::CancelledError();
    const nb::object bytes = nb::steal(PyObject_CallFunction(
        held.get(), "LL", static_cast<long long>(offset),  // NOLINT: for "L".
        static_cast<long long>(out.size())));              // NOLINT
    if (!bytes || !PyBytes_Check(bytes.ptr()) ||
        BytesOf(bytes).size() != out.size()) {
      return absl::CancelledError("the file object failed");
    }
    std::ranges::copy(std::as_bytes(std::span(BytesOf(bytes))), out.begin());
    return absl::OkStatus();
  };
  const RandomAccess input = {std::string(Utf8(name)), size, read};
  return Unwrap(WithoutGil([&] { return Open(input); }));
}

// The keywords of ndwire.open, which must outlive this.
struct Reading {
  explicit Reading(const nb::dict& keywords) {
    const auto get = [&](const char* name) {
      return nb::handle(PyDict_GetItemString(keywords.ptr(), name));
    };
    framework = ParseFramework(get("framework"));
    options = ToReadOptions(get("dtype"), get("max_bytes"), get("threads"),
                            get("progress"));
    options.base = ToBase(get("base"));
    SetDevice(get("device"), framework, options);
  }

  Framework framework;
  ReadOptions options;
};

nb::object ToTuple(const Dims& dims) {
  nb::list list;
  for (const int64_t extent : dims) list.append(extent);
  return nb::tuple(list);
}

nb::list NamesOf(const Reader& reader) {
  nb::list names;
  for (const std::string& name : Unwrap(Names(reader))) {
    names.append(ToStr(name));
  }
  return names;
}

ArrayInfo InfoOf(const Reader& reader, std::string_view name) {
  absl::StatusOr<ArrayInfo> info =
      WithoutGil([&] { return reader.Info(name); });
  if (absl::IsNotFound(info.status()) && ErrnoOf(info.status()) == 0) {
    Raise(WithoutGil([&] { return NoSuchArray(reader, name); }));
  }
  return Unwrap(std::move(info));
}

// Gives the array the type that it is read as.
ArrayInfo Describe(const Reader& reader, nb::handle name, nb::handle dtype) {
  ArrayInfo info = InfoOf(reader, Utf8(name));
  if (!dtype.is_none() && info.dtype && IsFloat(*info.dtype)) {
    const DType cast = ToDType(dtype);
    info.decoded_bytes =
        info.decoded_bytes / DTypeSize(*info.dtype) * DTypeSize(cast);
    info.dtype = cast;
  }
  return info;
}

// An array of the same type without elements.
nb::object EmptyLike(const ArrayInfo& info) {
  if (!info.dtype || IsQuantized(*info.dtype)) {
    Raise(absl::UnimplementedError("NumPy has no such type"));
  }
  const Tensor empty = Unwrap(Tensor::Allocate(*info.dtype, {0}));
  return FromTensor(Unwrap(empty.WithParams(info.params)), Framework::kNumpy);
}

// `item` is None, an ellipsis, a slice, an int or an int64 vector.
Subscript ToSubscript(nb::handle item) {
  if (item.is_none()) return NewAxis();
  if (item.is(Py_Ellipsis)) return Ellipsis();
  if (PyLong_Check(item.ptr())) return ToInteger(item);
  if (PySlice_Check(item.ptr())) {
    Py_ssize_t start = 0;
    Py_ssize_t stop = 0;
    Py_ssize_t step = 0;
    if (PySlice_Unpack(item.ptr(), &start, &stop, &step) < 0) {
      throw nb::python_error();
    }
    return Range{start, stop, step};
  }
  const BufferView buffer(item, PyBUF_SIMPLE);
  const auto* first = reinterpret_cast<const int64_t*>(buffer.span().data());
  const size_t count = buffer.span().size() / sizeof(int64_t);
  return std::vector(first, first + count);
}

nb::object Slice(const Reader& reader, nb::handle name, const nb::tuple& index,
                 const nb::dict& keywords) {
  const Reading reading(keywords);
  const std::string_view text = Utf8(name);
  std::vector<Subscript> subscripts;
  for (const nb::handle item : index) subscripts.push_back(ToSubscript(item));
  absl::StatusOr<Tensor> slice = WithoutGil(
      [&] { return ReadSlice(reader, text, subscripts, reading.options); });
  if (absl::IsOutOfRange(slice.status()) && ErrnoOf(slice.status()) == 0) {
    Raise(PyExc_IndexError, std::string(slice.status().message()));
  }
  return FromTree(Unwrap(std::move(slice)), reading.framework, reading.options);
}

nb::object ViewOf(const Reader& reader, nb::handle name, bool writable,
                  const nb::dict& keywords) {
  const Reading reading(keywords);
  const std::string_view text = Utf8(name);
  // torch has no read-only tensors, and would crash on writing to such pages.
  const Mapping mapping = writable || reading.framework == Framework::kTorch
                              ? Mapping::kCopyOnWrite
                              : Mapping::kReadOnly;
  return FromTensor(Unwrap(WithoutGil([&] {
                      return View(reader, text, mapping, reading.options);
                    })),
                    reading.framework);
}

void Fill(const Reader& reader, const nb::dict& out, const nb::dict& keywords) {
  const Reading reading(keywords);
  const std::vector<NamedTensor> targets = ToTargets(out);
  Check(WithoutGil([&] { return reader.ReadInto(targets, reading.options); }));
}

nb::object WholeTreeOf(const Reader& reader, const nb::dict& keywords) {
  const Reading reading(keywords);
  return WholeTree(reader, reading.framework, reading.options);
}

nb::object TreeOf(const Reader& reader, const nb::list& list,
                  const nb::dict& keywords) {
  const Reading reading(keywords);
  std::vector<std::string> names;
  for (const nb::handle name : list) names.emplace_back(Utf8(name));
  const Tree tree = Unwrap(
      WithoutGil([&] { return ReadSome(reader, names, reading.options); }));
  return FromTree(tree, reading.framework, reading.options);
}

void DefineInfo(nb::module_& module) {
  using Self = const ArrayInfo&;
  nb::class_<ArrayInfo>(module, "ArrayInfo")
      .def_prop_ro("shape", [](Self info) { return ToTuple(info.shape); })
      .def_prop_ro("chunks",
                   [](Self info) { return ToTuple(info.chunk_shape); })
      .def_prop_ro("codec", [](Self info) { return ToStr(info.codec); })
      .def_prop_ro(
          "type_name",
          [](Self info) {
            return ToStr(info.dtype ? DTypeName(*info.dtype) : "unknown");
          })
      .def_prop_ro("tied_to",
                   [](Self info) {
                     return info.tied_to ? ToStr(*info.tied_to) : nb::none();
                   })
      .def_prop_ro("max_error",
                   [](Self info) {
                     return info.error ? nb::cast(info.error->max) : nb::none();
                   })
      .def_prop_ro("rms_error",
                   [](Self info) {
                     return info.error ? nb::cast(info.error->rms) : nb::none();
                   })
      .def_ro("decoded_bytes", &ArrayInfo::decoded_bytes)
      .def_ro("stored_bytes", &ArrayInfo::stored_bytes)
      .def("empty", &EmptyLike);
}

}  // namespace

void DefineOpened(nb::module_& module) {
  using nb::arg;
  DefineInfo(module);
  module.def("check_reading",
             [](const nb::dict& keywords) { Reading{keywords}; });
  nb::class_<Reader>(module, "Reader")
      .def_static("open", &OpenPath)
      .def_static("fetched", &OpenFetched)
      .def_prop_ro("format",
                   [](const Reader& reader) { return ToStr(reader.format()); })
      .def_prop_ro("stored_bytes", &Reader::stored_bytes)
      .def("__len__", &Reader::size)
      .def("__contains__",
           [](const Reader& reader, nb::handle name) {
             return Unwrap(Contains(reader, Utf8(name)));
           })
      .def("names", &NamesOf)
      .def("name_at",
           [](const Reader& reader, size_t index) {
             return ToStr(Unwrap(reader.Info(index)).name);
           })
      .def("metadata",
           [](const Reader& reader) { return FromMetadata(reader.metadata()); })
      .def("info", &Describe, arg("name"), arg("dtype").none())
      .def("slice", &Slice)
      .def("view", &ViewOf)
      .def("whole_tree", &WholeTreeOf)
      .def("tree", &TreeOf)
      .def("fill", &Fill);
}

}  // namespace ndwire::python
