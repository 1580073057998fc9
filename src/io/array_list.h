#ifndef NDWIRE_SRC_IO_ARRAY_LIST_H_
#define NDWIRE_SRC_IO_ARRAY_LIST_H_

#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "src/format/index.h"
#include "src/io/archive.h"
#include "src/io/source.h"

namespace ndwire {

// The arrays of a file that is being edited. A change makes a new index on top
// of the last, so one that fails leaves no trace, and readers keep theirs.
//
// Of arrays that are tied, the first in the list holds the elements.
class ArrayList {
 public:
  explicit ArrayList(std::shared_ptr<const Index> index)
      : index_(std::move(index)) {}

  const std::shared_ptr<const Index>& index() const { return index_; }
  // The arrays as they are now, without tree or metadata.
  std::shared_ptr<const Archive> Snapshot(
      std::shared_ptr<const Source> source) const;

  // Drops the arrays named `dropped`, and adds those of `written`, whose names
  // are then free. One that replaces one of its name takes its place.
  absl::Status Replace(std::span<const std::string> dropped,
                       const Index& written);
  // The array moves to the end. `to` is free.
  absl::Status Rename(const std::string& from, const std::string& to);

 private:
  class Edit;

  absl::StatusOr<size_t> PlaceOf(std::string_view name) const;
  absl::Status NoteIfTied(const Index::Array& array);
  // The places and names of the arrays that are tied to `name`.
  absl::StatusOr<std::map<size_t, std::string>> TiesTo(const std::string& name);
  absl::Status Apply(const Index::Changes& changes);

  std::shared_ptr<const Index> index_;
  // For each array, all that were ever tied to it. Made when first needed.
  std::optional<std::map<std::string, std::set<std::string>>> ties_;
};

}  // namespace ndwire

#endif  // NDWIRE_SRC_IO_ARRAY_LIST_H_
