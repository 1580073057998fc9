// ApplyDelta and CheckDelta: a whole tree, read into the memory of its base.

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "ndwire/delta.h"
#include "src/core/status.h"
#include "src/format/descriptor.h"
#include "src/io/checked_reads.h"
#include "src/io/read_arrays.h"

namespace ndwire {
namespace {

absl::Status CheckTarget(const Tensor& target) {
  if (!target.writable()) {
    return absl::InvalidArgumentError(
        "it is read-only, so it cannot be changed in place");
  }
  for (size_t i = 0; target.size() > 0 && i < target.rank(); ++i) {
    if (target.shape()[i] > 1 && target.strides()[i] == 0) {
      return absl::InvalidArgumentError(
          "it is broadcast, so it cannot be changed in place");
    }
  }
  return absl::OkStatus();
}

// Keeps alive all that the change needs.
class Update {
 public:
  explicit Update(Reader delta) : delta_(std::move(delta)) {}

  absl::Status Check(std::span<const NamedTensor> targets,
                     const ReadOptions& options, CheckedDelta& result) {
    if (options.dtype) {
      return absl::InvalidArgumentError(
          "arrays that change in place keep their type, so dtype must be "
          "unset");
    }
    for (const auto& [name, tensor] : targets) {
      NDWIRE_RETURN_IF_ERROR(
          AddTarget(name, tensor, options.gpu, result.changed));
    }
    // Progress counts the targets alone.
    ReadOptions quiet = options;
    quiet.progress = nullptr;
    const auto read = [this](std::span<const ArrayPart> parts,
                             const ReadOptions& given) {
      return ReadOthers(parts, given);
    };
    NDWIRE_ASSIGN_OR_RETURN(result.tree, ReadTree(archive(), quiet, read));
    // Two names that the delta ties may each have a target.
    NDWIRE_RETURN_IF_ERROR(
        ForEachLeaf(archive(), result.tree, [&](Tensor& leaf, size_t index) {
          if (const auto found = targets_.find(index);
              found != targets_.end()) {
            leaf = found->second;
          }
        }));
    ProgressMeter meter(options.progress, bytes_);
    NDWIRE_ASSIGN_OR_RETURN(
        checked_, CheckedReads::Create(reads_, options.threads, meter));
    return meter.Add(0, 0);
  }

  absl::Status Run(int threads) {
    if (std::exchange(done_, true)) {
      return absl::InvalidArgumentError("the delta has been applied already");
    }
    return Annotate(checked_.Run(threads), archive().name());
  }

 private:
  const Archive& archive() const { return delta_.archive(); }

  // Passes over a tensor that the delta has no array of the same kind for.
  absl::Status AddTarget(const std::string& name, const Tensor& tensor,
                         const GpuOptions& gpu,
                         std::vector<std::string>& changed) {
    NDWIRE_ASSIGN_OR_RETURN(const std::optional<size_t> index,
                            archive().Find(name));
    if (!index || IsText(tensor.dtype())) return absl::OkStatus();
    NDWIRE_ASSIGN_OR_RETURN(auto array, archive().Array(*index));
    const ArrayInfo& info = array->info();
    NDWIRE_RETURN_IF_ERROR(InArray(info.readable, name));
    if (info.dtype != tensor.dtype() || info.shape != tensor.shape() ||
        info.params != tensor.params()) {
      return absl::OkStatus();
    }
    NDWIRE_RETURN_IF_ERROR(InArray(CheckTarget(tensor), name));
    if (!targets_.emplace(*index, tensor).second) {
      return absl::InvalidArgumentError("two targets are named " +
                                        Quoted(name));
    }
    reads_.push_back({array.get(), Box::Whole(info.shape), tensor.dtype(),
                      tensor.mutable_data(), tensor.strides(), tensor.device(),
                      gpu});
    arrays_.push_back(std::move(array));
    bytes_ += tensor.size_bytes();
    changed.push_back(name);
    return absl::OkStatus();
  }

  // ReadParts, but that a part with a target is that target.
  absl::StatusOr<std::vector<Tensor>> ReadOthers(
      std::span<const ArrayPart> parts, const ReadOptions& options) const {
    std::vector<Tensor> tensors(parts.size());
    std::vector<ArrayPart> others;
    std::vector<size_t> places;
    for (size_t i = 0; i < parts.size(); ++i) {
      NDWIRE_ASSIGN_OR_RETURN(const std::optional<size_t> index,
                              archive().Find(parts[i].array->info().name));
      const auto found = index ? targets_.find(*index) : targets_.end();
      if (found != targets_.end()) {
        tensors[i] = found->second;
      } else {
        others.push_back(parts[i]);
        places.push_back(i);
      }
    }
    NDWIRE_ASSIGN_OR_RETURN(std::vector<Tensor> read,
                            ReadParts(others, options));
    for (size_t i = 0; i < read.size(); ++i) {
      tensors[places[i]] = std::move(read[i]);
    }
    return tensors;
  }

  Reader delta_;
  // By their place in the delta.
  absl::flat_hash_map<size_t, Tensor> targets_;
  std::vector<std::unique_ptr<StoredArray>> arrays_;
  std::vector<BoxRead> reads_;
  uint64_t bytes_ = 0;
  CheckedReads checked_;
  bool done_ = false;
};

}  // namespace

absl::StatusOr<CheckedDelta> CheckDelta(const Reader& delta,
                                        std::span<const NamedTensor> targets,
                                        const ReadOptions& options) {
  const auto update = std::make_shared<Update>(WithBase(delta, options.base));
  CheckedDelta checked;
  NDWIRE_RETURN_IF_ERROR(Annotate(update->Check(targets, options, checked),
                                  delta.archive().name()));
  checked.apply = [update, threads = options.threads] {
    return update->Run(threads);
  };
  return checked;
}

absl::StatusOr<Tree> ApplyDelta(const Reader& delta, const Tree& tree,
                                const ReadOptions& options) {
  NDWIRE_ASSIGN_OR_RETURN(const std::vector<NamedTensor> targets,
                          Flatten(tree));
  ReadOptions with_base = options;
  with_base.base = tree;
  NDWIRE_ASSIGN_OR_RETURN(CheckedDelta checked,
                          CheckDelta(delta, targets, with_base));
  NDWIRE_RETURN_IF_ERROR(checked.apply());
  return std::move(checked.tree);
}

}  // namespace ndwire
