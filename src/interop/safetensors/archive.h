#ifndef NDWIRE_SRC_INTEROP_SAFETENSORS_ARCHIVE_H_
#define NDWIRE_SRC_INTEROP_SAFETENSORS_ARCHIVE_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "src/interop/safetensors/header.h"
#include "src/io/archive.h"
#include "src/io/source.h"

namespace ndwire::safetensors {

// One file, checked against its header.
struct Shard {
  Origin origin;
  Header header;
  // Where it can be opened again, and how to tell that it has not changed.
  std::filesystem::path path;
  std::filesystem::file_time_type modified;

  uint64_t data_start() const { return kLengthBytes + origin.header.size(); }
  uint64_t size() const { return data_start() + header.data_bytes(); }
};

// The arrays of one file, or of all shards of a model.
class Model final : public Archive {
 public:
  Model(std::string name, std::optional<Origin> index)
      : name_(std::move(name)), index_(std::move(index)) {}

  // No array of `shard` may have been added before. Where shards disagree on a
  // metadata value, the first one's counts.
  void Add(Shard shard, std::shared_ptr<const Source> source);

  const std::string& name() const override { return name_; }
  std::string_view format() const override { return kFormat; }
  uint64_t stored_bytes() const override { return stored_bytes_; }
  const Metadata& metadata() const override { return metadata_; }
  absl::StatusOr<std::vector<Origin>> origins() const override;

  size_t size() const override { return arrays_.size(); }
  absl::StatusOr<std::optional<size_t>> Find(
      std::string_view name) const override;
  absl::StatusOr<std::unique_ptr<StoredArray>> Array(
      size_t index) const override;

 private:
  class Stored;
  struct Place {
    size_t shard;
    const Entry* entry;
  };

  // A model may have more shards than a process may have open files, so the
  // one opened longest ago is closed to make room.
  absl::StatusOr<std::shared_ptr<const Source>> SourceOf(size_t shard) const;
  void KeepOpen(size_t shard, std::shared_ptr<const Source> source) const;

  std::string name_;
  std::optional<Origin> index_;
  std::deque<Shard> shards_;  // Never moved: the members below point into them.
  std::vector<Place> arrays_;
  absl::flat_hash_map<std::string_view, size_t> by_name_;
  Metadata metadata_;
  uint64_t stored_bytes_ = 0;

  mutable std::mutex mutex_;
  mutable std::deque<std::pair<size_t, std::shared_ptr<const Source>>> open_;
};

}  // namespace ndwire::safetensors

#endif  // NDWIRE_SRC_INTEROP_SAFETENSORS_ARCHIVE_H_
