#include "src/interop/nd4j/shape_info.h"

#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include "absl/strings/str_format.h"
#include "ndwire/nd4j.h"
#include "src/core/status.h"

namespace ndwire {
namespace {

constexpr uint64_t Bit(int position) { return uint64_t{1} << position; }

// The bits of "extras". Those not named are hints for ND4J's own kernels.
constexpr uint64_t kEmpty = Bit(3);
constexpr uint64_t kUnsigned = Bit(23);

constexpr std::pair<DType, uint64_t> kTypes[] = {
    {DType::kBfloat16, Bit(11)},
    {DType::kFloat16, Bit(12)},
    {DType::kFloat32, Bit(13)},
    {DType::kFloat64, Bit(14)},
    {DType::kInt8, Bit(15)},
    {DType::kInt16, Bit(16)},
    {DType::kInt32, Bit(17)},
    {DType::kInt64, Bit(18)},
    {DType::kUint8, Bit(15) | kUnsigned},
    {DType::kUint16, Bit(16) | kUnsigned},
    {DType::kUint32, Bit(17) | kUnsigned},
    {DType::kUint64, Bit(18) | kUnsigned},
    {DType::kBool, Bit(19)},
    {DType::kString, Bit(20)},
};

constexpr std::pair<std::string_view, uint64_t> kUnsupported[] = {
    {"sparse", Bit(1) | Bit(5) | Bit(6) | Bit(7)},
    {"compressed", Bit(2)},
    {"ragged", Bit(4)},
    {"complex", Bit(9)},
    {"quantized", Bit(10)},
    {"UTF-16", Bit(22)},
    {"UTF-32", Bit(24)},
};

absl::StatusOr<std::optional<DType>> TypeOf(uint64_t extras) {
  for (const auto& [kind, bits] : kUnsupported) {
    if ((extras & bits) == 0) continue;
    return absl::UnimplementedError(absl::StrFormat(
        "the ND4J array is %s, but only dense arrays of numbers, bool and "
        "UTF-8 can be read",
        kind));
  }
  uint64_t type_bits = 0;
  for (const auto& [dtype, bits] : kTypes) type_bits |= extras & bits;
  if (type_bits == 0) return std::optional<DType>();
  for (const auto& [dtype, bits] : kTypes) {
    if (type_bits == bits) return std::optional(dtype);
  }
  return absl::DataLossError(absl::StrFormat(
      "ND4J shape info has the type bits %#x, but must name one type",
      type_bits));
}

absl::StatusOr<size_t> RankOf(std::span<const int64_t> info) {
  if (info.empty()) return absl::DataLossError("ND4J shape info is empty");
  if (info[0] < 0 || std::cmp_greater(info[0], kMaxNd4jRank)) {
    return absl::DataLossError(
        absl::StrFormat("ND4J shape info has rank %d, but must have 0 to %d",
                        info[0], kMaxNd4jRank));
  }
  const auto rank = static_cast<size_t>(info[0]);
  // Later versions give a scalar one unused extent and stride.
  if (info.size() != 2 * rank + 4 && (rank != 0 || info.size() != 6)) {
    return absl::DataLossError(
        absl::StrFormat("ND4J shape info has %d values, but rank %d needs %d",
                        info.size(), rank, 2 * rank + 4));
  }
  return rank;
}

// The one positive step that visits all elements in the tensor's order, or 0.
int64_t ElementWiseStride(const Tensor& tensor) {
  if (tensor.contiguous(tensor.order())) return 1;
  const absl::StatusOr<Tensor> flat = tensor.Reshape({-1}, tensor.order());
  return flat.ok() ? std::max<int64_t>(flat->strides()[0], 0) : 0;
}

absl::StatusOr<std::vector<int64_t>> MakeShapeInfo(DType dtype,
                                                   const Dims& shape,
                                                   const Dims& strides,
                                                   int64_t step, Order order) {
  if (shape.size() > kMaxNd4jRank) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "the rank is %d, but ND4J allows %d", shape.size(), kMaxNd4jRank));
  }
  const auto* type =
      std::ranges::find(kTypes, dtype, &std::pair<DType, uint64_t>::first);
  if (type == std::end(kTypes)) {
    std::string names;
    for (const auto& [known, bits] : kTypes) {
      absl::StrAppendFormat(&names, " %s", DTypeName(known));
    }
    return absl::InvalidArgumentError(absl::StrFormat(
        "ND4J has no type for %s; it has%s", DTypeName(dtype), names));
  }
  std::vector<int64_t> info = {static_cast<int64_t>(shape.size())};
  info.insert(info.end(), shape.begin(), shape.end());
  info.insert(info.end(), strides.begin(), strides.end());
  info.push_back(type->second | (std::ranges::count(shape, 0) ? kEmpty : 0));
  info.push_back(step);
  info.push_back(order == Order::kC ? 'c' : 'f');
  return info;
}

}  // namespace

