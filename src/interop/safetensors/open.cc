#include "src/interop/safetensors/open.h"

#include <algorithm>
#include <cerrno>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "src/core/status.h"
#include "src/interop/list_archive.h"
#include "src/interop/packed.h"
#include "src/interop/safetensors/header.h"
#include "src/interop/side_files.h"
#include "src/interop/torch/torch.h"
#include "src/io/foreign.h"
#include "src/io/wrapped_archive.h"
#include "src/scalar/little_endian.h"

namespace ndwire::safetensors {
namespace {

namespace fs = std::filesystem;

// One file, checked against its header.
struct Shard {
  Origin origin;
  Header header;

  uint64_t data_start() const { return kLengthBytes + origin.header.size(); }
  uint64_t size() const { return data_start() + header.data_bytes(); }
};

std::string_view SkipSpace(std::string_view json) {
  return json.substr(std::min(json.find_first_not_of(" \t\r\n"), json.size()));
}

bool LooksLikeIndex(std::string_view head) {
  return SkipSpace(WithoutByteOrderMark(head)).starts_with('{') &&
         head.substr(0, kLengthBytes).find('\0') == head.npos;
}

// A file of 123 header bytes starts with "{" too, so this is asked first.
bool LooksLikeFile(std::string_view head) {
  if (head.size() < kLengthBytes) return false;
  const std::string_view json = SkipSpace(head.substr(kLengthBytes));
  if (LoadLittle<uint64_t>(head.data()) <= kMaxJsonBytes) {
    return json.empty() || json.starts_with('{');
  }
  // The length is damaged.
  return !LooksLikeIndex(head) && json.starts_with("{\"");
}

absl::StatusOr<std::string> ReadText(const Source& source, uint64_t offset,
                                     uint64_t size) {
  std::string text(size, '\0');
  NDWIRE_RETURN_IF_ERROR(
      source.Read(offset, std::as_writable_bytes(std::span(text))));
  return text;
}

absl::Status CheckLimit(std::string_view what, uint64_t size) {
  if (size <= kMaxJsonBytes) return absl::OkStatus();
  return absl::DataLossError(
      absl::StrFormat("its %s has %d bytes, but safetensors allows %d", what,
                      size, kMaxJsonBytes));
}

absl::Status CheckSize(const Shard& shard, uint64_t size) {
  if (size == shard.size()) return absl::OkStatus();
  if (size > shard.size()) {
    return absl::DataLossError(
        absl::StrFormat("the file has %d bytes, but its last array ends at %d",
                        size, shard.size()));
  }
  const auto cut =
      std::ranges::find_if(shard.header.entries, [&](const Entry& entry) {
        return entry.offset + entry.size > size - shard.data_start();
      });
  return absl::DataLossError(absl::StrFormat(
      "cut short in array %s: the file has %d bytes, but needs %d",
      Quoted(cut->name), size, shard.size()));
}

// The caller adds the source's name to an error.
absl::StatusOr<Shard> ReadShard(const Source& source, std::string name) {
  const uint64_t size = source.size();
  NDWIRE_ASSIGN_OR_RETURN(
      const std::string head,
      ReadText(source, 0, std::min<uint64_t>(size, kLengthBytes + 2)));
  if (!LooksLikeFile(head)) return ExplainForeign(source, "a safetensors file");
  const auto length = LoadLittle<uint64_t>(head.data());
  NDWIRE_RETURN_IF_ERROR(CheckLimit("header", length));
  if (length > size - kLengthBytes) {
    return absl::DataLossError(absl::StrFormat(
        "cut short: the file has %d bytes, but its header alone needs %d", size,
        kLengthBytes + length));
  }
  Shard shard{.origin = {std::string(kFormat), std::move(name)}};
  NDWIRE_ASSIGN_OR_RETURN(shard.origin.header,
                          ReadText(source, kLengthBytes, length));
  NDWIRE_ASSIGN_OR_RETURN(shard.header, ParseHeader(shard.origin.header));
  NDWIRE_RETURN_IF_ERROR(CheckSize(shard, size));
  return shard;
}

// Where shards disagree on a metadata value, the first one's counts.
absl::Status AddArrays(Shard shard, const std::shared_ptr<const Source>& source,
                       ListArchive& model) {
  for (Entry& entry : shard.header.entries) {
    NDWIRE_RETURN_IF_ERROR(AddPacked(model, std::move(entry.name),
                                     {entry.type->dtype, entry.shape, source,
                                      shard.data_start() + entry.offset}));
  }
  model.mutable_metadata().merge(shard.header.metadata);
  model.AddStoredBytes(source->size());
  model.AddOrigin(std::move(shard.origin));
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<const Archive>> OpenSingle(
    const std::shared_ptr<const Source>& source, std::string name) {
  absl::StatusOr<Shard> shard = ReadShard(*source, std::move(name));
  auto model = std::make_shared<ListArchive>(source->name(), kFormat, 0);
  NDWIRE_RETURN_IF_ERROR(
      Annotate(shard.ok() ? AddArrays(*shard, source, *model) : shard.status(),
               source->name()));
  return model;
}

absl::StatusOr<ShardIndex> ReadIndex(const Source& source, std::string& json) {
  NDWIRE_RETURN_IF_ERROR(CheckLimit("index", source.size()));
  NDWIRE_ASSIGN_OR_RETURN(json, ReadText(source, 0, source.size()));
  if (!LooksLikeIndex(json)) {
    return ExplainForeign(source, "a safetensors index");
  }
  return ParseIndex(json);
}

absl::StatusOr<std::shared_ptr<const Source>> OpenShard(
    const SideFiles& files, const std::string& name,
    const std::vector<std::string>& arrays, std::string_view model) {
  absl::StatusOr<std::shared_ptr<const Source>> source = files.Open(name);
  if (ErrnoOf(source.status()) == ENOENT) {
    return absl::DataLossError(
        absl::StrFormat("%s: the shard %s, which holds array %s, is missing",
                        model, Quoted(name), Quoted(arrays.front())));
  }
  return source;
}

// The shards of pytorch_model.bin.index.json are zip files, or else pickles.
bool IsCheckpoint(const Source& shard) {
  const std::string head =
      ReadText(shard, 0, kLengthBytes + 2).value_or(std::string());
  return !LooksLikeFile(head) &&
         (head.starts_with("PK\3\4") || head.starts_with("\x80\x02"));
}

absl::Status AddShard(const std::shared_ptr<const Source>& source,
                      const std::string& name,
                      const std::vector<std::string>& arrays,
                      ListArchive& model) {
  absl::StatusOr<Shard> shard = ReadShard(*source, name);
  NDWIRE_RETURN_IF_ERROR(
      Annotate(shard.ok() ? CheckShard(shard->header, arrays) : shard.status(),
               source->name()));
  return Annotate(AddArrays(*shard, source, model), source->name());
}

// The name of the model's index, or of its only file.
absl::StatusOr<std::string> FindModel(const fs::path& folder) {
  const std::string shown = Printable(folder.native());
  std::vector<std::string> indexes;
  std::vector<std::string> files;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    // macOS leaves a hidden "._NAME" beside each file that it copies.
    if (name.starts_with('.')) continue;
    if (name.ends_with(kIndexEnding)) indexes.push_back(name);
    if (name.ends_with(kFileEnding)) files.push_back(name);
  }
  if (error) return SystemError(error.value(), shown);
  if (std::ranges::count(indexes, kIndexName)) return std::string(kIndexName);
  if (std::ranges::count(files, kFileName)) return std::string(kFileName);

  std::vector<std::string>& found = indexes.empty() ? files : indexes;
  std::ranges::sort(found);
  if (found.empty()) {
    return absl::InvalidArgumentError(
        absl::StrFormat("%s: the folder has no *%s and no *%s file", shown,
                        kIndexEnding, kFileEnding));
  }
  // Such as model-00001-of-00002.safetensors, from a download that stopped.
  if (indexes.empty() && found[0].find("-of-0") != std::string::npos) {
    return absl::DataLossError(
        absl::StrFormat("%s: the folder has the shard %s, but no *%s", shown,
                        Quoted(found[0]), kIndexEnding));
  }
  if (found.size() == 1) return found[0];
  return absl::InvalidArgumentError(absl::StrFormat(
      "%s: the folder has %d models, such as %s and %s; name one of them",
      shown, found.size(), Quoted(found[0]), Quoted(found[1])));
}

absl::StatusOr<std::shared_ptr<const Archive>> OpenIndex(const Source& source,
                                                         const fs::path& path) {
  Origin origin{std::string(kIndexFormat), path.filename()};
  const absl::StatusOr<ShardIndex> index = ReadIndex(source, origin.header);
  if (!index.ok()) return Annotate(index.status(), source.name());
  auto model = std::make_shared<ListArchive>(source.name(), kFormat, 0);
  const SideFiles files(path, SideFiles::Links::kAnywhere);
  std::vector<OpenedFile> shards;
  std::vector<torch::Shard> checkpoints;
  for (const auto& [name, arrays] : *index) {
    NDWIRE_ASSIGN_OR_RETURN(const auto shard,
                            OpenShard(files, name, arrays, source.name()));
    // The first shard tells the format of all.
    if (shards.empty() ? IsCheckpoint(*shard) : !checkpoints.empty()) {
      checkpoints.push_back({shard, arrays});
    } else {
      NDWIRE_RETURN_IF_ERROR(AddShard(shard, name, arrays, *model));
    }
    shards.emplace_back(path.parent_path() / name);
  }
  if (!checkpoints.empty()) {
    NDWIRE_ASSIGN_OR_RETURN(auto joined,
                            torch::JoinShards(source.name(), checkpoints));
    return WithFiles(std::move(joined), std::move(shards));
  }
  model->AddOrigin(std::move(origin));
  return WithFiles(std::move(model), std::move(shards));
}

}  // namespace

bool Recognize(const Input& input) {
  return LooksLikeFile(input.head) || LooksLikeIndex(input.head);
}

absl::StatusOr<std::shared_ptr<const Archive>> Open(const Input& input) {
  if (LooksLikeFile(input.head)) return OpenSingle(input.source, "");
  if (input.path) return OpenIndex(*input.source, *input.path);
  return absl::DataLossError(
      input.source->name() +
      ": it is JSON; an index of shards can be opened by its path only");
}

absl::StatusOr<std::shared_ptr<const Archive>> OpenFolder(
    const fs::path& folder) {
  NDWIRE_ASSIGN_OR_RETURN(const std::string name, FindModel(folder));
  NDWIRE_ASSIGN_OR_RETURN(const auto source, Source::Open(folder / name));
  NDWIRE_ASSIGN_OR_RETURN(auto model, name.ends_with(kIndexEnding)
                                          ? OpenIndex(*source, folder / name)
                                          : OpenSingle(source, name));
  return WithFiles(std::move(model), {OpenedFile(folder / name)});
}

}  // namespace ndwire::safetensors
