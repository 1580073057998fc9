#include "src/interop/formats.h"

#include "src/core/status.h"
#include "src/interop/nd4j/nd4j.h"
#include "src/interop/onnx/onnx.h"
#include "src/interop/safetensors/open.h"
#include "src/interop/safetensors/write.h"
#include "src/interop/tensorflow/tensor_proto.h"
#include "src/io/ndw_archive.h"

namespace ndwire {
namespace {

bool RecognizeNdw(const Input& input) {
  return LooksLikeNdw(std::as_bytes(std::span(input.head)));
}

absl::StatusOr<std::shared_ptr<const Archive>> ReadNdw(const Input& input) {
  return OpenNdw(input.source);
}

absl::Status WriteNdw(const Reader& in, const std::filesystem::path& out,
                      const ConvertOptions& options) {
  NDWIRE_ASSIGN_OR_RETURN(Writer writer, Writer::Create(out, options.write));
  NDWIRE_RETURN_IF_ERROR(writer.AddAll(in, options.dtype));
  return writer.Finish();
}

constexpr Format kFormats[] = {
    {"ndw", {".ndw"}, RecognizeNdw, ReadNdw, WriteNdw},
    {nd4j::kBinaryFormat,
     {".nd4j"},
     nd4j::RecognizeBinary,
     nd4j::OpenBinary,
     nd4j::WriteBinary},
    {nd4j::kFlatFormat,
     {".fb"},
     nd4j::RecognizeFlat,
     nd4j::OpenFlat,
     nd4j::WriteFlat},
    {nd4j::kGraphFormat, {}, nd4j::RecognizeGraph, nd4j::OpenGraph, nullptr},
#ifdef NDWIRE_WITH_PROTOBUF
    {tensorflow::kFormat,
     {".tf.pb"},
     tensorflow::Recognize,
     tensorflow::Open,
     tensorflow::Write},
    {onnx::kTensorFormat,
     {".pb"},
     onnx::RecognizeTensor,
     onnx::OpenTensor,
     onnx::WriteTensor},
    {onnx::kModelFormat,
     {".onnx"},
     onnx::RecognizeModel,
     onnx::OpenModel,
     nullptr},
#endif
    // Last, because it takes any file with `{"` at byte 8 for a damaged one.
    {"safetensors",
     {".safetensors", "/"},
     safetensors::Recognize,
     safetensors::Open,
     safetensors::Write},
};

}  // namespace

std::span<const Format> Formats() { return kFormats; }

}  // namespace ndwire
