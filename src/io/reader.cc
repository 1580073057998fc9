#include "ndwire/reader.h"

#include <memory>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "ndwire/ndwire.h"
#include "src/core/status.h"
#include "src/format/descriptor.h"
#include "src/io/archive.h"
#include "src/io/checked_reads.h"
#include "src/io/delta_array.h"
#include "src/io/find_array.h"
#include "src/io/ndw_archive.h"
#include "src/io/read_arrays.h"
#include "src/io/read_boxes.h"
#include "src/io/read_tree.h"
#include "src/io/short_path.h"
#include "src/io/verify.h"

namespace ndwire {
namespace {

template <typename T>
absl::StatusOr<T> InFile(const Archive& archive, absl::StatusOr<T> result) {
  if (!result.ok()) return Annotate(result.status(), archive.name());
  return result;
}

absl::Status CheckBox(const ArrayInfo& info, const Box& box) {
  const size_t rank = info.shape.size();
  bool inside = box.origin.size() == rank && box.shape.size() == rank;
  for (size_t i = 0; inside && i < rank; ++i) {
    inside = box.origin[i] >= 0 && box.shape[i] >= 0 &&
             box.shape[i] <= info.shape[i] - box.origin[i];
  }
  if (inside) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrFormat(
      "a box of shape %s at %s does not lie within the shape %s",
      DimsToString(box.shape), DimsToString(box.origin),
      DimsToString(info.shape)));
}

absl::StatusOr<BoxRead> PlanRead(const StoredArray& array, const Tensor& out,
                                 const Dims& origin) {
  const ArrayInfo& info = array.info();
  NDWIRE_RETURN_IF_ERROR(info.readable);
  const DType dtype = info.dtype.value_or(DType());
  if (IsText(dtype)) {
    return absl::InvalidArgumentError(
        "text cannot be read into a given tensor, which could not own it");
  }
  if (out.dtype() != dtype && !(IsFloat(out.dtype()) && IsFloat(dtype))) {
    return absl::InvalidArgumentError(
        absl::StrFormat("it is %s, but the output is %s; only floats are cast",
                        DTypeName(dtype), DTypeName(out.dtype())));
  }
  if (!out.writable()) {
    return absl::InvalidArgumentError("the output is read-only");
  }
  if (origin.empty() && out.shape() != info.shape) {
    return absl::InvalidArgumentError(
        absl::StrFormat("its shape is %s, but the output's is %s",
                        DimsToString(info.shape), DimsToString(out.shape())));
  }
  Box box = origin.empty() ? Box::Whole(out.shape()) : Box{origin, out.shape()};
  NDWIRE_RETURN_IF_ERROR(CheckBox(info, box));
  NDWIRE_RETURN_IF_ERROR(CheckSameMeaning(info, box, out.params()));
  return BoxRead{&array, std::move(box), out.dtype(), out.mutable_data(),
                 out.strides()};
}

absl::Status Fill(const Archive& archive, std::span<const NamedTensor> outputs,
                  const Dims& origin, const ReadOptions& options) {
  std::vector<std::unique_ptr<StoredArray>> arrays;
  std::vector<BoxRead> reads;
  uint64_t total = 0;
  for (const auto& [name, out] : outputs) {
    NDWIRE_ASSIGN_OR_RETURN(arrays.emplace_back(), FindArray(archive, name));
    absl::StatusOr<BoxRead> read = PlanRead(*arrays.back(), out, origin);
    NDWIRE_RETURN_IF_ERROR(InArray(read.status(), name));
    read->device = out.device();
    read->gpu = options.gpu;
    reads.push_back(*std::move(read));
    total += out.size_bytes();
  }
  ProgressMeter meter(options.progress, total);
  return ReadBoxesSafely(reads, options.threads, meter);
}

// Without a box, the whole array.
absl::StatusOr<Tensor> ReadOne(const Archive& archive, std::string_view name,
                               const std::optional<Box>& box,
                               const ReadOptions& options) {
  NDWIRE_ASSIGN_OR_RETURN(const auto array, FindArray(archive, name));
  const ArrayPart part = {array.get(),
                          box.value_or(Box::Whole(array->info().shape))};
  NDWIRE_RETURN_IF_ERROR(InArray(CheckBox(array->info(), part.box), name));
  NDWIRE_ASSIGN_OR_RETURN(std::vector<Tensor> tensors,
                          ReadParts({&part, 1}, options));
  return std::move(tensors[0]);
}

}  // namespace

std::string_view Reader::format() const { return archive_->format(); }
uint64_t Reader::stored_bytes() const { return archive_->stored_bytes(); }
const Metadata& Reader::metadata() const { return archive_->metadata(); }
size_t Reader::size() const { return archive_->size(); }

absl::StatusOr<ArrayInfo> Reader::Info(size_t index) const {
  if (index >= size()) {
    return absl::InvalidArgumentError(
        absl::StrFormat("%s: there is no array number %d among %d",
                        archive_->name(), index, size()));
  }
  NDWIRE_ASSIGN_OR_RETURN(const auto array,
                          InFile(*archive_, archive_->Array(index)));
  return array->info();
}

absl::StatusOr<ArrayInfo> Reader::Info(std::string_view name) const {
  // This is how callers ask whether there is one, so a miss must be cheap.
  NDWIRE_ASSIGN_OR_RETURN(
      const auto array,
      InFile(*archive_, FindArray(*archive_, name, /*suggest=*/false)));
  return array->info();
}

absl::StatusOr<Tensor> Reader::Read(std::string_view name,
                                    const ReadOptions& options) const {
  return InFile(*archive_, ReadOne(*BindBase(archive_, options.base), name,
                                   std::nullopt, options));
}

absl::StatusOr<Tensor> Reader::Read(std::string_view name, const Dims& origin,
                                    const Dims& shape,
                                    const ReadOptions& options) const {
  return InFile(*archive_, ReadOne(*BindBase(archive_, options.base), name,
                                   Box{origin, shape}, options));
}

absl::Status Reader::ReadInto(std::string_view name, const Tensor& out,
                              const Dims& origin,
                              const ReadOptions& options) const {
  const NamedTensor output = {std::string(name), out};
  return Annotate(
      Fill(*BindBase(archive_, options.base), {&output, 1}, origin, options),
      archive_->name());
}

absl::Status Reader::ReadInto(std::span<const NamedTensor> arrays,
                              const ReadOptions& options) const {
  return Annotate(Fill(*BindBase(archive_, options.base), arrays, {}, options),
                  archive_->name());
}

absl::StatusOr<Tree> Reader::ReadAll(const ReadOptions& options) const {
  return InFile(*archive_,
                ReadTreeInBatches(*BindBase(archive_, options.base), options));
}

std::vector<absl::Status> Reader::Verify(const ReadOptions& options) const {
  std::vector<absl::Status> errors =
      VerifyArchive(*BindBase(archive_, options.base), options);
  for (absl::Status& error : errors) error = Annotate(error, archive_->name());
  return errors;
}

absl::StatusOr<Tree> Decode(std::span<const std::byte> message,
                            const ReadOptions& options) {
  // One variable for every result, so that it is not moved.
  absl::StatusOr<Tree> tree = Tree(None());
  if (const uint64_t total = DecodeShort(message, options, *tree); total > 0) {
    absl::Status status = ProgressMeter(options.progress, total).Add(total, 0);
    if (!status.ok()) tree = std::move(status);
  } else if (auto archive = OpenNdw(Source::FromMemory(message));
             archive.ok()) {
    tree = Reader(*std::move(archive)).ReadAll(options);
  } else {
    tree = archive.status();
  }
  return tree;
}

}  // namespace ndwire
