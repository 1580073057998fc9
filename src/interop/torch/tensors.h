// The calls by which a checkpoint rebuilds its arrays.

#ifndef NDWIRE_SRC_INTEROP_TORCH_TENSORS_H_
#define NDWIRE_SRC_INTEROP_TORCH_TENSORS_H_

#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "src/interop/list_archive.h"
#include "src/interop/torch/pickle.h"
#include "src/interop/window.h"

namespace ndwire::torch {

// The blocks of memory that a checkpoint's tensors are views of.
struct Storages {
  struct Block {
    std::shared_ptr<const Source> source;
    ByteRange range;
  };

  absl::flat_hash_map<std::string, Block> by_key;
  std::endian byte_order = std::endian::little;
};

// Of a persistent id that names a storage: its key, and the type of its
// elements.
struct StorageId {
  std::string key;
  DType dtype;
};
absl::StatusOr<StorageId> ParseStorageId(const pickle::Value& id);

// From the name of a global, such as "torch.float32".
std::optional<DType> ParseTorchType(std::string_view name);

// From a tuple of integers.
absl::StatusOr<Dims> ParseDims(const pickle::Value& tuple);

// Adds tensors to an archive, and ties those that are the same view.
class Tensors {
 public:
  Tensors(const Storages& storages, ListArchive& archive)
      : storages_(storages), archive_(archive) {}

  // Whether `value` is a storage, or rebuilds a dense tensor from one.
  static bool Takes(const pickle::Value& value);

  // Errors name the array.
  absl::Status Add(const pickle::Value& value, const std::string& name);

 private:
  absl::StatusOr<RawLayout> Layout(const pickle::Value& value) const;
  absl::StatusOr<Quantization> ParseQuantization(const pickle::Value& params,
                                                 const Dims& shape);
  template <typename T>
  absl::StatusOr<std::vector<T>> Numbers(const pickle::Value& value,
                                         int64_t count) const;

  const Storages& storages_;
  ListArchive& archive_;
  using View = std::tuple<const Source*, uint64_t, DType, Dims, Dims>;
  absl::flat_hash_map<View, size_t> views_;
  // Scales may be shared or broadcast, but each tensor gets a copy.
  uint64_t channels_ = 0;
};

}  // namespace ndwire::torch

#endif  // NDWIRE_SRC_INTEROP_TORCH_TENSORS_H_
