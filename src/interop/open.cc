// Tells formats apart by their content.

#include <algorithm>
#include <memory>
#include <string>
#include <system_error>
#include <utility>

#include "ndwire/access.h"
#include "ndwire/ndwire.h"
#include "src/core/status.h"
#include "src/interop/formats.h"
#include "src/interop/safetensors/open.h"
#include "src/io/foreign.h"
#include "src/io/source.h"
#include "src/io/wrapped_archive.h"

namespace ndwire {
namespace {

absl::StatusOr<std::shared_ptr<const Archive>> OpenArchive(
    const std::filesystem::path& path) {
  std::error_code ignored;  // Opening it as a file reports the cause.
  if (std::filesystem::is_directory(path, ignored)) {
    return safetensors::OpenFolder(path);
  }
  NDWIRE_ASSIGN_OR_RETURN(auto source, Source::Open(path));
  return OpenSource(std::move(source), path);
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Archive>> OpenSource(
    std::shared_ptr<const Source> source,
    std::optional<std::filesystem::path> path) {
  char room[Input::kHeadBytes];
  const std::span head(room, std::min<uint64_t>(sizeof(room), source->size()));
  NDWIRE_RETURN_IF_ERROR(
      Annotate(source->Read(0, std::as_writable_bytes(head)), source->name()));
  const Input input = {std::move(source), std::move(path), {room, head.size()}};
  for (const Format& format : Formats()) {
    if (format.recognize && format.recognize(input)) return format.open(input);
  }
  return Annotate(
      ExplainForeign(*input.source, "an ndw file, nor of another known format"),
      input.source->name());
}

absl::StatusOr<Reader> Reader::Open(const std::filesystem::path& path) {
  NDWIRE_ASSIGN_OR_RETURN(auto archive, OpenArchive(path));
  return Reader(WithFiles(std::move(archive), {OpenedFile(path)}));
}

absl::StatusOr<Reader> Reader::FromMemory(std::span<const std::byte> bytes) {
  NDWIRE_ASSIGN_OR_RETURN(auto archive, OpenSource(Source::FromMemory(bytes)));
  return Reader(std::move(archive));
}

absl::StatusOr<Reader> Open(RandomAccess input) {
  NDWIRE_ASSIGN_OR_RETURN(
      auto archive, OpenSource(Source::FromRandomAccess(std::move(input))));
  return Reader(std::move(archive));
}

absl::StatusOr<Tree> Load(const std::filesystem::path& path,
                          const ReadOptions& options) {
  NDWIRE_ASSIGN_OR_RETURN(const Reader reader, Reader::Open(path));
  return reader.ReadAll(options);
}

}  // namespace ndwire
