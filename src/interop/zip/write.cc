#include <algorithm>
#include <cstring>
#include <ctime>
#include <deque>
#include <tuple>
#include <utility>

#include "src/core/status.h"
#include "src/interop/zip/callback.h"
#include "src/interop/zip/zip.h"

namespace ndwire::zip {
namespace {

// libzip writes a few kilobytes at a time, and goes back to finish the header
// of each entry.
class OutputFile final : public Callback {
 public:
  explicit OutputFile(Sink& sink) : sink_(sink) { held_.reserve(2 * kHeld); }

  absl::Status Flush() {
    NDWIRE_RETURN_IF_ERROR(sink_.Write(flushed_, held_));
    flushed_ += held_.size();
    held_.clear();
    return absl::OkStatus();
  }

 private:
  static constexpr size_t kHeld = size_t{256} << 10;

  absl::Status Write(std::span<const std::byte> bytes) {
    const uint64_t offset = std::exchange(position_, position_ + bytes.size());
    const uint64_t end = flushed_ + held_.size();
    if (offset == end) {
      held_.insert(held_.end(), bytes.begin(), bytes.end());
      return held_.size() < kHeld ? absl::OkStatus() : Flush();
    }
    if (offset >= flushed_ && position_ <= end) {
      std::ranges::copy(bytes, &held_[offset - flushed_]);
      return absl::OkStatus();
    }
    NDWIRE_RETURN_IF_ERROR(Flush());
    flushed_ = std::max<uint64_t>(flushed_, position_);
    return sink_.Write(offset, bytes);
  }

  zip_int64_t Serve(zip_source_cmd_t command, void* data,
                    zip_uint64_t size) override {
    switch (command) {
      case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_WRITABLE;
      case ZIP_SOURCE_STAT:
        return Stat(0, data);
      case ZIP_SOURCE_SEEK_WRITE:
        return Seek(position_, flushed_ + held_.size(), data, size);
      case ZIP_SOURCE_TELL_WRITE:
        return static_cast<zip_int64_t>(position_);
      case ZIP_SOURCE_WRITE:
        return Answer(Write({static_cast<std::byte*>(data), size}), size);
      default:
        return 0;
    }
  }

  Sink& sink_;
  zip_uint64_t position_ = 0;
  uint64_t flushed_ = 0;
  // What follows the flushed bytes.
  std::vector<std::byte> held_;
};

class Content final : public Callback {
 public:
  Content(size_t index, uint64_t size, const NextBytes& next, time_t time)
      : index_(index), size_(size), left_(size), next_(next), time_(time) {}

 private:
  zip_int64_t Read(void* data, size_t size) {
    if (left_ == 0) return 0;
    if (ready_.empty()) {
      const absl::StatusOr<std::span<const std::byte>> bytes = next_(index_);
      if (!bytes.ok()) return Answer(bytes.status(), 0);
      ready_ = *bytes;
    }
    size = std::min(size, ready_.size());
    std::memcpy(data, ready_.data(), size);
    ready_ = ready_.subspan(size);
    left_ -= size;
    return static_cast<zip_int64_t>(size);
  }

  zip_int64_t Serve(zip_source_cmd_t command, void* data,
                    zip_uint64_t size) override {
    if (command == ZIP_SOURCE_SUPPORTS) return ZIP_SOURCE_SUPPORTS_READABLE;
    if (command == ZIP_SOURCE_READ) return Read(data, size);
    if (command != ZIP_SOURCE_STAT) return 0;
    const zip_int64_t result = Stat(size_, data);
    static_cast<zip_stat_t*>(data)->valid |= ZIP_STAT_MTIME;
    static_cast<zip_stat_t*>(data)->mtime = time_;
    return result;
  }

  size_t index_;
  uint64_t size_;
  uint64_t left_;
  const NextBytes& next_;
  time_t time_;
  std::span<const std::byte> ready_;
};

// Zip files hold local times. This one is the same bytes in every time zone.
time_t FixedTime() {
  std::tm noon = {};
  noon.tm_year = 80;
  noon.tm_mday = 1;
  noon.tm_hour = 12;
  noon.tm_isdst = -1;
  return std::mktime(&noon);
}

}  // namespace

absl::Status Write(std::span<const NewFile> files, const NextBytes& next,
                   bool deflate, Sink& sink) {
  if (files.empty()) {
    // libzip would write nothing, instead of an empty list of entries.
    constexpr char kEmpty[22] = "PK\x05\x06";
    return sink.Write(0, std::as_bytes(std::span(kEmpty)));
  }
  OutputFile out(sink);
  std::deque<Content> contents;
  NDWIRE_ASSIGN_OR_RETURN(Handle zip, out.Open(ZIP_CREATE | ZIP_TRUNCATE));
  const time_t time = FixedTime();
  constexpr int kLevel = 6;  // As NumPy's.
  constexpr zip_uint32_t kFileMode = 0100644;
  for (const auto& [path, size] : files) {
    const size_t index = contents.size();
    zip_source_t* const source =
        contents.emplace_back(index, size, next, time).NewSource();
    const bool added =
        zip_file_add(zip.get(), path.c_str(), source, ZIP_FL_ENC_UTF_8) >= 0;
    if (!added) zip_source_free(source);
    if (!added ||
        zip_set_file_compression(zip.get(), index,
                                 deflate ? ZIP_CM_DEFLATE : ZIP_CM_STORE,
                                 deflate ? kLevel : 0) != 0 ||
        zip_file_set_external_attributes(zip.get(), index, 0, ZIP_OPSYS_UNIX,
                                         kFileMode << 16) != 0) {
      return out.Explain(zip_get_error(zip.get()));
    }
  }
  if (zip_close(zip.get()) != 0) {
    for (const Content& content : contents) {
      NDWIRE_RETURN_IF_ERROR(content.failure());
    }
    return out.Explain(zip_get_error(zip.get()));
  }
  std::ignore = zip.release();  // Closing has freed it.
  return out.Flush();
}

}  // namespace ndwire::zip
