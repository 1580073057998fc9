// All the arrays of an archive, in their tree.

#include "src/io/read_tree.h"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "src/core/status.h"
#include "src/core/threads.h"
#include "src/format/descriptor.h"
#include "src/format/limits.h"
#include "src/io/pipeline.h"
#include "src/io/read_ahead.h"
#include "src/io/read_arrays.h"

namespace ndwire {
namespace {

// What describes an array takes more memory than a small one does. Where there
// are many, each batch of small ones is read while that is in the cache.
constexpr size_t kBatch = 256;
constexpr uint64_t kLargestSmall = 4096;

class TreeReader {
 public:
  TreeReader(const Archive& archive, const ReadOptions& options)
      : archive_(archive), options_(options), arrays_(archive.size()) {
    dict_.items.resize(archive.size());
  }

  absl::StatusOr<Tree> Read(PartsReader read, bool in_batches) {
    NDWIRE_ASSIGN_OR_RETURN(std::optional<Tree> skeleton, archive_.Skeleton());
    if (options_.dtype || options_.device.gpu()) {
      NDWIRE_ASSIGN_OR_RETURN(scalars_, FindScalars(archive_));
    }
    if (in_batches && arrays_.size() > 4 * kBatch && !options_.device.gpu()) {
      NDWIRE_RETURN_IF_ERROR(ReadSmallArrays());
    } else {
      for (size_t i = 0; i < arrays_.size(); ++i)
        NDWIRE_RETURN_IF_ERROR(Open(i));
    }
    NDWIRE_RETURN_IF_ERROR(ReadOthers(read));
    // Last, when what it reads is in the page cache.
    NDWIRE_RETURN_IF_ERROR(structure_ ? *structure_
                                      : archive_.CheckStructure());

    if (!skeleton) return Tree(std::move(dict_));
    NDWIRE_RETURN_IF_ERROR(
        ForEachLeaf(archive_, *skeleton, [&](Tensor& leaf, size_t index) {
          leaf = std::move(std::get<Tensor>(dict_.items[index].second.value()));
        }));
    return *std::move(skeleton);
  }

 private:
  absl::Status Open(size_t index) {
    NDWIRE_ASSIGN_OR_RETURN(arrays_[index], archive_.Array(index));
    const ArrayInfo& info = arrays_[index]->info();
    dict_.items[index].first = info.name;
    return InArray(info.readable, info.name);
  }

  absl::Status ReadWhole(std::span<const size_t> indices, PartsReader read,
                         const ReadOptions& options) {
    absl::InlinedVector<ArrayPart, 1> parts;
    parts.reserve(indices.size());
    for (const size_t i : indices) {
      parts.push_back({arrays_[i].get(), Box::Whole(arrays_[i]->info().shape),
                       !scalars_.empty() && !scalars_[i]});
    }
    NDWIRE_ASSIGN_OR_RETURN(std::vector<Tensor> tensors, read(parts, options));
    for (size_t i = 0; i < indices.size(); ++i) {
      dict_.items[indices[i]].second = std::move(tensors[i]);
    }
    return absl::OkStatus();
  }

  // The options for what is still to be read.
  ReadOptions Remaining() const {
    ReadOptions options = options_;
    const uint64_t limit = MaxDecodedBytes(options_);
    options.max_decoded_bytes = limit - std::min<uint64_t>(limit, small_bytes_);
    if (options.progress) {
      options.progress = [this](uint64_t done, uint64_t total) {
        return options_.progress(small_bytes_ + done, small_bytes_ + total);
      };
    }
    return options;
  }

  absl::Status ReadBatch(size_t begin) {
    std::vector<size_t> small;
    for (size_t i = begin; i < std::min(begin + kBatch, arrays_.size()); ++i) {
      NDWIRE_RETURN_IF_ERROR(Open(i));
      const ArrayInfo& info = arrays_[i]->info();
      if (!info.tied_to && info.decoded_bytes <= kLargestSmall) {
        small.push_back(i);
      }
    }
    const ReadOptions options = {
        .dtype = options_.dtype,
        .max_decoded_bytes = options_.max_decoded_bytes,
        .threads = 1};
    ReadAhead read_ahead;
    NDWIRE_RETURN_IF_ERROR(ReadWhole(small, ReadParts, options));
    uint64_t bytes = 0;
    for (const size_t i : small) {
      const Tensor& tensor = *dict_.items[i].second.As<Tensor>();
      bytes += IsText(tensor.dtype()) ? arrays_[i]->info().decoded_bytes
                                      : tensor.size_bytes();
      arrays_[i] = nullptr;
    }
    return CheckLimit("the decoded size up to here", small_bytes_ += bytes,
                      MaxDecodedBytes(options_));
  }

  // Leaves the others open.
  absl::Status ReadSmallArrays() {
    const size_t batches = (arrays_.size() + kBatch - 1) / kBatch;
    return ParallelFor(
        batches + 1, options_.threads, [&](size_t task, int worker) {
          if (task > 0) {
            NDWIRE_RETURN_IF_ERROR(ReadBatch((task - 1) * kBatch));
          } else if (archive_.stored_bytes() / arrays_.size() < kLargestSmall) {
            // Most of such a file is structure.
            structure_ = archive_.CheckStructure();
          }
          // The total is not known yet.
          return ProgressMeter(options_.progress, archive_.stored_bytes())
              .Add(0, worker);
        });
  }

  absl::Status ReadOthers(PartsReader read) {
    absl::InlinedVector<size_t, 1> others;
    std::vector<std::pair<size_t, size_t>> ties;
    for (size_t i = 0; i < arrays_.size(); ++i) {
      if (arrays_[i] == nullptr) continue;
      const std::optional<std::string>& tied_to = arrays_[i]->info().tied_to;
      if (!tied_to) {
        others.push_back(i);
        continue;
      }
      NDWIRE_ASSIGN_OR_RETURN(const std::optional<size_t> target,
                              archive_.Find(*tied_to));
      ties.emplace_back(i, target.value_or(i));
      // A scalar stays on the host, and so must the array that it is tied to.
      if (options_.device.gpu() && scalars_[i]) {
        scalars_[ties.back().second] = true;
      }
    }
    if (small_bytes_ == 0) {
      NDWIRE_RETURN_IF_ERROR(ReadWhole(others, read, options_));
    } else {
      NDWIRE_RETURN_IF_ERROR(ReadWhole(others, read, Remaining()));
    }
    for (const auto& [i, target] : ties) {
      const Tensor* tensor = dict_.items[target].second.As<Tensor>();
      if (tensor == nullptr) {
        return InArray(absl::DataLossError("it is tied to no array"),
                       arrays_[i]->info().name);
      }
      dict_.items[i].second = *tensor;
    }
    return absl::OkStatus();
  }

  const Archive& archive_;
  const ReadOptions& options_;
  std::vector<bool> scalars_;
  // Null once it is read, if it is small.
  absl::InlinedVector<std::unique_ptr<StoredArray>, 1> arrays_;
  // The arrays by name.
  Dict dict_;
  std::atomic<uint64_t> small_bytes_ = 0;
  std::optional<absl::Status> structure_;
};

}  // namespace

absl::StatusOr<Tree> ReadTree(const Archive& archive,
                              const ReadOptions& options, PartsReader read) {
  return TreeReader(archive, options).Read(read, /*in_batches=*/false);
}

absl::StatusOr<Tree> ReadTreeInBatches(const Archive& archive,
                                       const ReadOptions& options) {
  return TreeReader(archive, options).Read(ReadParts, /*in_batches=*/true);
}

}  // namespace ndwire
