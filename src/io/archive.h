// What Reader needs of a file format. Everything else (boxes, strides, casts,
// threads, limits) is written once, above this.

#ifndef NDWIRE_SRC_IO_ARCHIVE_H_
#define NDWIRE_SRC_IO_ARCHIVE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "ndwire/options.h"
#include "ndwire/reader.h"
#include "ndwire/tree.h"
#include "src/format/strings_frame.h"
#include "src/simd/stores.h"

namespace ndwire {

class Source;

// Where all the elements of an array lie, side by side and in host byte order.
struct InPlace {
  const Source* source;
  uint64_t offset;
  // Needed only if the source may not live as long as the archive.
  std::shared_ptr<const Source> owner;
};

// One array of an archive, verified and ready to read.
class StoredArray {
 public:
  virtual ~StoredArray() = default;

  virtual const ArrayInfo& info() const = 0;

  // Fills `out` with the elements of one chunk, in storage order and host byte
  // order. Chunks are numbered as by ChunkGrid. Thread-safe. The caller adds
  // the names of file and array to an error.
  virtual absl::Status ReadChunk(uint64_t chunk, std::span<std::byte> out,
                                 Stores stores) const = 0;

  // A hint that the chunk will be read soon.
  virtual void Prefetch(uint64_t /*chunk*/) const {}

  // The bytes that reading chunks may keep allocated for as long as this lives.
  virtual uint64_t held_bytes() const { return 0; }

  // The chunks of a text array hold each element's length, as a uint64_t. The
  // elements' bytes follow in that order, in further chunks of kTextChunkBytes.
  // This is where in them the text of each chunk of the grid ends.
  virtual std::span<const uint64_t> text_ends() const { return {}; }

  // For a view. FailedPrecondition, with the cause, if they do not lie so.
  virtual absl::StatusOr<InPlace> in_place() const {
    return absl::FailedPreconditionError(
        "its format does not hold it as plain elements");
  }
  // Checks the elements of a chunk where they lie.
  virtual absl::Status CheckInPlace(
      uint64_t /*chunk*/, std::span<const std::byte> /*elements*/) const {
    return absl::OkStatus();
  }
};

// Thread-safe.
class Archive {
 public:
  virtual ~Archive() = default;

  // The path, for errors.
  virtual const std::string& name() const = 0;
  virtual std::string_view format() const = 0;
  virtual uint64_t stored_bytes() const = 0;
  virtual const Metadata& metadata() const = 0;
  virtual absl::StatusOr<std::vector<Origin>> origins() const = 0;

  virtual size_t size() const = 0;
  virtual absl::StatusOr<std::optional<size_t>> Find(
      std::string_view name) const = 0;
  // The result must not outlive the archive.
  virtual absl::StatusOr<std::unique_ptr<StoredArray>> Array(
      size_t index) const = 0;
  // Its name, for a format that can tell it for less.
  virtual absl::StatusOr<std::string> NameOf(size_t index) const {
    const absl::StatusOr<std::unique_ptr<StoredArray>> array = Array(index);
    if (!array.ok()) return array.status();
    return (*array)->info().name;
  }

  // The tree, with an empty Tensor in the place of each array; none if it is a
  // flat dict of the arrays in order.
  virtual absl::StatusOr<std::optional<Tree>> Skeleton() const {
    return std::nullopt;
  }

  // Checks the bytes that reading every array does not.
  virtual absl::Status CheckStructure() const { return absl::OkStatus(); }
};

}  // namespace ndwire

#endif  // NDWIRE_SRC_IO_ARCHIVE_H_