absl::StatusOr<Nd4jLayout> FromNd4jShapeInfo(std::span<const int64_t> info) {
  NDWIRE_ASSIGN_OR_RETURN(const size_t rank, RankOf(info));
  const auto extras = static_cast<uint64_t>(info[info.size() - 3]);
  const int64_t order = info.back();
  if (order != 'c' && order != 'f') {
    return absl::DataLossError(absl::StrFormat(
        "ND4J shape info has order %d, but must have 99 (C) or 102 (Fortran)",
        order));
  }
  Nd4jLayout layout;
  NDWIRE_ASSIGN_OR_RETURN(layout.dtype, TypeOf(extras));
  const std::span shape = info.subspan(1, rank);
  const std::span strides = info.subspan(1 + rank, rank);
  layout.shape.assign(shape.begin(), shape.end());
  layout.strides.assign(strides.begin(), strides.end());
  layout.order = order == 'c' ? Order::kC : Order::kFortran;
  const bool empty = (extras & kEmpty) != 0;
  if (empty && rank == 0) {
    layout.shape = {0};
    layout.strides = {1};
  }
  if (std::ranges::any_of(shape, [](int64_t extent) { return extent < 0; })) {
    return absl::DataLossError(absl::StrFormat(
        "ND4J shape info has shape %s, but no extent may be negative",
        DimsToString(layout.shape)));
  }
  NDWIRE_ASSIGN_OR_RETURN(
      const int64_t count,
      CountElements(layout.shape, layout.dtype ? DTypeSize(*layout.dtype) : 1));
  if (empty && count != 0) {
    return absl::DataLossError(absl::StrFormat(
        "ND4J shape info is marked empty, but shape %s has %d elements",
        DimsToString(layout.shape), count));
  }
  return layout;
}

absl::StatusOr<std::vector<int64_t>> ToNd4jShapeInfo(const Tensor& tensor) {
  return MakeShapeInfo(tensor.dtype(), tensor.shape(), tensor.strides(),
                       ElementWiseStride(tensor), tensor.order());
}

namespace nd4j {

absl::StatusOr<std::vector<int64_t>> DenseShapeInfo(DType dtype,
                                                    const Dims& shape,
                                                    Order order) {
  return MakeShapeInfo(dtype, shape, DenseStrides(shape, order), 1, order);
}

absl::StatusOr<Nd4jLayout> ReadShapeInfo(Window& window, ByteRange bytes,
                                         size_t width, std::endian order) {
  std::array<int64_t, kMaxShapeInfoValues> info;
  const uint64_t count = bytes.size / width;
  if (count > info.size()) {
    return absl::DataLossError(absl::StrFormat(
        "ND4J shape info has %d values, but may have %d", count, info.size()));
  }
  for (size_t i = 0; i < count; ++i) {
    const uint64_t offset = bytes.offset + i * width;
    if (width == sizeof(int64_t)) {
      NDWIRE_ASSIGN_OR_RETURN(info[i], window.Number<uint64_t>(offset, order));
    } else {
      NDWIRE_ASSIGN_OR_RETURN(const uint32_t value,
                              window.Number<uint32_t>(offset, order));
      info[i] = static_cast<int32_t>(value);
    }
  }
  NDWIRE_ASSIGN_OR_RETURN(Nd4jLayout layout,
                          FromNd4jShapeInfo(std::span(info).first(count)));
  const Dims& shape = layout.shape;
  const auto negative = [](int64_t stride) { return stride < 0; };
  const bool plain = std::ranges::any_of(layout.strides, negative) ||
                     IsContiguous(shape, layout.strides, layout.order) ||
                     !IsDense(shape, layout.strides);
  layout.strides =
      plain ? DenseStrides(shape, layout.order)
            : DenseStrides(shape, StorageAxes(shape, layout.strides));
  return layout;
}

absl::Status LayOut(const Nd4jLayout& layout, ByteRange elements,
                    RawLayout& raw) {
  const size_t width = DTypeSize(raw.dtype);
  NDWIRE_ASSIGN_OR_RETURN(const uint64_t count,
                          CountElements(layout.shape, width));
  if (elements.size != count * width) {
    return absl::DataLossError(absl::StrFormat(
        "its buffer has %d bytes, but %s of shape %s needs %d", elements.size,
        DTypeName(raw.dtype), DimsToString(layout.shape), count * width));
  }
  raw.shape = layout.shape;
  raw.offset = elements.offset;
  raw.byte_strides = layout.strides;
  for (int64_t& stride : raw.byte_strides) stride *= width;
  return absl::OkStatus();
}

}  // namespace nd4j
}  // namespace ndwire
