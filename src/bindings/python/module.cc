#include "src/bindings/python/module.h"

#include "ndwire/cpu.h"
#include "src/bindings/python/arrays.h"
#include "src/bindings/python/delta.h"
#include "src/bindings/python/devices.h"

namespace ndwire::python {

NB_MODULE(_native, module) {
  module.attr("__version__") = NDWIRE_VERSION;
  DefineErrors(module);
  InitArrays();
  DefineWriting(module);
  DefineReading(module);
  DefineCodes(module);
  DefineConverting(module);
  DefineOpened(module);
  DefineEditing(module);
  DefineDelta(module);
  DefineStreams(module);
  DefineDevices(module);
  DefineOps(module);
  module.def("dtype_names", [] {
    nb::list names;
    for (const DTypeInfo& type : kDTypes) names.append(ToStr(type.name));
    return names;
  });
  module.def(
      "simd", [] { return ToStr(SimdPath()); }, nb::sig("def simd() -> str"),
      R"(The vector instructions in use: "avx512", "avx2", "neon" or "scalar".

The environment variable NDWIRE_SIMD can name a lesser one. Results never
depend on it.)");
}

}  // namespace ndwire::python
