// The NumPy arrays and scalars in a checkpoint, such as a metric or the state
// of a random generator. Their bytes lie in the pickle itself.

#ifndef NDWIRE_SRC_INTEROP_TORCH_NUMPY_VALUES_H_
#define NDWIRE_SRC_INTEROP_TORCH_NUMPY_VALUES_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "src/interop/list_archive.h"
#include "src/interop/torch/pickle.h"

namespace ndwire::torch {

// Of bytes or a bytearray, in any of the ways that protocols spell them.
std::optional<std::string> BytesOf(const pickle::Value& value);

bool IsNumpyValue(const pickle::Value& value);

// Of a NumPy string, int32 or int64, which finds the same item of a dict as a
// plain one does. Adds the bytes it copies to `copied`.
std::optional<Key> NumpyKey(const pickle::Value& value, uint64_t& copied);

// Returns its place in a skeleton, and adds the bytes it copies to `copied`.
// Errors name the array.
absl::StatusOr<Tree> AddNumpyValue(const pickle::Value& value,
                                   const std::string& name,
                                   ListArchive& archive, uint64_t& copied);

}  // namespace ndwire::torch

#endif  // NDWIRE_SRC_INTEROP_TORCH_NUMPY_VALUES_H_
