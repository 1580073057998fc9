#include "src/io/read_arrays.h"

#include <unistd.h>

#include <algorithm>
#include <limits>
#include <memory>
#include <string>
#include <utility>

#ifdef __linux__
#include <sys/sysinfo.h>
#endif

#include "absl/container/inlined_vector.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "src/core/allocator.h"
#include "src/core/gpu.h"
#include "src/core/status.h"
#include "src/format/descriptor.h"
#include "src/format/limits.h"
#include "src/io/read_boxes.h"
#include "src/io/read_text.h"

namespace ndwire {
namespace {

uint64_t MachineMemory() {
#ifdef __linux__
  struct sysinfo info = {};
  sysinfo(&info);
  return (uint64_t{info.totalram} + info.totalswap) * info.mem_unit;
#else
  return static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
#endif
}

DType TypeOf(const ArrayPart& part, const ReadOptions& options) {
  return CastType(part.array->info().dtype.value_or(DType()),
                  part.cast ? options.dtype : std::nullopt);
}

Device DeviceOf(const ArrayPart& part, const ReadOptions& options) {
  return part.cast ? options.device : Device();
}

Dims StridesOf(const ArrayPart& part) {
  const ArrayInfo& info = part.array->info();
  if (part.box.shape == info.shape) return info.strides;
  return DenseStrides(part.box.shape, StorageAxes(info.shape, info.strides));
}

// Of a part of a text array, the text is not known before it is read.
absl::StatusOr<uint64_t> DecodedBytes(const ArrayPart& part, DType dtype) {
  const ArrayInfo& info = part.array->info();
  NDWIRE_RETURN_IF_ERROR(info.readable);
  if (dtype == info.dtype && part.box.shape == info.shape) {
    return info.decoded_bytes;
  }
  NDWIRE_ASSIGN_OR_RETURN(const uint64_t count,
                          CountElements(part.box.shape, DTypeSize(dtype)));
  return count * DTypeSize(dtype);
}

absl::Status AttachParams(const ArrayPart& part, Tensor& tensor) {
  const ArrayInfo& info = part.array->info();
  if (info.params == TypeParams()) return absl::OkStatus();
  NDWIRE_ASSIGN_OR_RETURN(tensor,
                          tensor.WithParams(ParamsOfBox(info, part.box)));
  return absl::OkStatus();
}

class LeafFinder {
 public:
  using Visitor = absl::FunctionRef<void(Tensor&, size_t index, bool scalar)>;

  LeafFinder(const Archive& archive, Visitor visit)
      : archive_(archive), visit_(visit), found_(archive.size()) {}

  absl::Status Visit(Tree& node, bool root) {
    Tree::Value& value = node.value();
    if (auto* tensor = std::get_if<Tensor>(&value)) return VisitLeaf(*tensor);
    if (auto* scalar = std::get_if<Scalar>(&value)) {
      return VisitLeaf(scalar->tensor, /*scalar=*/true);
    }
    if (auto* list = std::get_if<List>(&value)) return Visit(list->items, root);
    if (auto* tuple = std::get_if<Tuple>(&value)) {
      return Visit(tuple->items, root);
    }
    if (auto* dict = std::get_if<Dict>(&value)) return Visit(*dict, root);
    if (auto* record = std::get_if<Record>(&value)) {
      return Visit(record->fields, root);
    }
    return absl::OkStatus();
  }

  size_t leaves() const { return leaves_; }

 private:
  absl::Status Visit(std::vector<Tree>& items, bool root) {
    for (size_t i = 0; i < items.size(); ++i) {
      NDWIRE_RETURN_IF_ERROR(VisitChild(absl::StrCat(i), items[i], root));
    }
    return absl::OkStatus();
  }

  absl::Status Visit(Dict& dict, bool root) {
    for (auto& [key, child] : dict.items) {
      const std::string text =
          std::visit([](const auto& key) { return absl::StrCat(key); }, key);
      NDWIRE_RETURN_IF_ERROR(VisitChild(text, child, root));
    }
    return absl::OkStatus();
  }

  absl::Status VisitChild(const std::string& key, Tree& child, bool of_root) {
    const size_t size = path_.size();
    absl::StrAppend(&path_, of_root ? "" : "/", key);
    NDWIRE_RETURN_IF_ERROR(Visit(child, false));
    path_.resize(size);
    return absl::OkStatus();
  }

  absl::Status VisitLeaf(Tensor& leaf, bool scalar = false) {
    NDWIRE_ASSIGN_OR_RETURN(const std::optional<size_t> index,
                            archive_.Find(path_));
    if (!index || found_[*index]) {
      return absl::DataLossError(absl::StrFormat(
          "the tree's leaf %s has no array of its own", Quoted(path_)));
    }
    found_[*index] = true;
    ++leaves_;
    visit_(leaf, *index, scalar);
    return absl::OkStatus();
  }

