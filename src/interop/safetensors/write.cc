#include "src/interop/safetensors/write.h"

#include <array>
#include <memory>
#include <system_error>
#include <vector>

#include "absl/strings/str_format.h"
#include "src/core/status.h"
#include "src/interop/packed.h"
#include "src/interop/payloads.h"
#include "src/interop/safetensors/folder.h"
#include "src/io/atomic_file.h"
#include "src/scalar/little_endian.h"

namespace ndwire::safetensors {

absl::Status WriteFile(const Archive& archive, const PlannedFile& file,
                       const std::filesystem::path& path,
                       const WriteOptions& options, ProgressMeter& meter) {
  std::vector<Payload> payloads;
  for (const Entry& entry : file.header.entries) {
    NDWIRE_ASSIGN_OR_RETURN(const std::optional<size_t> index,
                            archive.Find(entry.name));
    if (!index) {
      return absl::DataLossError(
          absl::StrFormat("%s: array %s is listed, but not found by its name",
                          archive.name(), Quoted(entry.name)));
    }
    DType dtype = entry.type->dtype;
    if (dtype == DType::kFloat4E2m1fn) {
      NDWIRE_ASSIGN_OR_RETURN(const auto array, archive.Array(*index));
      // Pairs are packed already.
      if (array->info().dtype == DType::kFloat4E2m1fnX2) {
        dtype = DType::kFloat4E2m1fnX2;
      }
    }
    payloads.push_back(
        {*index, dtype, kLengthBytes + file.json.size() + entry.offset});
  }
  NDWIRE_ASSIGN_OR_RETURN(const std::unique_ptr<AtomicFile> out,
                          AtomicFile::Create(path, options.sync));
  out->Reserve(kLengthBytes + file.json.size() + file.header.data_bytes());
  std::array<std::byte, kLengthBytes> length;
  StoreLittle<uint64_t>(file.json.size(), length.data());
  NDWIRE_RETURN_IF_ERROR(out->Write(0, length));
  NDWIRE_RETURN_IF_ERROR(
      out->Write(kLengthBytes, std::as_bytes(std::span(file.json))));
  NDWIRE_RETURN_IF_ERROR(
      WritePacked(archive, payloads, *out, options.threads, meter));
  NDWIRE_RETURN_IF_ERROR(meter.Add(0, 0));
  return out->Commit();
}

absl::Status Write(const Reader& in, const std::filesystem::path& out,
                   const ConvertOptions& options) {
  const Archive& archive = in.archive();
  // Once, and before any shard is in place.
  NDWIRE_RETURN_IF_ERROR(Annotate(archive.CheckStructure(), archive.name()));
  std::error_code ignored;
  if (out.native().ends_with('/') ||
      std::filesystem::is_directory(out, ignored)) {
    NDWIRE_ASSIGN_OR_RETURN(const Plan plan, PlanFolder(archive, options));
    return WriteFolder(archive, plan, out, options.write);
  }
  if (options.shard_bytes) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "%s: shards go into a folder, so with a shard size the output must end "
        "in /",
        Printable(out.native())));
  }
  NDWIRE_ASSIGN_OR_RETURN(const PlannedFile file, PlanFile(archive, options));
  ProgressMeter meter(options.write.progress, file.header.data_bytes());
  return WriteFile(archive, file, out, options.write, meter);
}

}  // namespace ndwire::safetensors
