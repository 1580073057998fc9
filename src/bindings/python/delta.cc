// The argument `base`, and the work of ndwire.apply.

#include "src/bindings/python/delta.h"

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "ndwire/delta.h"
#include "ndwire/ndwire.h"
#include "src/bindings/python/call.h"
#include "src/bindings/python/module.h"
#include "src/bindings/python/options.h"
#include "src/bindings/python/trees.h"

namespace ndwire::python {
namespace {

Reader OpenPath(nb::handle encoded) {
  const std::filesystem::path path = ToPath(nb::borrow<nb::bytes>(encoded));
  return Unwrap(WithoutGil([&] { return Reader::Open(path); }));
}

// `adopt(result, names)` puts the caller's own arrays into the result. It also
// tells whether it has found a place for each.
nb::object Apply(nb::handle delta, bool is_path, nb::handle tree,
                 nb::handle arrays, nb::handle framework_name,
                 nb::handle max_bytes, nb::handle threads, nb::handle progress,
                 nb::handle adopt) {
  const Framework framework = ParseFramework(framework_name);
  ReadOptions options = ToReadOptions(nb::none(), max_bytes, threads, progress);
  options.base = ToTree(tree);
  const std::vector<NamedTensor> targets = ToTargets(arrays, "tree");
  std::optional<BufferView> message;
  if (!is_path) message.emplace(delta, PyBUF_SIMPLE);
  const Reader reader = message ? Unwrap(WithoutGil([&] {
    return Reader::FromMemory(message->span());
  }))
                                : OpenPath(delta);
  const CheckedDelta checked =
      Unwrap(WithoutGil([&] { return CheckDelta(reader, targets, options); }));

  nb::list names;
  for (const std::string& name : checked.changed) names.append(ToStr(name));
  const auto convert = [&] {
    return adopt(FromTree(checked.tree, framework, options), names);
  };
  // It may raise, so it comes before anything changes.
  nb::object result = convert();
  Check(WithoutGil([&] { return checked.apply(); }));
  // The others were copied, as the fields of a record are, while still old.
  if (!nb::cast<bool>(result[1])) result = convert();
  return result[0];
}

}  // namespace

Base ToBase(nb::handle base) {
  if (base.is_none()) return {};
  const nb::object given =
      PyDict_Check(base.ptr()) || nb::isinstance<Base>(base) || IsArray(base)
          ? nb::borrow(base)
          : nb::module_::import_("ndwire._delta").attr("as_base")(base);
  if (nb::isinstance<Base>(given)) return nb::cast<Base>(given);
  if (PyBytes_Check(given.ptr())) return OpenPath(given);
  try {
    return ToTree(given);
  } catch (nb::python_error& error) {
    RaiseAt("base", error);
  }
}

void DefineDelta(nb::module_& module) {
  using nb::arg;
  // A base that many calls share is opened once.
  nb::class_<Base>(module, "Base")
      .def("__init__",
           [](Base* self, nb::handle base) { new (self) Base(ToBase(base)); })
      .def(
          "__init__",
          [](Base* self, const Reader& reader, nb::handle base) {
            new (self) Base(WithBase(reader, ToBase(base)));
          },
          arg("reader"), arg("base").none())
      .def("check_kept", [](const Base& base, int descriptor) {
        Check(CheckKeepsBase(base, descriptor));
      });
  module.def("with_file", &WithFile);
  module.def("apply", &Apply, arg("delta"), arg("is_path"), arg("tree").none(),
             arg("arrays"), arg("framework"), arg("max_bytes").none(),
             arg("threads").none(), arg("progress").none(), arg("adopt"));
}

}  // namespace ndwire::python
