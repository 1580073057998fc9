// Reading into new memory, and putting arrays into their tree. The caller adds
// the file's name to the errors.

#ifndef NDWIRE_SRC_IO_READ_ARRAYS_H_
#define NDWIRE_SRC_IO_READ_ARRAYS_H_

#include <cstddef>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "ndwire/options.h"
#include "ndwire/tree.h"
#include "src/format/chunk_grid.h"
#include "src/io/archive.h"

namespace ndwire {

// A box that lies within its array.
struct ArrayPart {
  const StoredArray* array;
  Box box;
  // Whether ReadOptions::dtype applies.
  bool cast = true;
};

// The array's, with the scales and zero points of the box alone.
TypeParams ParamsOfBox(const ArrayInfo& info, const Box& box);

// InvalidArgument unless a tensor with `params` can stand for the box: the time
// units must be equal, and so must the quantization if the tensor has one.
absl::Status CheckSameMeaning(const ArrayInfo& info, const Box& box,
                              const TypeParams& params);

// Each part as a tensor of its own, in the array's storage order.
absl::StatusOr<std::vector<Tensor>> ReadParts(std::span<const ArrayPart> parts,
                                              const ReadOptions& options);

// `read` stands in for ReadParts where the tensors come from elsewhere.
using PartsReader = absl::FunctionRef<absl::StatusOr<std::vector<Tensor>>(
    std::span<const ArrayPart>, const ReadOptions&)>;
absl::StatusOr<Tree> ReadTree(const Archive& archive,
                              const ReadOptions& options,
                              PartsReader read = ReadParts);

// The limit of `options`, or else the machine's memory and swap.
uint64_t MaxDecodedBytes(const ReadOptions& options);

// Calls `visit(leaf, index)` for each array of the archive's `skeleton`.
// DataLoss unless the leaves and the archive's arrays pair up by name.
absl::Status ForEachLeaf(const Archive& archive, Tree& skeleton,
                         absl::FunctionRef<void(Tensor&, size_t)> visit);

// Whether each array is a Scalar of the tree. A cast of the whole tree spares
// those, as it does plain numbers: a learning rate is not a weight.
absl::StatusOr<std::vector<bool>> FindScalars(const Archive& archive);

}  // namespace ndwire

#endif  // NDWIRE_SRC_IO_READ_ARRAYS_H_
