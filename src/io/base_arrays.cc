#include "src/io/base_arrays.h"

#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_format.h"
#include "ndwire/delta.h"
#include "ndwire/reader.h"
#include "ndwire/tree.h"
#include "src/core/status.h"
#include "src/io/archive.h"
#include "src/io/read_arrays.h"
#include "src/io/stored_values.h"
#include "src/io/wrapped_archive.h"

namespace ndwire {
namespace {

using SharedTensor = std::shared_ptr<const Tensor>;

BaseArray Absent() { return {.mismatch = "the base has no such array"}; }

// Empty if there is none.
std::string Mismatch(std::optional<DType> dtype, const Dims& shape,
                     const ArrayInfo& info) {
  if (dtype == info.dtype && shape == info.shape) return "";
  return absl::StrFormat(
      "it is %s %s, but the base's is %s %s",
      DTypeName(info.dtype.value_or(DType())), DimsToString(info.shape),
      dtype ? DTypeName(*dtype) : "unknown", DimsToString(shape));
}

absl::StatusOr<BaseArray> FromTensor(const SharedTensor& tensor,
                                     const Descriptor& descriptor) {
  ChunkValues values = TensorValues(*tensor);
  if (IsText(tensor->dtype())) {
    Descriptor own = descriptor;
    NDWIRE_ASSIGN_OR_RETURN(values, TextValues(*tensor, own));
    if (own.text_ends != descriptor.text_ends) {
      return BaseArray{.mismatch = "the base's text has another length"};
    }
  }
  return BaseArray{.values =
                       [tensor, values](const Descriptor& of, uint64_t chunk,
                                        std::span<std::byte> room) {
                         return values(of, chunk, room);
                       },
                   .tensor = tensor.get()};
}

class TreeArrays final : public BaseArrays {
 public:
  explicit TreeArrays(const Tree& tree) {
    absl::StatusOr<std::vector<NamedTensor>> arrays = Flatten(tree);
    flattened_ = Annotate(arrays.status(), "the base");
    if (!arrays.ok()) return;
    for (auto& [name, tensor] : *arrays) {
      tensors_.emplace(std::move(name),
                       std::make_shared<const Tensor>(std::move(tensor)));
    }
  }

  absl::StatusOr<BaseArray> Find(const std::string& name,
                                 const Descriptor& descriptor) const override {
    NDWIRE_RETURN_IF_ERROR(flattened_);
    const auto found = tensors_.find(name);
    if (found == tensors_.end()) return Absent();
    const SharedTensor& tensor = found->second;
    std::string why =
        Mismatch(tensor->dtype(), tensor->shape(), descriptor.info);
    if (!why.empty()) return BaseArray{.mismatch = std::move(why)};
    return FromTensor(tensor, descriptor);
  }

 private:
  absl::Status flattened_;
  absl::flat_hash_map<std::string, SharedTensor> tensors_;
};

absl::Status InBase(const absl::Status& status, const Reader& reader) {
  if (status.ok()) return status;
  return Annotate(status, "the base " + reader.archive().name());
}

class FileArrays final : public BaseArrays {
 public:
  explicit FileArrays(Reader reader) : reader_(std::move(reader)) {}

  absl::StatusOr<BaseArray> Find(const std::string& name,
                                 const Descriptor& descriptor) const override {
    const absl::StatusOr<std::optional<size_t>> index =
        reader_.archive().Find(name);
    NDWIRE_RETURN_IF_ERROR(InBase(index.status(), reader_));
    const std::optional<size_t> found = *index;
    if (!found) return Absent();
    absl::StatusOr<std::unique_ptr<StoredArray>> array =
        reader_.archive().Array(*found);
    NDWIRE_RETURN_IF_ERROR(InBase(array.status(), reader_));
    const ArrayInfo& info = (*array)->info();
    std::string why = Mismatch(info.dtype, info.shape, descriptor.info);
    if (!why.empty()) return BaseArray{.mismatch = std::move(why)};
    NDWIRE_RETURN_IF_ERROR(InBase(info.readable, reader_));

    if (IsText(info.dtype.value_or(DType())))
      return ReadText(**array, descriptor);
    // The reader outlives the array, which the values point at.
    const auto owner =
        std::make_shared<std::pair<Reader, std::unique_ptr<StoredArray>>>(
            reader_, *std::move(array));
    return BaseArray{
        .values = [owner, values = StoredValues(*owner->second, descriptor)](
                      const Descriptor& of, uint64_t chunk,
                      std::span<std::byte> room) -> absl::StatusOr<ByteSpan> {
          NDWIRE_RETURN_IF_ERROR(
              InBase(values(of, chunk, room).status(), owner->first));
          return room;
        },
        .held_bytes = owner->second->held_bytes()};
  }

  bool Needs(const FileId& file) const override {
    return NeedsFile(reader_.archive(), file);
  }

 private:
  // All of it, as the order of its text depends on its chunks.
  absl::StatusOr<BaseArray> ReadText(const StoredArray& array,
                                     const Descriptor& descriptor) const {
    const ArrayPart part = {&array, Box::Whole(array.info().shape)};
    absl::StatusOr<std::vector<Tensor>> text =
        ReadParts({&part, 1}, {.threads = 1});
    NDWIRE_RETURN_IF_ERROR(InBase(text.status(), reader_));
    NDWIRE_ASSIGN_OR_RETURN(
        BaseArray base,
        FromTensor(std::make_shared<const Tensor>(text->front()), descriptor));
    base.tensor = nullptr;
    base.held_bytes = array.info().decoded_bytes;
    return base;
  }

  Reader reader_;
};

absl::Status CheckKeeps(const Base& base, const FileId& file) {
  if (!base || !base.arrays().Needs(file)) return absl::OkStatus();
  return absl::InvalidArgumentError(
      "a delta cannot replace its own base, which reading it needs");
}

}  // namespace

absl::Status CheckKeepsBase(const Base& base,
                            const std::filesystem::path& path) {
  if (!base) return absl::OkStatus();
  return Annotate(CheckKeeps(base, FileId(path)), Printable(path.native()));
}

absl::Status CheckKeepsBase(const Base& base, int descriptor) {
  return CheckKeeps(base, FileId(descriptor));
}

Base::Base(const Tree& tree) : arrays_(std::make_shared<TreeArrays>(tree)) {}
Base::Base(const Reader& reader)
    : arrays_(std::make_shared<FileArrays>(reader)) {}

}  // namespace ndwire
