// Writing in the format that an ending or an option chooses.

#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "ndwire/delta.h"
#include "ndwire/ndwire.h"
#include "src/core/status.h"
#include "src/format/wrong_base.h"
#include "src/interop/formats.h"
#include "src/interop/list_archive.h"
#include "src/io/read_boxes.h"

namespace ndwire {
namespace {

absl::StatusOr<const Format*> FormatOfEnding(const std::filesystem::path& out) {
  std::error_code ignored;
  std::string name = out.native();
  if (!name.ends_with(".ndw") && std::filesystem::is_directory(out, ignored)) {
    name += '/';
  }
  std::vector<std::string_view> endings;
  const Format* found = nullptr;
  size_t longest = 0;
  for (const Format& format : Formats()) {
    for (const std::string_view ending : format.endings) {
      if (ending.empty()) continue;
      if (name.ends_with(ending) && ending.size() > longest) {
        found = &format;
        longest = ending.size();
      }
      if (format.write && ending != "/") endings.push_back(ending);
    }
  }
  if (found != nullptr) return found;
  return absl::InvalidArgumentError(absl::StrFormat(
      "the ending chooses the format, and must be %s, or / for a folder of "
      "safetensors shards",
      absl::StrJoin(endings, ", ", absl::StreamFormatter())));
}

absl::StatusOr<const Format*> FormatOfName(std::string_view name) {
  std::vector<std::string_view> names;
  for (const Format& format : Formats()) {
    if (format.name == name) return &format;
    if (format.write) names.push_back(format.name);
  }
  return absl::InvalidArgumentError(
      absl::StrFormat("the format is %s, but must be one of %s", Quoted(name),
                      absl::StrJoin(names, ", ", absl::StreamFormatter())));
}

absl::StatusOr<const Format*> ChooseFormat(const std::filesystem::path& out,
                                           std::string_view name) {
  NDWIRE_ASSIGN_OR_RETURN(const Format* format, name.empty()
                                                    ? FormatOfEnding(out)
                                                    : FormatOfName(name));
  if (format->write) return format;
  return absl::InvalidArgumentError(absl::StrFormat(
      "ndwire reads %s files, but does not write them", format->name));
}

// Writes a delta whole.
absl::Status Restore(const Reader& delta, const Format& format,
                     const std::filesystem::path& out, ConvertOptions options) {
  const Base base = std::exchange(options.write.base, Base());
  if (base) return format.write(WithBase(delta, base), out, options);
  return Annotate(MissingBaseError(), delta.archive().name());
}

}  // namespace

absl::Status Convert(const Reader& in, const std::filesystem::path& out,
                     const ConvertOptions& options) {
  NDWIRE_RETURN_IF_ERROR(CheckCastType(options.dtype));
  const absl::StatusOr<const Format*> format =
      ChooseFormat(out, options.format);
  if (!format.ok()) return Annotate(format.status(), Printable(out.native()));
  if (options.shard_bytes && (*format)->name != "safetensors") {
    return absl::InvalidArgumentError(absl::StrFormat(
        "%s: a shard size needs a folder of safetensors shards, but this is %s",
        Printable(out.native()), (*format)->name));
  }
  NDWIRE_ASSIGN_OR_RETURN(const bool is_delta, NeedsBase(in));
  if (is_delta) return Restore(in, **format, out, options);
  if (options.write.base && (*format)->name != "ndw") {
    return absl::InvalidArgumentError(absl::StrFormat(
        "%s: the input is not a delta, so a base asks for one; that must be an "
        ".ndw file, not %s",
        Printable(out.native()), (*format)->name));
  }
  return (*format)->write(in, out, options);
}

absl::Status Convert(const std::filesystem::path& in,
                     const std::filesystem::path& out,
                     const ConvertOptions& options) {
  NDWIRE_ASSIGN_OR_RETURN(const Reader reader, Reader::Open(in));
  return Convert(reader, out, options);
}

absl::Status Export(const std::filesystem::path& out, const Tree& tree,
                    const ConvertOptions& options) {
  // Errors about the arrays then name the file that they were meant for.
  const std::string name = Printable(out.native());
  const auto archive = std::make_shared<ListArchive>(name, "tree", 0);
  NDWIRE_RETURN_IF_ERROR(Annotate(archive->AddTree(tree), name));
  // An archive reads a GPU's tensors in the order of the default stream.
  if (void* const stream = options.write.gpu.stream) {
    NDWIRE_ASSIGN_OR_RETURN(const auto arrays, Flatten(tree));
    for (const NamedTensor& array : arrays) {
      NDWIRE_RETURN_IF_ERROR(
          OrderStreams(array.tensor.device(), stream, nullptr));
    }
  }
  return Convert(Reader(archive), out, options);
}

}  // namespace ndwire
