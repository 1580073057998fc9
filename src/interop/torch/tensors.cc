#include "src/interop/torch/tensors.h"

#include <algorithm>
#include <bit>
#include <type_traits>
#include <utility>

#include "absl/strings/str_format.h"
#include "src/core/status.h"
#include "src/format/limits.h"
#include "src/io/read_boxes.h"

namespace ndwire::torch {
namespace {

using pickle::Kind;
using pickle::Value;

// Each takes (storage, offset, size, stride, ...).
constexpr std::string_view kRebuild = "torch._utils._rebuild_tensor";
constexpr std::string_view kRebuildV2 = "torch._utils._rebuild_tensor_v2";
constexpr std::string_view kRebuildV3 = "torch._utils._rebuild_tensor_v3";
constexpr std::string_view kRebuildQuantized = "torch._utils._rebuild_qtensor";

constexpr uint64_t kMaxChannels = uint64_t{1} << 21;

constexpr std::pair<std::string_view, DType> kStorageTypes[] = {
    {"FloatStorage", DType::kFloat32},
    {"BFloat16Storage", DType::kBfloat16},
    {"HalfStorage", DType::kFloat16},
    {"DoubleStorage", DType::kFloat64},
    {"LongStorage", DType::kInt64},
    {"IntStorage", DType::kInt32},
    {"ShortStorage", DType::kInt16},
    {"CharStorage", DType::kInt8},
    {"ByteStorage", DType::kUint8},
    {"UntypedStorage", DType::kUint8},
    {"BoolStorage", DType::kBool},
    {"ComplexFloatStorage", DType::kComplex64},
    {"ComplexDoubleStorage", DType::kComplex128},
    {"QInt8Storage", DType::kQint8},
    {"QUInt8Storage", DType::kQuint8},
    {"QInt32Storage", DType::kQint32},
};

absl::Status Invalid(std::string_view what) {
  return absl::DataLossError(absl::StrFormat("it has no valid %s", what));
}

// A number of elements, in bytes.
absl::StatusOr<int64_t> ToBytes(const Value& count, DType dtype) {
  const auto width = static_cast<int64_t>(DTypeSize(dtype));
  if (count.kind != Kind::kInteger || count.integer < 0 ||
      count.integer > INT64_MAX / 4 / width) {
    return Invalid("offset, stride or size");
  }
  return count.integer * width;
}

// torch conjugates and negates lazily, and saves the values from before.
class SignFlipped final : public StoredArray {
 public:
  SignFlipped(ArrayInfo info, const RawLayout& layout, bool real,
              bool imaginary)
      : array_(std::move(info), layout), flips_{real, imaginary} {}

  const ArrayInfo& info() const override { return array_.info(); }

  absl::Status ReadChunk(uint64_t chunk, std::span<std::byte> out,
                         Stores stores) const override {
    NDWIRE_RETURN_IF_ERROR(array_.ReadChunk(chunk, out, stores));
    const size_t width =
        DTypeSize(Info(info().dtype.value_or(DType())).component);
    const size_t sign =
        std::endian::native == std::endian::little ? width - 1 : 0;
    for (size_t i = 0; i < out.size() / width; ++i) {
      if (flips_[i % 2]) out[i * width + sign] ^= std::byte{0x80};
    }
    return absl::OkStatus();
  }

