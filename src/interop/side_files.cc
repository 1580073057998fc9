#include "src/interop/side_files.h"

#include <algorithm>
#include <deque>
#include <mutex>
#include <string>
#include <system_error>
#include <utility>

#include "absl/strings/str_format.h"
#include "src/core/status.h"

namespace ndwire {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxOpenFiles = 32;

// Both are canonical. A folder that could not be resolved is empty.
bool IsWithin(const fs::path& path, const fs::path& folder) {
  return !folder.empty() &&
         std::ranges::mismatch(folder, path).in1 == folder.end();
}

}  // namespace

class SideFiles::OpenFiles {
 public:
  std::shared_ptr<const Source> Find(const fs::path& path) {
    const std::scoped_lock lock(mutex_);
    for (const auto& [name, source] : files_) {
      if (name == path.native()) return source;
    }
    return nullptr;
  }

  void Keep(const fs::path& path, std::shared_ptr<const Source> source) {
    const std::scoped_lock lock(mutex_);
    if (files_.size() == kMaxOpenFiles) files_.pop_front();
    files_.emplace_back(path.native(), std::move(source));
  }

 private:
  std::mutex mutex_;
  std::deque<std::pair<std::string, std::shared_ptr<const Source>>> files_;
};

class SideFiles::File final : public Source {
 public:
  File(const Source& opened, fs::path path, fs::file_time_type modified,
       std::shared_ptr<OpenFiles> open)
      : Source(opened.name(), opened.size()),
        path_(std::move(path)),
        modified_(modified),
        open_(std::move(open)) {}

  void Prefetch(uint64_t offset, uint64_t size) const override {
    if (const auto file = Reopen(); file.ok()) (*file)->Prefetch(offset, size);
  }

  absl::StatusOr<Buffer> Map(uint64_t offset, uint64_t size,
                             bool writable) const override {
    NDWIRE_ASSIGN_OR_RETURN(const auto file, Reopen());
    return file->Map(offset, size, writable);
  }

 private:
  absl::StatusOr<std::shared_ptr<const Source>> Reopen() const {
    if (auto file = open_->Find(path_)) return file;
    NDWIRE_ASSIGN_OR_RETURN(auto file, Source::Open(path_));
    std::error_code ignored;  // Gives a time that no file has.
    if (file->size() != size() ||
        fs::last_write_time(path_, ignored) != modified_) {
      return absl::DataLossError(
          absl::StrFormat("%s has changed since the model was opened", name()));
    }
    open_->Keep(path_, file);
    return file;
  }

  absl::Status Fetch(uint64_t offset, std::span<std::byte> out) const override {
    NDWIRE_ASSIGN_OR_RETURN(const auto file, Reopen());
    return Annotate(file->Read(offset, out), name());
  }

  fs::path path_;
  fs::file_time_type modified_;
  std::shared_ptr<OpenFiles> open_;
};

bool StaysInFolder(std::string_view path) {
  const fs::path parts(path);
  return parts.is_relative() && parts.has_filename() &&
         parts.filename() != "." && path.find('\0') == path.npos &&
         std::find(parts.begin(), parts.end(), "..") == parts.end();
}

SideFiles::SideFiles(const fs::path& main_file, Links links)
    : main_file_(main_file),
      links_(links),
      open_(std::make_shared<OpenFiles>()) {}

absl::StatusOr<std::shared_ptr<const Source>> SideFiles::Open(
    std::string_view name) const {
  if (!StaysInFolder(name)) {
    return absl::DataLossError(absl::StrFormat(
        "the path %s must name a file in the model's folder", Quoted(name)));
  }
  // The main file's own link is not resolved: in a Hugging Face cache, links
  // lie side by side, to files that do not have their names.
  const fs::path path = main_file_.parent_path() / name;
  std::error_code ignored;  // Source::Open reports the cause.
  if (const fs::file_status status = fs::status(path, ignored);
      fs::exists(status)) {
    if (links_ == Links::kNearby && !IsNearby(path)) {
      return absl::DataLossError(absl::StrFormat(
          "%s is a symbolic link that leads out of the model's folder",
          Printable(path.native())));
    }
    // Opening a pipe would wait for ever.
    if (fs::is_other(status)) {
      return absl::DataLossError(Printable(path.native()) +
                                 " is not a regular file");
    }
  }
  const fs::file_time_type modified = fs::last_write_time(path, ignored);
  NDWIRE_ASSIGN_OR_RETURN(const auto opened, Source::Open(path));
  const fs::path absolute = fs::absolute(path, ignored);
  open_->Keep(absolute, opened);
  return std::make_shared<File>(*opened, absolute, modified, open_);
}

bool SideFiles::IsNearby(const fs::path& path) const {
  std::error_code ignored;
  const fs::path real = fs::canonical(path, ignored);
  const fs::path folder =
      fs::canonical(main_file_.parent_path() / ".", ignored);
  if (IsWithin(real, folder) ||
      real.parent_path() == fs::canonical(main_file_, ignored).parent_path()) {
    return true;
  }
  for (fs::path up = folder; up.has_relative_path(); up = up.parent_path()) {
    if (up.filename() == "snapshots" &&
        IsWithin(real, up.parent_path() / "blobs")) {
      return true;
    }
  }
  return false;
}

}  // namespace ndwire
