// Deltas: files and messages that hold only what differs from a base. They are
// written with WriteOptions::base, and read with ReadOptions::base or the calls
// here.

#ifndef NDWIRE_DELTA_H_
#define NDWIRE_DELTA_H_

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "ndwire/base.h"
#include "ndwire/options.h"
#include "ndwire/reader.h"
#include "ndwire/tree.h"

namespace ndwire {

// Whether `status` says that a delta's base is missing, or is another than it
// was made against. Its code is FailedPrecondition.
bool IsWrongBase(const absl::Status& status);

// A reader of the same input that needs no ReadOptions::base. It can in turn be
// the base of the next delta in a chain.
Reader WithBase(const Reader& delta, const Base& base);

// Whether any array of `reader` is a delta that has not been given its base.
absl::StatusOr<bool> NeedsBase(const Reader& reader);

// Calls that write to a path refuse to put a delta over a file that its base
// was opened from. These two do as much for a caller that has opened a file
// itself. WithFile gives `reader` the file that its bytes are from, and the
// check is InvalidArgument if `base` needs the file that is to be written.
Reader WithFile(const Reader& reader, int descriptor);
absl::Status CheckKeepsBase(const Base& base, int descriptor);

// Turns the tensors of `tree`, which is the delta's base, into those of the
// delta, and returns the delta's tree. That shares each tensor of `tree` whose
// name, dtype, params and shape have stayed; other arrays, and text, are in new
// memory. `delta` may also be a whole file, of any format.
//
// The base and every byte of the delta are checked first, so an error leaves
// all memory as it was. Only a file that stops being readable between the check
// and the change breaks this.
absl::StatusOr<Tree> ApplyDelta(const Reader& delta, const Tree& tree,
                                const ReadOptions& options = {});

// ApplyDelta in two steps, for a program that goes on reading its tensors while
// the delta is checked.
struct CheckedDelta {
  // What ApplyDelta returns.
  Tree tree;
  // The targets that `tree` shares, which `apply` will change.
  std::vector<std::string> changed;
  // Call it once, with the base still as it was.
  std::function<absl::Status()> apply;
};
// The base is `options.base`, and only `targets` may be changed.
absl::StatusOr<CheckedDelta> CheckDelta(const Reader& delta,
                                        std::span<const NamedTensor> targets,
                                        const ReadOptions& options);

}  // namespace ndwire

#endif  // NDWIRE_DELTA_H_
