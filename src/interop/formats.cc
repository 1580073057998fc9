#include "src/interop/formats.h"

#include <utility>

#include "src/core/status.h"
#include "src/interop/gguf/gguf.h"
#include "src/interop/nd4j/nd4j.h"
#include "src/interop/npy/npy.h"
#include "src/interop/onnx/onnx.h"
#include "src/interop/safetensors/open.h"
#include "src/interop/safetensors/write.h"
#include "src/interop/tensorflow/tensor_proto.h"
#include "src/interop/torch/torch.h"
#include "src/interop/zip/zip.h"
#include "src/io/capture.h"
#include "src/io/ndw_archive.h"

namespace ndwire {
namespace {

bool RecognizeNdw(const Input& input) {
  return LooksLikeNdw(std::as_bytes(std::span(input.head)));
}

absl::StatusOr<std::shared_ptr<const Archive>> ReadNdw(const Input& input) {
  return OpenNdwOrCapture(input.source);
}

absl::Status WriteNdw(const Reader& in, const std::filesystem::path& out,
                      const ConvertOptions& options) {
  NDWIRE_ASSIGN_OR_RETURN(Writer writer, Writer::Create(out, options.write));
  NDWIRE_RETURN_IF_ERROR(writer.AddAll(in, options.dtype));
  return writer.Finish();
}

bool RecognizeZip(const Input& input) {
  // The length of a safetensors header of 67 MB looks the same.
  constexpr std::string_view kSafetensors("PK\3\4\0\0\0\0{", 9);
  return input.head.starts_with("PK\5\6") ||
         (input.head.starts_with("PK\3\4") &&
          !input.head.starts_with(kSafetensors));
}

absl::StatusOr<std::shared_ptr<const Archive>> ReadZip(const Input& input) {
  const Source& source = *input.source;
  absl::StatusOr<zip::Directory> files = zip::Read(input.source);
  NDWIRE_RETURN_IF_ERROR(Annotate(files.status(), source.name()));
  auto archive = torch::RecognizeZipped(*files)
                     ? torch::OpenZipped(source, *std::move(files))
                     : npy::OpenZipped(source, *std::move(files));
  NDWIRE_RETURN_IF_ERROR(Annotate(archive.status(), source.name()));
  return archive;
}

constexpr Format kFormats[] = {
    {"ndw", {".ndw"}, RecognizeNdw, ReadNdw, WriteNdw},
    {gguf::kFormat, {".gguf"}, gguf::Recognize, gguf::Open, gguf::Write},
    {"npy", {".npy"}, npy::Recognize, npy::Open, npy::Write},
    // Also reads the checkpoints that are zip files.
    {"npz", {".npz"}, RecognizeZip, ReadZip, npy::WriteZipped},
    {"torch", {".pt", ".pth"}, torch::Recognize, torch::Open, nullptr},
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
