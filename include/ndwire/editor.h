// Changing an .ndw file in place. status.h lists the errors.

#ifndef NDWIRE_EDITOR_H_
#define NDWIRE_EDITOR_H_

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "ndwire/options.h"
#include "ndwire/reader.h"
#include "ndwire/tree.h"

namespace ndwire {

// A file has one Editor or Compact at a time, among all processes.
enum class WhenBusy : uint8_t {
  // With the errno EWOULDBLOCK.
  kRefuse,
  // Meanwhile the progress callback is told (0, 1), and can cancel.
  kWait,
};

// Appends its changes, so that they cost their own size and not the file's.
// Nobody else sees any of them until Commit, and after an error or a crash the
// file holds what it did. A Reader keeps what it saw when it was opened.
//
// Not thread-safe, and of no use in a child after fork. A call other than
// Commit that fails changes nothing, and the edit can go on.
class Editor {
 public:
  // A file that is missing or has no bytes is begun. `options` are for the new
  // arrays, and their metadata is added to the file's.
  static absl::StatusOr<Editor> Open(const std::filesystem::path& path,
                                     WriteOptions options = {},
                                     WhenBusy when_busy = WhenBusy::kRefuse);

  Editor(Editor&&) noexcept;
  Editor& operator=(Editor&&) noexcept;
  // Discards what is not committed.
  ~Editor();

  Metadata& metadata();
  // The arrays as they are now, by name: without tree or metadata.
  Reader arrays() const;

  // A name is a path in the file's tree. If it leads to a node, `value` takes
  // its place; if not, it joins the deepest dict or list on the way, with the
  // rest of the name as its key. Arrays tied to one that is replaced or removed
  // keep their elements. The call is done with `value` when it returns.
  absl::Status Set(std::string_view name, const Tree& value);
  // Any node but the root. An item of a tuple, or of a list unless it is the
  // last, becomes None, so that the others keep their names.
  absl::Status Remove(std::string_view name);
  // Of an array, to a name that is free: Set and Remove without a copy.
  absl::Status Rename(std::string_view from, std::string_view to);

  // Ends the edit. Aborted if the path has come to name another file.
  absl::Status Commit();

 private:
  class Impl;
  explicit Editor(std::unique_ptr<Impl> impl);
  std::unique_ptr<Impl> impl_;
};

// Replaces an .ndw file, as Save does, by one without the bytes that edits have
// left behind. Chunks are checked and copied, never coded again; so of
// `options`, only `sync`, `threads` and `progress` count.
absl::Status Compact(const std::filesystem::path& path,
                     const WriteOptions& options = {},
                     WhenBusy when_busy = WhenBusy::kRefuse);

}  // namespace ndwire

#endif  // NDWIRE_EDITOR_H_
