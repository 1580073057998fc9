#include "src/interop/formats.h"

#include "src/core/status.h"
#include "src/interop/safetensors/open.h"
#include "src/interop/safetensors/write.h"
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
    {"safetensors",
     {".safetensors", "/"},
     safetensors::Recognize,
     safetensors::Open,
     safetensors::Write},
};

}  // namespace

std::span<const Format> Formats() { return kFormats; }

}  // namespace ndwire
