#include <algorithm>
#include <bit>
#include <string>
#include <system_error>

#include "absl/strings/str_format.h"
#include "ndwire/ndwire.h"
#include "src/core/status.h"
#include "src/interop/safetensors/folder.h"
#include "src/interop/safetensors/plan.h"
#include "src/interop/safetensors/write.h"
#include "src/io/read_boxes.h"

namespace ndwire {
namespace {

absl::Status ToNdw(const Reader& in, const std::filesystem::path& out,
                   const ConvertOptions& options) {
  NDWIRE_ASSIGN_OR_RETURN(Writer writer, Writer::Create(out, options.write));
  NDWIRE_RETURN_IF_ERROR(writer.AddAll(in, options.dtype));
  return writer.Finish();
}

absl::Status ToSafetensors(const Archive& in, const std::filesystem::path& out,
                           bool folder, const ConvertOptions& options) {
  const WriteOptions& write = options.write;
  const bool raw = (write.codec == "auto" || write.codec == "raw") &&
                   std::ranges::all_of(write.rules, [](const CodecRule& rule) {
                     return rule.codec == "raw";
                   });
  if (!raw || !write.tiles.empty() || write.byte_order != std::endian::little) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "%s: safetensors is always raw and little-endian; codecs, tiles and "
        "byte order need an .ndw file",
        Printable(out.native())));
  }
  NDWIRE_RETURN_IF_ERROR(Annotate(in.CheckStructure(), in.name()));
  if (folder) {
    NDWIRE_ASSIGN_OR_RETURN(const safetensors::Plan plan,
                            safetensors::PlanFolder(in, options));
    return safetensors::WriteFolder(in, plan, out, write);
  }
  NDWIRE_ASSIGN_OR_RETURN(const safetensors::PlannedFile file,
                          safetensors::PlanFile(in, options));
  ProgressMeter meter(write.progress, file.header.data_bytes());
  return safetensors::WriteFile(in, file, out, write, meter);
}

}  // namespace

absl::Status Convert(const Reader& in, const std::filesystem::path& out,
                     const ConvertOptions& options) {
  NDWIRE_RETURN_IF_ERROR(CheckCastType(options.dtype));
  const std::string& name = out.native();
  if (name.ends_with(".ndw")) return ToNdw(in, out, options);
  std::error_code ignored;
  const bool folder =
      name.ends_with('/') || std::filesystem::is_directory(out, ignored);
  if (folder || name.ends_with(safetensors::kFileEnding)) {
    return ToSafetensors(in.archive(), out, folder, options);
  }
  return absl::InvalidArgumentError(absl::StrFormat(
      "%s: the ending chooses the format, and must be .ndw, .safetensors, or / "
      "for a folder of safetensors shards",
      Printable(name)));
}

absl::Status Convert(const std::filesystem::path& in,
                     const std::filesystem::path& out,
                     const ConvertOptions& options) {
  NDWIRE_ASSIGN_OR_RETURN(const Reader reader, Reader::Open(in));
  return Convert(reader, out, options);
}

}  // namespace ndwire