  const Archive& archive_;
  Visitor visit_;
  absl::InlinedVector<bool, 16> found_;
  size_t leaves_ = 0;
  std::string path_;
};

}  // namespace

uint64_t MaxDecodedBytes(const ReadOptions& options) {
  static const uint64_t memory = MachineMemory();
  return std::min<uint64_t>(options.max_decoded_bytes.value_or(memory),
                            std::numeric_limits<ptrdiff_t>::max());
}

TypeParams ParamsOfBox(const ArrayInfo& info, const Box& box) {
  TypeParams params = info.params;
  if (params.quantization && params.quantization->axis) {
    const int axis = *params.quantization->axis;
    const auto cut = [&](auto& values) {
      values.erase(values.begin(), values.begin() + box.origin[axis]);
      values.resize(box.shape[axis]);
    };
    cut(params.quantization->scales);
    cut(params.quantization->zero_points);
  }
  return params;
}

absl::Status CheckSameMeaning(const ArrayInfo& info, const Box& box,
                              const TypeParams& params) {
  if (params.time_unit != info.params.time_unit ||
      params.time_count != info.params.time_count) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "its time unit is %d %s, but the given array's is %d %s",
        info.params.time_count, TimeUnitName(info.params.time_unit),
        params.time_count, TimeUnitName(params.time_unit)));
  }
  if (params.quantization &&
      params.quantization != ParamsOfBox(info, box).quantization) {
    return absl::InvalidArgumentError(
        "its scales and zero points differ from the given array's");
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Tensor>> ReadParts(std::span<const ArrayPart> parts,
                                              const ReadOptions& options) {
  NDWIRE_RETURN_IF_ERROR(CheckCastType(options.dtype));
  NDWIRE_RETURN_IF_ERROR(CheckDevice(options.device));
  const uint64_t limit = MaxDecodedBytes(options);
  absl::InlinedVector<uint64_t, 1> sizes;
  absl::InlinedVector<size_t, 1> fixed_sizes;
  uint64_t total = 0;
  for (const ArrayPart& part : parts) {
    const std::string& name = part.array->info().name;
    const DType dtype = TypeOf(part, options);
    const absl::StatusOr<uint64_t> size = DecodedBytes(part, dtype);
    NDWIRE_RETURN_IF_ERROR(InArray(size.status(), name));
    total += std::min(*size, ~total);
    NDWIRE_RETURN_IF_ERROR(
        InArray(CheckLimit("the decoded size up to here", total, limit), name));
    sizes.push_back(*size);
    if (!IsText(dtype))
      fixed_sizes.push_back(DeviceOf(part, options).gpu() ? 0 : *size);
  }
  NDWIRE_ASSIGN_OR_RETURN(std::vector<Buffer> buffers,
                          AllocateBatch(fixed_sizes));

  ProgressMeter meter(options.progress, total);
  std::vector<Tensor> tensors(parts.size());
  absl::InlinedVector<BoxRead, 1> reads;
  reads.reserve(buffers.size());
  for (size_t i = 0; i < parts.size(); ++i) {
    const auto& [array, box, cast] = parts[i];
    const DType dtype = TypeOf(parts[i], options);
    Dims strides = StridesOf(parts[i]);
    if (IsText(dtype)) {
      absl::StatusOr<Tensor> text = ReadText(
          *array, box, strides, limit - total + sizes[i], options.threads);
      NDWIRE_RETURN_IF_ERROR(InArray(text.status(), array->info().name));
      tensors[i] = *std::move(text);
      NDWIRE_RETURN_IF_ERROR(meter.Add(sizes[i], 0));
    } else {
      Buffer& buffer = buffers[reads.size()];
      const Device device = DeviceOf(parts[i], options);
      if (device.gpu()) {
        NDWIRE_ASSIGN_OR_RETURN(
            buffer, AllocateOn(device, sizes[i], options.gpu.stream));
      }
      NDWIRE_ASSIGN_OR_RETURN(
          tensors[i], Tensor::Wrap(dtype, box.shape, strides, buffer.data(),
                                   buffer.owner()));
      if (device.gpu()) {
        NDWIRE_ASSIGN_OR_RETURN(tensors[i], tensors[i].LocatedOn(device));
      }
      reads.push_back({array, box, dtype, buffer.data(), std::move(strides),
                       device, options.gpu});
    }
    NDWIRE_RETURN_IF_ERROR(AttachParams(parts[i], tensors[i]));
  }
  NDWIRE_RETURN_IF_ERROR(ReadBoxes(reads, options.threads, meter));
  NDWIRE_RETURN_IF_ERROR(meter.Add(0, 0));
  return tensors;
}

absl::Status ForEachLeaf(const Archive& archive, Tree& skeleton,
                         absl::FunctionRef<void(Tensor&, size_t)> visit) {
  const auto visit_any = [&](Tensor& leaf, size_t index, bool /*scalar*/) {
    visit(leaf, index);
  };
  LeafFinder finder(archive, visit_any);
  NDWIRE_RETURN_IF_ERROR(finder.Visit(skeleton, true));
  if (finder.leaves() == archive.size()) return absl::OkStatus();
  return absl::DataLossError(absl::StrFormat(
      "the tree has %d leaves for %d arrays", finder.leaves(), archive.size()));
}

absl::StatusOr<std::vector<bool>> FindScalars(const Archive& archive) {
  std::vector<bool> scalars(archive.size());
  NDWIRE_ASSIGN_OR_RETURN(std::optional<Tree> skeleton, archive.Skeleton());
  if (!skeleton) return scalars;
  const auto mark = [&](Tensor& /*leaf*/, size_t index, bool scalar) {
    scalars[index] = scalar;
  };
  NDWIRE_RETURN_IF_ERROR(LeafFinder(archive, mark).Visit(*skeleton, true));
  return scalars;
}

}  // namespace ndwire