 private:
  RawArray array_;
  bool flips_[2];
};

absl::StatusOr<ListArchive::Opener> FlipSigns(RawLayout layout, bool conjugate,
                                              bool negate) {
  const DType component = Info(layout.dtype).component;
  if (!IsFloat(component) || DTypeSize(component) < 2 ||
      (conjugate && component == layout.dtype)) {
    return absl::UnimplementedError(
        absl::StrFormat("it is a lazily negated %s; save its resolve_neg()",
                        DTypeName(layout.dtype)));
  }
  return [layout = std::move(layout), conjugate, negate](ArrayInfo info) {
    return std::make_unique<SignFlipped>(std::move(info), layout, negate,
                                         negate != conjugate);
  };
}

}  // namespace

absl::StatusOr<StorageId> ParseStorageId(const Value& id) {
  if (id.kind != Kind::kPersistent || id.argument(0).text != "storage") {
    return Invalid("storage");
  }
  const std::string_view name = id.argument(1).name();
  for (const auto& [type, dtype] : kStorageTypes) {
    if (name.starts_with("torch.") &&
        name.substr(name.rfind('.') + 1) == type) {
      return StorageId{id.argument(2).text, dtype};
    }
  }
  return absl::UnimplementedError("ndwire has no type for " + Quoted(name));
}

std::optional<DType> ParseTorchType(std::string_view name) {
  constexpr std::string_view kModule = "torch.";
  if (!name.starts_with(kModule)) return std::nullopt;
  const DTypeInfo* type =
      std::ranges::find(kDTypes, name.substr(kModule.size()), &DTypeInfo::name);
  if (type == std::end(kDTypes) || IsText(type->dtype)) return std::nullopt;
  return type->dtype;
}

absl::StatusOr<Dims> ParseDims(const Value& tuple) {
  const Value& items = tuple.name() == "torch.Size" ? tuple.argument(0) : tuple;
  if (items.kind != Kind::kTuple || items.items.size() > kMaxRank) {
    return Invalid("shape");
  }
  Dims dims;
  for (const Value* item : items.items) {
    if (item->kind != Kind::kInteger) return Invalid("shape");
    dims.push_back(item->integer);
  }
  return dims;
}

bool Tensors::Takes(const Value& value) {
  const std::string_view name = value.name();
  return value.kind == Kind::kPersistent ||
         (value.kind == Kind::kCall &&
          (name == kRebuildV2 || name == kRebuildV3 || name == kRebuild ||
           name == kRebuildQuantized));
}

absl::StatusOr<RawLayout> Tensors::Layout(const Value& value) const {
  const bool bare = value.kind == Kind::kPersistent;
  const Value& id = bare ? value : value.argument(0);
  NDWIRE_ASSIGN_OR_RETURN(const StorageId storage, ParseStorageId(id));
  const auto found = storages_.by_key.find(storage.key);
  if (found == storages_.by_key.end()) {
    return absl::DataLossError("its storage " + Quoted(storage.key) +
                               " is not in the file");
  }
  const auto& [source, range] = found->second;
  RawLayout layout{.dtype = storage.dtype,
                   .source = source,
                   .offset = range.offset,
                   .byte_order = storages_.byte_order};
  // Before torch 0.4, a storage could be a view: (key, offset, size).
  const Value& view = id.argument(5);
  if (view.kind != Kind::kNone) {
    NDWIRE_ASSIGN_OR_RETURN(const int64_t skipped,
                            ToBytes(view.item(1), layout.dtype));
    layout.offset += skipped;
  }
  if (bare) {
    layout.shape = {
        (view.kind == Kind::kNone ? id.argument(4) : view.item(2)).integer};
  } else {
    if (value.name() == kRebuildV3) {
      const std::string_view name = value.argument(6).name();
      const std::optional<DType> dtype = ParseTorchType(name);
      if (!dtype) {
        return absl::UnimplementedError("ndwire has no type for " +
                                        Quoted(name));
      }
      layout.dtype = *dtype;
    }
    NDWIRE_ASSIGN_OR_RETURN(const int64_t skipped,
                            ToBytes(value.argument(1), layout.dtype));
    layout.offset += skipped;
    NDWIRE_ASSIGN_OR_RETURN(layout.shape, ParseDims(value.argument(2)));
    const std::vector<const Value*>& strides = value.argument(3).items;
    if (strides.size() != layout.shape.size()) return Invalid("strides");
    for (const Value* stride : strides) {
      NDWIRE_ASSIGN_OR_RETURN(layout.byte_strides.emplace_back(),
                              ToBytes(*stride, layout.dtype));
    }
  }
  NDWIRE_RETURN_IF_ERROR(CheckLayout(layout, range.end()));
  return layout;
}

// From a tensor, or the list that older versions of torch saved.
template <typename T>
absl::StatusOr<std::vector<T>> Tensors::Numbers(const Value& value,
                                                int64_t count) const {
  constexpr bool kFloats = std::is_floating_point_v<T>;
  std::vector<T> numbers;
  for (const Value* item : value.items) {
    if (item->kind != (kFloats ? Kind::kFloat : Kind::kInteger)) break;
    numbers.push_back(std::bit_cast<T>(item->integer));
  }
  if (value.kind == Kind::kList && std::ssize(numbers) == count) return numbers;
  if (!Takes(value)) return Invalid("quantization");
  NDWIRE_ASSIGN_OR_RETURN(const RawLayout layout, Layout(value));
  if (layout.shape != Dims{count} ||
      !(kFloats ? IsFloat(layout.dtype) : IsInteger(layout.dtype))) {
    return absl::UnimplementedError(
        "it must have a float scale and an integer zero point for each "
        "channel");
  }
  numbers.resize(count);
  const RawArray array({}, layout);
  NDWIRE_RETURN_IF_ERROR(ReadBox({&array,
                                  Box::Whole(layout.shape),
                                  DTypeOf<T>(),
                                  reinterpret_cast<std::byte*>(numbers.data()),
                                  {1}}));
  return numbers;
}

// From (scheme, scale, zero point) or (scheme, scales, zero points, axis).
absl::StatusOr<Quantization> Tensors::ParseQuantization(const Value& params,
                                                        const Dims& shape) {
  if (params.item(0).name() == "torch.per_tensor_affine" &&
      params.item(1).kind == Kind::kFloat) {
    return Quantization{{std::bit_cast<double>(params.item(1).integer)},
                        {params.item(2).integer}};
  }
  const int64_t axis = params.item(3).integer;
  if (!params.item(0).name().starts_with("torch.per_channel_affine") ||
      axis < 0 || axis >= std::ssize(shape)) {
    return Invalid("quantization");
  }
  NDWIRE_RETURN_IF_ERROR(
      CheckLimit("the number of channels", shape[axis], kMaxChannels));
  channels_ += shape[axis];
  NDWIRE_RETURN_IF_ERROR(CheckLimit("the number of channels up to here",
                                    channels_,
                                    kMaxChannels + archive_.stored_bytes()));
  Quantization quantization{.axis = static_cast<int>(axis)};
  NDWIRE_ASSIGN_OR_RETURN(quantization.scales,
                          Numbers<double>(params.item(1), shape[axis]));
  NDWIRE_ASSIGN_OR_RETURN(quantization.zero_points,
                          Numbers<int64_t>(params.item(2), shape[axis]));
  return quantization;
}

absl::Status Tensors::Add(const Value& value, const std::string& name) {
  absl::StatusOr<RawLayout> layout = Layout(value);
  NDWIRE_RETURN_IF_ERROR(InArray(layout.status(), name));
  if (value.name() == kRebuildQuantized) {
    absl::StatusOr<Quantization> quantization =
        ParseQuantization(value.argument(4), layout->shape);
    NDWIRE_RETURN_IF_ERROR(InArray(quantization.status(), name));
    layout->params.quantization = *std::move(quantization);
    if (!CheckParams(layout->dtype, layout->shape, layout->params).ok()) {
      return InArray(Invalid("quantization"), name);
    }
    return archive_.Add(name, *std::move(layout));
  }
  const Value& flags = value.argument(value.name() == kRebuildV3 ? 7 : 6);
  if (flags.items.size() > 8) return InArray(Invalid("flags"), name);
  const bool conjugate = flags.Find("conj").integer != 0;
  const bool negate = flags.Find("neg").integer != 0;
  if (conjugate || negate) {
    auto flipped = FlipSigns(*std::move(layout), conjugate, negate);
    NDWIRE_RETURN_IF_ERROR(InArray(flipped.status(), name));
    return archive_.Add(name, *std::move(flipped));
  }
  const auto [first, is_new] =
      views_.try_emplace({layout->source.get(), layout->offset, layout->dtype,
                          layout->shape, layout->byte_strides},
                         archive_.size());
  return is_new || Box{{}, layout->shape}.elements() == 0
             ? archive_.Add(name, *std::move(layout))
             : archive_.AddTie(name, first->second);
}

}  // namespace ndwire::torch
