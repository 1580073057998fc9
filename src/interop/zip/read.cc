#include <algorithm>
#include <string_view>
#include <utility>

#include "absl/strings/str_format.h"
#include "src/core/status.h"
#include "src/interop/window.h"
#include "src/interop/zip/callback.h"
#include "src/interop/zip/entry.h"
#include "src/interop/zip/inflate.h"
#include "src/interop/zip/zip.h"

namespace ndwire::zip {
namespace {

class InputFile final : public Callback {
 public:
  explicit InputFile(const Source& source) : window_(source) {}

  // libzip does not tell where an entry's bytes start, so this has it read the
  // first of them, and sees where it does.
  absl::StatusOr<uint64_t> Locate(zip_t* zip, zip_uint64_t index) {
    const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(
        zip_fopen_index(zip, index, ZIP_FL_COMPRESSED), zip_fclose);
    if (!file) return Explain(zip_get_error(zip));
    char first = 0;
    if (zip_fread(file.get(), &first, 1) != 1) {
      return Explain(zip_file_get_error(file.get()));
    }
    return last_read_;
  }

 private:
  zip_int64_t Serve(zip_source_cmd_t command, void* data,
                    zip_uint64_t size) override {
    const uint64_t end = window_.source().size();
    switch (command) {
      case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_SEEKABLE;
      case ZIP_SOURCE_STAT:
        return Stat(end, data);
      case ZIP_SOURCE_SEEK:
        return Seek(position_, end, data, size);
      case ZIP_SOURCE_TELL:
        return static_cast<zip_int64_t>(position_);
      case ZIP_SOURCE_READ:
        size = std::min<uint64_t>(size, end - position_);
        last_read_ = std::exchange(position_, position_ + size);
        return Answer(
            window_.Read(last_read_, {static_cast<std::byte*>(data), size}),
            size);
      default:
        return 0;
    }
  }

  Window window_;
  zip_uint64_t position_ = 0;
  uint64_t last_read_ = 0;
};

absl::StatusOr<std::shared_ptr<const Entry>> OpenEntry(
    const zip_stat_t& stat, uint64_t offset,
    const std::shared_ptr<const Source>& source,
    const std::shared_ptr<RecentBlocks>& recent) {
  NDWIRE_RETURN_IF_ERROR(source->CheckRange(offset, stat.comp_size));
  if (stat.comp_method == ZIP_CM_DEFLATE) {
    NDWIRE_ASSIGN_OR_RETURN(
        auto bytes,
        Inflate(source, {offset, stat.comp_size}, stat.size, recent));
    return std::make_shared<Entry>(stat.name, std::move(bytes), 0, stat.size,
                                   stat.crc);
  }
  if (stat.size != stat.comp_size) {
    return absl::DataLossError(absl::StrFormat(
        "it is stored in %d bytes, but has %d", stat.comp_size, stat.size));
  }
  return std::make_shared<Entry>(stat.name, source, offset, stat.size,
                                 stat.crc);
}

absl::Status CheckMethod(const zip_stat_t& stat) {
  if (stat.encryption_method != ZIP_EM_NONE) {
    return absl::UnimplementedError("it is encrypted");
  }
  if (stat.comp_method == ZIP_CM_STORE || stat.comp_method == ZIP_CM_DEFLATE) {
    return absl::OkStatus();
  }
  return absl::UnimplementedError(absl::StrFormat(
      "its compression method is %d, but must be 0 (stored) or 8 (deflate)",
      stat.comp_method));
}

}  // namespace

absl::StatusOr<Directory> Read(const std::shared_ptr<const Source>& source) {
  InputFile file(*source);
  NDWIRE_ASSIGN_OR_RETURN(const Handle zip, file.Open(ZIP_RDONLY));
  const auto recent = std::make_shared<RecentBlocks>();
  Directory directory;
  std::vector<std::shared_ptr<const Entry>> entries;
  uint64_t stored = 0;
  const auto add = [&](const zip_stat_t& stat) -> absl::Status {
    NDWIRE_RETURN_IF_ERROR(CheckMethod(stat));
    uint64_t offset = 0;
    if (stat.comp_size > 0) {
      NDWIRE_ASSIGN_OR_RETURN(offset, file.Locate(zip.get(), stat.index));
    }
    NDWIRE_ASSIGN_OR_RETURN(auto entry,
                            OpenEntry(stat, offset, source, recent));
    // Entries that share their bytes would let a small file cost any time.
    stored += stat.comp_size;
    if (stored > source->size()) {
      return absl::DataLossError("it overlaps another entry");
    }
    directory.files.push_back({stat.name, entry});
    entries.push_back(std::move(entry));
    return absl::OkStatus();
  };
  for (zip_int64_t i = 0; i < zip_get_num_entries(zip.get(), 0); ++i) {
    zip_stat_t stat;
    if (zip_stat_index(zip.get(), i, 0, &stat) != 0) {
      return file.Explain(zip_get_error(zip.get()));
    }
    const std::string_view path = stat.name;
    // The Finder of macOS adds a "._NAME" for each file that it packs.
    const bool finders = path.starts_with("__MACOSX/") &&
                         path.substr(path.rfind('/')).starts_with("/._");
    if (path.ends_with('/') || finders) continue;
    if (const absl::Status status = add(stat); !status.ok()) {
      return Annotate(status, "zip entry " + Quoted(path));
    }
  }
  directory.check = [entries = std::move(entries)]() -> absl::Status {
    for (const auto& entry : entries) NDWIRE_RETURN_IF_ERROR(entry->Check());
    return absl::OkStatus();
  };
  return directory;
}

}  // namespace ndwire::zip
