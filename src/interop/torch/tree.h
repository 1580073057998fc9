#ifndef NDWIRE_SRC_INTEROP_TORCH_TREE_H_
#define NDWIRE_SRC_INTEROP_TORCH_TREE_H_

#include <cstdint>

#include "absl/status/status.h"
#include "src/interop/list_archive.h"
#include "src/interop/torch/pickle.h"
#include "src/interop/torch/tensors.h"

namespace ndwire::torch {

// Gives `archive` the arrays and the skeleton that `root`, of a pickle of
// `pickle_bytes`, stands for. Unimplemented names any object that is not data.
absl::Status BuildTree(const pickle::Value& root, uint64_t pickle_bytes,
                       const Storages& storages, ListArchive& archive);

}  // namespace ndwire::torch

#endif  // NDWIRE_SRC_INTEROP_TORCH_TREE_H_
