#ifndef NDWIRE_SRC_INTEROP_LIST_ARCHIVE_H_
#define NDWIRE_SRC_INTEROP_LIST_ARCHIVE_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "src/interop/raw_array.h"
#include "src/io/archive.h"

namespace ndwire {

// The archive of every foreign format: its parser lists the arrays here, and
// then hands it out as const.
//
// Adding gives DataLoss for a name that is taken or not UTF-8, and for a layout
// that leaves its source. Errors name the array; the caller adds the file.
class ListArchive : public Archive {
 public:
  // Makes an array whose info has the name and the tie of `info`. It may point
  // into the function's captures. Thread-safe.
  using Opener =
      std::function<absl::StatusOr<std::unique_ptr<StoredArray>>(ArrayInfo)>;

  // Opens an array of another archive, which must outlive the result, under the
  // name that it has there.
  static Opener Borrow(const Archive& archive, size_t index) {
    return [&archive, index](const ArrayInfo&) { return archive.Array(index); };
  }

  // `format` is a literal.
  ListArchive(std::string name, std::string_view format, uint64_t stored_bytes)
      : name_(std::move(name)), format_(format), stored_bytes_(stored_bytes) {}

  absl::Status Add(std::string name, Opener opener);
  absl::Status Add(std::string name, RawLayout layout);
  absl::Status Add(std::string name, Tensor tensor);
  // A second name for the array at `target`.
  absl::Status AddTie(std::string name, size_t target);
  // All arrays of `tree`, which becomes the skeleton. Equal views are tied.
  absl::Status AddTree(const Tree& tree);

  // Without one, the archive is a flat dict. For a format of one nameless
  // array, add that as "" and give a Tensor().
  void set_skeleton(Tree skeleton) { skeleton_ = std::move(skeleton); }
  // What CheckStructure does.
  void set_check(std::function<absl::Status()> check) {
    check_ = std::move(check);
  }
  Metadata& mutable_metadata() { return metadata_; }
  void AddOrigin(Origin origin) { origins_.push_back(std::move(origin)); }
  // The size of a further file.
  void AddStoredBytes(uint64_t bytes) { stored_bytes_ += bytes; }

  const std::string& name() const override { return name_; }
  std::string_view format() const override { return format_; }
  uint64_t stored_bytes() const override { return stored_bytes_; }
  const Metadata& metadata() const override { return metadata_; }
  absl::StatusOr<std::vector<Origin>> origins() const override {
    return origins_;
  }

  size_t size() const override { return entries_.size(); }
  absl::StatusOr<std::optional<size_t>> Find(
      std::string_view name) const override;
  absl::StatusOr<std::unique_ptr<StoredArray>> Array(
      size_t index) const override;
  absl::StatusOr<std::string> NameOf(size_t index) const override {
    return entries_[index].name;
  }
  absl::StatusOr<std::optional<Tree>> Skeleton() const override {
    return skeleton_;
  }
  absl::Status CheckStructure() const override {
    return check_ ? check_() : absl::OkStatus();
  }

 private:
  struct Entry {
    std::string name;
    // Empty for a tie.
    Opener opener;
    const Entry* tied_to = nullptr;
  };

  std::string name_;
  std::string_view format_;
  uint64_t stored_bytes_;
  std::deque<Entry> entries_;  // Never moved: `by_name_` points into them.
  absl::flat_hash_map<std::string_view, size_t> by_name_;
  std::optional<Tree> skeleton_;
  Metadata metadata_;
  std::vector<Origin> origins_;
  std::function<absl::Status()> check_;
};

}  // namespace ndwire

#endif  // NDWIRE_SRC_INTEROP_LIST_ARCHIVE_H_
