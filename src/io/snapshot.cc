#include "src/io/snapshot.h"

#include <algorithm>
#include <cstddef>
#include <span>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "src/core/allocator.h"
#include "src/core/status.h"
#include "src/core/threads.h"
#include "src/io/plan.h"
#include "src/simd/copy.h"

namespace ndwire {
namespace {

bool SameView(const Tensor& a, const Tensor& b) {
  return a.dtype() == b.dtype() && a.shape() == b.shape() &&
         a.strides() == b.strides() && a.params() == b.params();
}

}  // namespace

absl::StatusOr<Base> Snapshot::Take(const Tree& tree, int threads) {
  NDWIRE_ASSIGN_OR_RETURN(const std::vector<NamedTensor> arrays, Flatten(tree));
  // Each block of the last copy, once, by its size.
  absl::flat_hash_map<size_t, std::vector<Tensor>> spare;
  for (Tensor& copy : std::exchange(copies_, {})) {
    spare[copy.size_bytes()].push_back(std::move(copy));
  }
  GrowingBatch batch;
  const auto allocate = [&](const Tensor& like) -> absl::StatusOr<Tensor> {
    std::vector<Tensor>& fitting = spare[like.size_bytes()];
    if (fitting.empty()) {
      NDWIRE_ASSIGN_OR_RETURN(const Buffer buffer,
                              batch.Add(like.size_bytes()));
      return Tensor::Wrap(like.dtype(), like.shape(), StoredStrides(like),
                          buffer.data(), buffer.owner());
    }
    const Tensor old = std::move(fitting.back());
    fitting.pop_back();
    return Tensor::Wrap(like.dtype(), like.shape(), StoredStrides(like),
                        old.mutable_data(), old.owner());
  };

  Dict base;
  std::vector<const Tensor*> sources;
  absl::flat_hash_map<const std::byte*, size_t> copy_of;
  for (const auto& [name, tensor] : arrays) {
    if (IsText(tensor.dtype()) || tensor.device().gpu()) continue;
    const auto [seen, is_new] =
        copy_of.try_emplace(tensor.data(), sources.size());
    if (!is_new && SameView(*sources[seen->second], tensor)) {
      base.items.emplace_back(name, copies_[seen->second]);
      continue;
    }
    NDWIRE_ASSIGN_OR_RETURN(Tensor copy, allocate(tensor));
    NDWIRE_ASSIGN_OR_RETURN(copy, copy.WithParams(tensor.params()));
    base.items.emplace_back(name, copy);
    copies_.push_back(std::move(copy));
    sources.push_back(&tensor);
  }
  NDWIRE_RETURN_IF_ERROR(
      ParallelFor(sources.size(), threads, [&](size_t i, int) {
        const Tensor& from = *sources[i];
        const Tensor& to = copies_[i];
        simd::CopyStrided(from.shape(), DTypeSize(from.dtype()), from.data(),
                          from.strides(), to.mutable_data(), to.strides());
        return absl::OkStatus();
      }));
  return Base(Tree(std::move(base)));
}

}  // namespace ndwire
