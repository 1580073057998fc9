#include "src/io/arrived_tree.h"

#include <cstring>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "src/core/status.h"
#include "src/io/archive.h"
#include "src/io/ndw_array.h"
#include "src/io/read_arrays.h"

namespace ndwire {
namespace {

class ArrivedArray final : public StoredArray {
 public:
  explicit ArrivedArray(const ArrivingArray& array)
      : array_(array), info_(array.descriptor().info) {
    // That of a delta said that it needs its base.
    info_.readable = absl::OkStatus();
  }

  const Tensor& tensor() const { return array_.tensor(); }
  const ArrayInfo& info() const override { return info_; }
  // Only an array of rank 0 is read, to be cast or moved.
  absl::Status ReadChunk(uint64_t /*chunk*/, std::span<std::byte> out,
                         Stores /*stores*/) const override {
    std::memcpy(out.data(), tensor().data(), out.size());
    return absl::OkStatus();
  }

 private:
  const ArrivingArray& array_;
  ArrayInfo info_;
};

class ArrivedArchive final : public Archive {
 public:
  ArrivedArchive(const std::deque<ArrivingArray>& arrays, const Index& index,
                 std::optional<Tree> skeleton)
      : arrays_(arrays), index_(index), skeleton_(std::move(skeleton)) {
    if (!skeleton_ && size() == 1 && arrays[0].descriptor().info.name.empty()) {
      skeleton_ = Tensor();
    }
  }

  const std::string& name() const override { return name_; }
  std::string_view format() const override { return "ndw"; }
  uint64_t stored_bytes() const override { return 0; }
  const Metadata& metadata() const override { return metadata_; }
  absl::StatusOr<std::vector<Origin>> origins() const override {
    return std::vector<Origin>();
  }
  size_t size() const override { return arrays_.size(); }
  absl::StatusOr<std::optional<size_t>> Find(
      std::string_view name) const override {
    return index_.Find(name);
  }
  absl::StatusOr<std::optional<Tree>> Skeleton() const override {
    return skeleton_;
  }

  absl::StatusOr<std::unique_ptr<StoredArray>> Array(
      size_t index) const override {
    const ArrayInfo& info = arrays_[index].descriptor().info;
    if (info.tied_to) {
      NDWIRE_ASSIGN_OR_RETURN(const std::optional<size_t> target,
                              Find(*info.tied_to));
      if (!target || arrays_[*target].descriptor().info.tied_to) {
        return BrokenTie(info.name, *info.tied_to);
      }
    }
    return std::make_unique<ArrivedArray>(arrays_[index]);
  }

 private:
  const std::deque<ArrivingArray>& arrays_;
  const Index& index_;
  std::optional<Tree> skeleton_;
  std::string name_;
  Metadata metadata_;
};

absl::StatusOr<std::vector<Tensor>> TensorsOf(std::span<const ArrayPart> parts,
                                              const ReadOptions& options) {
  const bool converts = options.dtype || options.device.gpu();
  std::vector<Tensor> tensors;
  tensors.reserve(parts.size());
  for (const ArrayPart& part : parts) {
    const Tensor& tensor =
        static_cast<const ArrivedArray*>(part.array)->tensor();
    if (!converts || tensor.rank() > 0 || IsText(tensor.dtype())) {
      tensors.push_back(tensor);
      continue;
    }
    NDWIRE_ASSIGN_OR_RETURN(std::vector<Tensor> converted,
                            ReadParts({&part, 1}, options));
    tensors.push_back(std::move(converted[0]));
  }
  return tensors;
}

}  // namespace

absl::StatusOr<Tree> ArrivedTree(const std::deque<ArrivingArray>& arrays,
                                 const Index& index,
                                 std::optional<Tree> skeleton,
                                 ReadOptions options) {
  options.progress = nullptr;
  options.base = {};
  return ReadTree(ArrivedArchive(arrays, index, std::move(skeleton)), options,
                  TensorsOf);
}

}  // namespace ndwire
