// Archives that add to another: the files that it was read from, or its base.

#ifndef NDWIRE_SRC_IO_WRAPPED_ARCHIVE_H_
#define NDWIRE_SRC_IO_WRAPPED_ARCHIVE_H_

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "src/io/archive.h"
#include "src/io/file_id.h"

namespace ndwire {

// A file that has just been opened. It is known again under any name, and so
// is one that takes its place, as Compact's does.
class OpenedFile {
 public:
  OpenedFile() = default;
  explicit OpenedFile(const std::filesystem::path& path);
  explicit OpenedFile(int descriptor) : id_(descriptor) {}

  bool Is(const FileId& file) const {
    return id_.SameAs(file) || FileId(path_).SameAs(file);
  }

 private:
  FileId id_;
  std::filesystem::path path_;
};

// `archive`, which was read from `files` and perhaps others.
std::shared_ptr<const Archive> WithFiles(std::shared_ptr<const Archive> archive,
                                         std::vector<OpenedFile> files);

// Whether the values of `archive` come from `file`, or are deltas on those.
bool NeedsFile(const Archive& archive, const FileId& file);

// What lies within all the wrappings of `archive`.
const Archive& Unwrapped(const Archive& archive);

// Passes every call on.
class WrappedArchive : public Archive {
 public:
  explicit WrappedArchive(std::shared_ptr<const Archive> inner)
      : inner_(std::move(inner)) {}

  const Archive& inner() const { return *inner_; }
  // As NeedsFile, but of this wrapping alone.
  virtual bool Needs(const FileId& file) const = 0;

  const std::string& name() const override { return inner_->name(); }
  std::string_view format() const override { return inner_->format(); }
  uint64_t stored_bytes() const override { return inner_->stored_bytes(); }
  const Metadata& metadata() const override { return inner_->metadata(); }
  absl::StatusOr<std::vector<Origin>> origins() const override {
    return inner_->origins();
  }
  size_t size() const override { return inner_->size(); }
  absl::StatusOr<std::optional<size_t>> Find(
      std::string_view name) const override {
    return inner_->Find(name);
  }
  absl::StatusOr<std::unique_ptr<StoredArray>> Array(
      size_t index) const override {
    return inner_->Array(index);
  }
  absl::StatusOr<std::string> NameOf(size_t index) const override {
    return inner_->NameOf(index);
  }
  absl::StatusOr<std::optional<Tree>> Skeleton() const override {
    return inner_->Skeleton();
  }
  absl::Status CheckStructure() const override {
    return inner_->CheckStructure();
  }

 private:
  std::shared_ptr<const Archive> inner_;
};

}  // namespace ndwire

#endif  // NDWIRE_SRC_IO_WRAPPED_ARCHIVE_H_
