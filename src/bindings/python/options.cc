#include "src/bindings/python/options.h"

#include <bit>
#include <string>
#include <string_view>
#include <utility>

#include "ndwire/status.h"
#include "src/bindings/python/arrays.h"
#include "src/bindings/python/call.h"

namespace ndwire::python {
namespace {

// Calls `add(key, value)` for each item of the argument `name`.
template <typename Add>
void ForEachTextPair(const char* name, nb::handle mapping, Add add) {
  try {
    if (!nb::hasattr(mapping, "items")) {
      Raise(PyExc_TypeError,
            "found " + TypeName(mapping) + ", but need a dict of str to str");
    }
    for (const nb::handle item : mapping.attr("items")()) {
      add(std::string(Utf8(item[0])), std::string(Utf8(item[1])));
    }
  } catch (nb::python_error& error) {
    RaiseAt(name, error);
  }
}

std::endian ToByteOrder(nb::handle name) {
  const std::string_view text = Utf8(name);
  if (text == "little") return std::endian::little;
  if (text == "big") return std::endian::big;
  Raise(PyExc_ValueError, "byte_order is \"" + Printable(text) +
                              "\", but must be \"little\" or \"big\"");
}

}  // namespace

WriteOptions ToWriteOptions(nb::handle codec, nb::handle metadata,
                            nb::handle byte_order, nb::handle threads,
                            nb::handle progress) {
  WriteOptions options;
  if (PyUnicode_Check(codec.ptr())) {
    options.codec = Utf8(codec);
  } else {
    ForEachTextPair("codec", codec, [&](std::string glob, std::string spec) {
      options.rules.push_back({std::move(glob), std::move(spec)});
    });
  }
  options.metadata = ToMetadata(metadata);
  options.on_note = [](const std::string& note) {
    const nb::gil_scoped_acquire gil;
    try {
      nb::module_::import_("ndwire._codes").attr("tell")(ToStr(note));
    } catch (nb::python_error& error) {
      // The library cannot pass an exception on.
      error.discard_as_unraisable("ndwire's note");
    }
  };
  options.byte_order = ToByteOrder(byte_order);
  options.threads = ToThreads(threads);
  options.progress = ToProgress(progress);
  return options;
}

ReadOptions ToReadOptions(nb::handle dtype, nb::handle max_bytes,
                          nb::handle threads, nb::handle progress) {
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
  options.progress = ToProgress(progress);
  return options;
}

std::vector<TileRule> ToTileRules(nb::handle tiles) {
  std::vector<TileRule> rules;
  const auto add = [&](std::string_view glob, nb::handle extents) {
    rules.push_back({std::string(glob)});
    for (const nb::handle extent : extents) {
      rules.back().tile.push_back(ToInteger(extent));
    }
  };
  try {
    if (nb::hasattr(tiles, "items")) {
      for (const nb::handle item : tiles.attr("items")()) {
        add(Utf8(item[0]), item[1]);
      }
    } else if (!tiles.is_none()) {
      add("*", tiles);
    }
  } catch (nb::python_error& error) {
    RaiseAt("tiles", error);
  }
  return rules;
}

Metadata ToMetadata(nb::handle mapping) {
  Metadata metadata;
  if (mapping.is_none()) return metadata;
  ForEachTextPair("metadata", mapping, [&](std::string key, std::string value) {
    metadata[std::move(key)] = std::move(value);
  });
  return metadata;
}

nb::dict FromMetadata(const Metadata& metadata) {
  nb::dict result;
  for (const auto& [key, value] : metadata) result[ToStr(key)] = ToStr(value);
  return result;
}

Tensor ToTarget(nb::handle array) {
  Tensor target = ToTensor(array, Access::kWrite);
  for (size_t i = 0; target.size() > 0 && i < target.rank(); ++i) {
    if (target.shape()[i] > 1 && target.strides()[i] == 0) {
      Raise(PyExc_ValueError,
            "the array to fill is broadcast, but each element needs a place of "
            "its own");
    }
  }
  return target;
}

std::vector<NamedTensor> ToTargets(nb::handle out,
                                   const std::string& argument) {
  if (!PyDict_Check(out.ptr())) return {{"", ToTarget(out)}};
  std::vector<NamedTensor> targets;
  for (const nb::handle item : nb::borrow<nb::dict>(out).items()) {
    const nb::object key = item[0];
    const std::string name(PyLong_CheckExact(key.ptr()) ? ToString(key)
                                                        : Utf8(key));
    try {
      targets.push_back({name, ToTarget(item[1])});
    } catch (nb::python_error& error) {
      RaiseAt(argument + "[\"" + Printable(name) + "\"]", error);
    }
  }
  return targets;
}

}  // namespace ndwire::python
