#include "src/interop/safetensors/plan.h"

#include <algorithm>
#include <iterator>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_format.h"
#include "src/core/status.h"
#include "src/interop/safetensors/contents.h"
#include "src/interop/side_files.h"

namespace ndwire::safetensors {
namespace {

// Lays `file.header` out as the safetensors library would.
absl::Status MakeCanonical(PlannedFile& file) {
  std::ranges::sort(file.header.entries, [](const Entry& a, const Entry& b) {
    return std::tie(b.type, a.name) < std::tie(a.type, b.name);
  });
  uint64_t offset = 0;
  for (Entry& entry : file.header.entries) {
    entry.offset = offset;
    offset += entry.size;
  }
  file.json = FormatHeader(file.header);
  if (file.json.size() <= kMaxJsonBytes) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrFormat(
      "the header would take %d bytes, but safetensors allows %d",
      file.json.size(), kMaxJsonBytes));
}

// The model that `origins` describe, or nothing if they are not a whole one.
// They are as untrusted as the file that carried them.
std::optional<Plan> Recall(std::vector<Origin> origins) {
  Plan plan;
  for (Origin& origin : origins) {
    if (origin.header.size() > kMaxJsonBytes) return std::nullopt;
    if (origin.format == kIndexFormat) {
      plan.index = std::move(origin);
    } else if (origin.format == kFormat) {
      absl::StatusOr<Header> header = ParseHeader(origin.header);
      if (!header.ok()) return std::nullopt;
      plan.files.push_back({std::move(origin.name), std::move(origin.header),
                            *std::move(header)});
    }
  }
  if (!plan.index) {
    return plan.files.size() == 1 ? std::optional(std::move(plan))
                                  : std::nullopt;
  }
  const absl::StatusOr<ShardIndex> index = ParseIndex(plan.index->header);
  if (!index.ok() ||
      !std::ranges::equal(*index, plan.files,
                          [](const auto& shard, const PlannedFile& file) {
                            return shard.first == file.name &&
                                   CheckShard(file.header, shard.second).ok();
                          })) {
    return std::nullopt;
  }
  return plan;
}

std::string IndexOf(const std::vector<PlannedFile>& files) {
  ShardIndex index;
  uint64_t data_bytes = 0;
  for (const PlannedFile& file : files) {
    data_bytes += file.header.data_bytes();
    for (const Entry& entry : file.header.entries) {
      index[file.name].push_back(entry.name);
    }
  }
  return FormatIndex(index, data_bytes);
}

// The files that `archive` came from, if they had the same arrays by name. Any
// header or index that no longer describes `contents` is written anew.
absl::StatusOr<std::optional<Plan>> Restore(const Archive& archive,
                                            const Header& contents) {
  NDWIRE_ASSIGN_OR_RETURN(std::vector<Origin> origins, archive.origins());
  std::optional<Plan> plan = Recall(std::move(origins));
  if (!plan) return std::nullopt;

  Metadata metadata;
  for (const PlannedFile& file : plan->files) {
    metadata.insert(file.header.metadata.begin(), file.header.metadata.end());
  }
  const bool same_metadata = metadata == contents.metadata;
  if (!same_metadata && plan->files.empty()) return std::nullopt;

  absl::flat_hash_map<std::string_view, const Entry*> unplaced;
  for (const Entry& entry : contents.entries) unplaced[entry.name] = &entry;
  bool same_model = true;
  for (PlannedFile& file : plan->files) {
    bool same_file = true;
    for (Entry& entry : file.header.entries) {
      const auto node = unplaced.extract(entry.name);
      if (!node) return std::nullopt;
      const Entry& now = *node.mapped();
      if (entry.type == now.type && entry.shape == now.shape) continue;
      entry = now;
      same_file = same_model = false;
    }
    if (same_file && same_metadata) continue;
    if (!same_metadata) file.header.metadata = contents.metadata;
    NDWIRE_RETURN_IF_ERROR(MakeCanonical(file));
  }
  if (!unplaced.empty()) return std::nullopt;
  if (plan->index && !same_model) plan->index->header = IndexOf(plan->files);
  return plan;
}

absl::StatusOr<Plan> Split(Header contents, uint64_t shard_bytes) {
  Plan plan;
  plan.files.emplace_back();
  uint64_t filled = 0;
  for (Entry& entry : contents.entries) {
    if (filled > 0 && filled + entry.size > shard_bytes) {
      plan.files.emplace_back();
      filled = 0;
    }
    filled += entry.size;
    plan.files.back().header.entries.push_back(std::move(entry));
  }
  const size_t count = plan.files.size();
  for (size_t i = 0; i < count; ++i) {
    PlannedFile& file = plan.files[i];
    file.name = count == 1 ? std::string(kFileName)
                           : absl::StrFormat("model-%05d-of-%05d%s", i + 1,
                                             count, kFileEnding);
    file.header.metadata = contents.metadata;
    NDWIRE_RETURN_IF_ERROR(MakeCanonical(file));
  }
  if (count > 1) {
    plan.index = Origin{std::string(kIndexFormat), std::string(kIndexName),
                        IndexOf(plan.files)};
  }
  return plan;
}

// A name that came out of a file may replace nothing but a part of a model.
bool IsModelFile(std::string_view name, std::string_view ending) {
  return StaysInFolder(name) && name.ends_with(ending);
}

}  // namespace

absl::StatusOr<PlannedFile> PlanFile(const Archive& archive,
                                     const ConvertOptions& options) {
  NDWIRE_ASSIGN_OR_RETURN(Header contents, ListContents(archive, options));
  NDWIRE_ASSIGN_OR_RETURN(std::optional<Plan> plan, Restore(archive, contents));
  if (plan && plan->files.size() == 1) return std::move(plan->files[0]);
  PlannedFile file{.header = std::move(contents)};
  NDWIRE_RETURN_IF_ERROR(MakeCanonical(file));
  return file;
}

absl::StatusOr<Plan> PlanFolder(const Archive& archive,
                                const ConvertOptions& options) {
  NDWIRE_ASSIGN_OR_RETURN(Header contents, ListContents(archive, options));
  const uint64_t shard_bytes = options.shard_bytes.value_or(kShardBytes);
  if (options.shard_bytes) return Split(std::move(contents), shard_bytes);
  NDWIRE_ASSIGN_OR_RETURN(std::optional<Plan> plan, Restore(archive, contents));
  if (!plan) return Split(std::move(contents), shard_bytes);
  const auto well_named = [](const PlannedFile& file) {
    return IsModelFile(file.name, kFileEnding);
  };
  if (!plan->index) {
    if (!well_named(plan->files[0])) plan->files[0].name = kFileName;
    return *std::move(plan);
  }
  if (!std::ranges::all_of(plan->files, well_named)) {
    return Split(std::move(contents), shard_bytes);
  }
  // Variants are named like model.safetensors.index.fp16.json.
  std::string& name = plan->index->name;
  if (!IsModelFile(name, ".json") || name.find("index") == name.npos ||
      name.find('/') != name.npos) {
    name = kIndexName;
  }
  return *std::move(plan);
}

}  // namespace ndwire::safetensors
