// Tells formats apart by their content.

#include <algorithm>
#include <memory>
#include <string>
#include <system_error>
#include <utility>

#include "ndwire/ndwire.h"
#include "src/core/status.h"
#include "src/interop/safetensors/open.h"
#include "src/io/foreign.h"
#include "src/io/ndw_archive.h"
#include "src/io/source.h"

namespace ndwire {
namespace {

absl::StatusOr<std::shared_ptr<const Archive>> OpenArchive(
    const std::filesystem::path& path) {
  std::error_code ignored;  // Opening it as a file reports the cause.
  if (std::filesystem::is_directory(path, ignored)) {
    return safetensors::OpenFolder(path);
  }
  NDWIRE_ASSIGN_OR_RETURN(std::shared_ptr<const Source> source,
                          Source::Open(path));
  constexpr uint64_t kHeadBytes = 64;
  std::string head(std::min(kHeadBytes, source->size()), '\0');
  const auto bytes = std::as_writable_bytes(std::span(head));
  NDWIRE_RETURN_IF_ERROR(Annotate(source->Read(0, bytes), source->name()));

  if (LooksLikeNdw(bytes)) return OpenNdw(std::move(source));
  if (safetensors::LooksLikeFile(head)) {
    return safetensors::OpenFile(std::move(source));
  }
  if (safetensors::LooksLikeIndex(head)) {
    return safetensors::OpenIndex(*source, path);
  }
  return Annotate(ExplainForeign(*source, "an ndw or safetensors file"),
                  source->name());
}

}  // namespace

absl::StatusOr<Reader> Reader::Open(const std::filesystem::path& path) {
  NDWIRE_ASSIGN_OR_RETURN(auto archive, OpenArchive(path));
  return Reader(std::move(archive));
}

absl::StatusOr<Tree> Load(const std::filesystem::path& path,
                          const ReadOptions& options) {
  NDWIRE_ASSIGN_OR_RETURN(const Reader reader, Reader::Open(path));
  return reader.ReadAll(options);
}

}  // namespace ndwire
