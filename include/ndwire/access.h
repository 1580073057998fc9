// More ways into a file than Reader's own: lists of names, NumPy's slices, and
// views without a copy. All calls are thread-safe; status.h lists the errors.

#ifndef NDWIRE_ACCESS_H_
#define NDWIRE_ACCESS_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "ndwire/options.h"
#include "ndwire/reader.h"
#include "ndwire/tensor.h"
#include "ndwire/tree.h"

namespace ndwire {

// Bytes that the caller fetches, as from an object store.
struct RandomAccess {
  // For errors.
  std::string name;
  uint64_t size = 0;
  // Fills all of `out` from `offset` on. Many threads may call it at once.
  std::function<absl::Status(uint64_t offset, std::span<std::byte> out)> read;
};

// Reader::Open for any format that is one file.
absl::StatusOr<Reader> Open(RandomAccess input);

// In the order written.
absl::StatusOr<std::vector<std::string>> Names(const Reader& reader);
absl::StatusOr<bool> Contains(const Reader& reader, std::string_view name);
// The NotFound for a name that `reader` lacks. It suggests names that are near.
absl::Status NoSuchArray(const Reader& reader, std::string_view name);

// The tree, with the arrays of `names` and those tied to them read. An empty
// Tensor stands in the place of each other one.
absl::StatusOr<Tree> ReadSome(const Reader& reader,
                              std::span<const std::string> names,
                              const ReadOptions& options = {});

// What NumPy writes as `...` and None.
struct Ellipsis {};
struct NewAxis {};
// One of the items between NumPy's brackets. A vector is a list of indices.
using Subscript =
    std::variant<int64_t, Range, Ellipsis, NewAxis, std::vector<int64_t>>;

// What NumPy gives for array[subscripts], in new memory. Reads only the chunks
// that hold an element of it. At most one subscript may be a list.
//
//   ReadSlice(reader, "w", {Range{.step = 2}, Range{100, 200}})
//
// OutOfRange if an index is outside its axis, or there are too many. Onto a
// GPU, every step must be 1.
absl::StatusOr<Tensor> ReadSlice(const Reader& reader, std::string_view name,
                                 const std::vector<Subscript>& subscripts,
                                 const ReadOptions& options = {});

enum class Mapping : uint8_t {
  kReadOnly,
  // The tensor is writable. What is written reaches no file or other view.
  kCopyOnWrite,
};

// A raw array where it lies in the file, mapped and checked. The tensor stays
// valid after the Reader is gone, and after the file is edited, replaced or
// deleted. As with any mapping, the process dies if another program cuts the
// file short in place. Of a Reader on memory, it borrows that memory.
//
// FailedPrecondition if the array is coded, is text, has the other byte order
// or is not aligned, or if the Reader has a RandomAccess.
absl::StatusOr<Tensor> View(const Reader& reader, std::string_view name,
                            Mapping mapping = Mapping::kReadOnly,
                            const ReadOptions& options = {});

}  // namespace ndwire

#endif  // NDWIRE_ACCESS_H_
