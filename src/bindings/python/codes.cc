// Array.codes, and the buffers of minmax8.

#include <span>
#include <string>

#include "ndwire/quantized.h"
#include "src/bindings/python/arrays.h"
#include "src/bindings/python/call.h"
#include "src/bindings/python/module.h"

namespace ndwire::python {
namespace {

nb::dict CodesOf(const Reader& reader, nb::handle name,
                 nb::handle framework_name, nb::handle threads) {
  const Framework framework = ParseFramework(framework_name);
  const std::string text(Utf8(name));
  const ReadOptions options = {.threads = ToThreads(threads),
                               .progress = ToProgress()};
  const Codes codes =
      Unwrap(WithoutGil([&] { return ReadCodes(reader, text, options); }));
  nb::list levels;
  for (const float level : codes.levels) levels.append(level);
  nb::dict fields;
  fields["codec"] = ToStr(codes.codec);
  fields["codes"] = FromTensor(codes.codes, framework);
  fields["scales"] = FromTensor(codes.scales, framework);
  fields["offsets"] =
      codes.offsets ? FromTensor(*codes.offsets, framework) : nb::none();
  fields["block"] = codes.block;
  fields["levels"] = nb::tuple(levels);
  fields["tensor_scale"] = codes.tensor_scale;
  return fields;
}

// Of an aligned float32 array.
std::span<float> Floats(const BufferView& buffer) {
  return {reinterpret_cast<float*>(buffer.span().data()),
          buffer.span().size() / sizeof(float)};
}

void EncodeBuffer(nb::handle values, nb::handle out) {
  const BufferView from(values, PyBUF_SIMPLE);
  const BufferView to(out, PyBUF_WRITABLE);
  Check(WithoutGil([&] { return EncodeMinMax8(Floats(from), to.span()); }));
}

void DecodeBuffer(nb::handle buffer, nb::handle out) {
  const BufferView from(buffer, PyBUF_SIMPLE);
  const BufferView to(out, PyBUF_WRITABLE);
  Check(WithoutGil([&] { return DecodeMinMax8(from.span(), Floats(to)); }));
}

}  // namespace

void DefineCodes(nb::module_& module) {
  using nb::arg;
  module.def("codes", &CodesOf, arg(), arg(), arg(), arg().none());
  module.def("minmax8_size", &MinMax8Size);
  module.def("minmax8_encode", &EncodeBuffer);
  module.def("minmax8_decode", &DecodeBuffer);
}

}  // namespace ndwire::python
