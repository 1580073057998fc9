#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "src/core/status.h"
#include "src/interop/npy/npy.h"
#include "src/interop/npy/plan.h"
#include "src/io/atomic_file.h"

namespace ndwire::npy {
namespace {

constexpr Target kNpy = {.name = "npy",
                         .holds = Holds,
                         .one_array = true,
                         .names = false,
                         .big_endian = true,
                         .records = true};
constexpr Target kNpz = {.name = "npz",
                         .holds = Holds,
                         .big_endian = true,
                         .records = true,
                         .codecs = true};

absl::StatusOr<bool> WantsDeflate(const WriteOptions& options) {
  const std::string& codec = options.codec;
  if (options.rules.empty() &&
      (codec == "auto" || codec == "raw" || codec == "deflate")) {
    return codec == "deflate";
  }
  return absl::InvalidArgumentError(
      "npz takes one codec for all arrays, raw or deflate; others need an .ndw "
      "file");
}

absl::StatusOr<std::vector<zip::NewFile>> ListEntries(const Plan& plan) {
  std::vector<zip::NewFile> entries;
  for (const Plan::File& file : plan.files) {
    std::string path = file.name + ".npy";
    // Python's zipfile cuts a name at a NUL.
    if (path.size() > UINT16_MAX || path.find('\0') != path.npos) {
      return CannotHold(kNpz, "the name " + Quoted(file.name));
    }
    entries.push_back(
        {std::move(path), file.payload.prefix.size() + file.item_bytes});
  }
  return entries;
}

}  // namespace

absl::Status Write(const Reader& in, const std::filesystem::path& out,
                   const ConvertOptions& options) {
  NDWIRE_ASSIGN_OR_RETURN(const Plan plan,
                          MakePlan(in.archive(), kNpy, options));
  const Plan::File& file = plan.files.front();
  ProgressMeter meter(options.write.progress, file.item_bytes);
  NDWIRE_ASSIGN_OR_RETURN(const auto sink,
                          AtomicFile::Create(out, options.write.sync));
  sink->Reserve(file.payload.prefix.size() + file.item_bytes);
  NDWIRE_RETURN_IF_ERROR(WritePayloads(*plan.items, {&file.payload, 1}, *sink,
                                       options.write.threads, meter));
  return FinishFile(in.archive(), *sink, meter);
}

absl::Status WriteZipped(const Reader& in, const std::filesystem::path& out,
                         const ConvertOptions& options) {
  NDWIRE_ASSIGN_OR_RETURN(const bool deflate, WantsDeflate(options.write));
  NDWIRE_ASSIGN_OR_RETURN(const Plan plan,
                          MakePlan(in.archive(), kNpz, options));
  const absl::StatusOr<std::vector<zip::NewFile>> entries = ListEntries(plan);
  NDWIRE_RETURN_IF_ERROR(Annotate(entries.status(), in.archive().name()));
  uint64_t total = 0;
  for (const zip::NewFile& entry : *entries) total += entry.size;
  ProgressMeter meter(options.write.progress, total);
  NDWIRE_ASSIGN_OR_RETURN(const auto sink,
                          AtomicFile::Create(out, options.write.sync));
  if (!sink->seekable()) {
    return absl::InvalidArgumentError(
        absl::StrFormat("%s: npz needs a file, and cannot go into a pipe",
                        Printable(out.native())));
  }
  if (!deflate) sink->Reserve(total);

  PayloadReader reader(*plan.items);
  std::optional<size_t> current;
  const auto next =
      [&](size_t file) -> absl::StatusOr<std::span<const std::byte>> {
    const Payload& payload = plan.files[file].payload;
    std::span<const std::byte> bytes = std::as_bytes(std::span(payload.prefix));
    if (std::exchange(current, file) != file) {
      NDWIRE_RETURN_IF_ERROR(reader.Start(payload));
    } else {
      NDWIRE_ASSIGN_OR_RETURN(bytes, reader.Next());
    }
    NDWIRE_RETURN_IF_ERROR(meter.Add(bytes.size(), 0));
    return bytes;
  };
  NDWIRE_RETURN_IF_ERROR(zip::Write(*entries, next, deflate, *sink));
  return FinishFile(in.archive(), *sink, meter);
}

}  // namespace ndwire::npy
