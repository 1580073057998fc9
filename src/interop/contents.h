// Fitting an archive into a foreign format: what is kept, what is lost and said
// so, and what is refused because values would change.

#ifndef NDWIRE_SRC_INTEROP_CONTENTS_H_
#define NDWIRE_SRC_INTEROP_CONTENTS_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "ndwire/ndwire.h"
#include "src/io/archive.h"

namespace ndwire {

// What a format holds, beyond a flat dict of arrays.
struct Target {
  // For messages.
  std::string_view name;
  // Another type is widened to the smallest of these that has all its values.
  bool (*holds)(DType dtype);
  // Only one array, and no name for it unless `names`.
  bool one_array = false;
  bool names = true;
  bool metadata = false;
  // Whether the values of metadata keep the types that they had in GGUF.
  bool metadata_types = false;
  // Whether it can be written in either byte order.
  bool big_endian = false;
  // Whether a Record counts as one array.
  bool records = false;
  // Whether it takes codec specs other than "raw". Its writer checks which.
  bool codecs = false;
  // Whether its writer carries blocks that cannot be decoded, and so checks
  // ArrayInfo::readable itself.
  bool blocks = false;
  // Whether the writer has seen that it can keep the tree.
  bool keeps_tree = false;
};

struct Contents {
  struct Array {
    // In the archive.
    size_t index;
    std::string name;
    // As it is to be written.
    DType dtype;
    Dims shape;
    // Fortran if it is stored so, and not in C order too.
    Order order;
    TypeParams params;

    // Of a type of fixed width.
    uint64_t bytes() const;
  };

  std::vector<Array> arrays;
  // The archive's, and that of the options.
  Metadata metadata;
  std::optional<Tree> skeleton;
};

// Tells `options.on_loss` of all that `target` cannot hold, so call it once,
// before writing. InvalidArgument if values would be lost or the options do not
// suit the format. Errors about the archive name it.
absl::StatusOr<Contents> FitContents(const Archive& archive,
                                     const Target& target,
                                     const ConvertOptions& options);

// The first few of many names, so that a loss takes one line.
class NameList {
 public:
  void Add(std::string_view name);
  bool empty() const { return count_ == 0; }
  std::string text() const;

 private:
  static constexpr size_t kShown = 3;
  size_t count_ = 0;
  std::string text_;
};

// For a loss that only the format's writer knows: "TARGET cannot hold WHAT".
absl::Status ReportLoss(const Target& target, std::string_view what,
                        const ConvertOptions& options);
// The InvalidArgument in the same words.
absl::Status CannotHold(const Target& target, std::string_view what);

}  // namespace ndwire

#endif  // NDWIRE_SRC_INTEROP_CONTENTS_H_
