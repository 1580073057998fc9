#include "src/interop/safetensors/archive.h"

#include <bit>
#include <system_error>

#include "absl/strings/str_format.h"
#include "src/core/status.h"
#include "src/format/chunk_grid.h"
#include "src/simd/copy.h"

namespace ndwire::safetensors {
namespace {

constexpr size_t kMaxOpenShards = 32;

ArrayInfo Describe(const Entry& entry) {
  ArrayInfo info;
  info.name = entry.name;
  info.dtype = entry.type->dtype;
  info.shape = entry.shape;
  info.strides = DenseStrides(entry.shape);
  info.chunk_shape =
      ChunkGrid::Bands(info.shape, info.strides, DTypeSize(entry.type->dtype));
  info.codec = "raw";
  info.decoded_bytes = info.stored_bytes = entry.size;
  if (entry.type->packed()) {
    info.readable = absl::UnimplementedError(absl::StrFormat(
        "ndwire cannot read safetensors' packed type %s", entry.type->name));
  }
  return info;
}

}  // namespace

class Model::Stored final : public StoredArray {
 public:
  Stored(const Model& model, Place place)
      : model_(model),
        shard_(place.shard),
        start_(model.shards_[shard_].data_start() + place.entry->offset),
        type_(Info(place.entry->type->dtype)),
        info_(Describe(*place.entry)),
        grid_(info_.shape, info_.strides, info_.chunk_shape) {}

  const ArrayInfo& info() const override { return info_; }

  absl::Status ReadChunk(uint64_t chunk, std::span<std::byte> out,
                         Stores /*stores*/) const override {
    NDWIRE_RETURN_IF_ERROR(info_.readable);
    NDWIRE_ASSIGN_OR_RETURN(const auto source, model_.SourceOf(shard_));
    const absl::Status status = source->Read(Offset(chunk), out);
    if (!status.ok()) {
      return model_.index_ ? Annotate(status, source->name()) : status;
    }
    if constexpr (std::endian::native == std::endian::big) {
      const size_t width = DTypeSize(type_.component);
      simd::SwapBytes(out.data(), out.data(), out.size() / width, width);
    }
    return absl::OkStatus();
  }

  void Prefetch(uint64_t chunk) const override {
    if (const auto source = model_.SourceOf(shard_); source.ok()) {
      (*source)->Prefetch(Offset(chunk), grid_.elements(chunk) * type_.size);
    }
  }

 private:
  uint64_t Offset(uint64_t chunk) const {
    return start_ + grid_.first_element(chunk) * type_.size;
  }

  const Model& model_;
  size_t shard_;
  uint64_t start_;
  const DTypeInfo& type_;
  ArrayInfo info_;
  ChunkGrid grid_;
};

void Model::Add(Shard shard, std::shared_ptr<const Source> source) {
  const size_t number = shards_.size();
  const Header& header = shards_.emplace_back(std::move(shard)).header;
  by_name_.reserve(arrays_.size() + header.entries.size());
  for (const Entry& entry : header.entries) {
    by_name_.emplace(entry.name, arrays_.size());
    arrays_.push_back({number, &entry});
  }
  metadata_.insert(header.metadata.begin(), header.metadata.end());
  stored_bytes_ += source->size();
  KeepOpen(number, std::move(source));
}

absl::StatusOr<std::vector<Origin>> Model::origins() const {
  std::vector<Origin> origins;
  origins.reserve(shards_.size() + 1);
  for (const Shard& shard : shards_) origins.push_back(shard.origin);
  if (index_) origins.push_back(*index_);
  return origins;
}

absl::StatusOr<std::optional<size_t>> Model::Find(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? std::nullopt : std::optional(found->second);
}

absl::StatusOr<std::unique_ptr<StoredArray>> Model::Array(size_t index) const {
  return std::make_unique<Stored>(*this, arrays_[index]);
}

absl::StatusOr<std::shared_ptr<const Source>> Model::SourceOf(
    size_t shard) const {
  const std::lock_guard lock(mutex_);
  for (const auto& [number, source] : open_) {
    if (number == shard) return source;
  }
  const Shard& file = shards_[shard];
  NDWIRE_ASSIGN_OR_RETURN(auto source, Source::Open(file.path));
  std::error_code ignored;  // Gives a time that no file has.
  if (source->size() != file.size() ||
      std::filesystem::last_write_time(file.path, ignored) != file.modified) {
    return absl::DataLossError(absl::StrFormat(
        "%s has changed since the model was opened", source->name()));
  }
  KeepOpen(shard, source);
  return source;
}

void Model::KeepOpen(size_t shard, std::shared_ptr<const Source> source) const {
  if (open_.size() == kMaxOpenShards) open_.pop_front();
  open_.emplace_back(shard, std::move(source));
}

}  // namespace ndwire::safetensors
