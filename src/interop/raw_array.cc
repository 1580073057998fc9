#include "src/interop/raw_array.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "absl/strings/str_format.h"
#include "src/core/status.h"
#include "src/io/pipeline.h"
#include "src/simd/copy.h"

namespace ndwire {
namespace {

// Scattered elements are read with what lies between them, up to this much for
// each and this much in all.
constexpr uint64_t kMostGapBytes = 4096;
constexpr uint64_t kMostSpanBytes = uint64_t{4} << 20;

}  // namespace

absl::Status CheckLayout(RawLayout& layout, uint64_t end) {
  const auto width = static_cast<int64_t>(DTypeSize(layout.dtype));
  const absl::StatusOr<int64_t> count = CountElements(layout.shape, width);
  if (!count.ok()) return absl::DataLossError(count.status().message());
  Dims& strides = layout.byte_strides;
  if (strides.empty()) {
    strides = DenseStrides(layout.shape);
    for (int64_t& stride : strides) stride *= width;
  }
  bool valid = strides.size() == layout.shape.size();
  int64_t span = width;
  for (size_t i = 0; valid && *count > 0 && i < strides.size(); ++i) {
    int64_t reach = 0;
    valid = strides[i] >= 0 &&
            !__builtin_mul_overflow(strides[i], layout.shape[i] - 1, &reach) &&
            !__builtin_add_overflow(span, reach, &span);
  }
  if (!valid) {
    return absl::DataLossError(
        absl::StrFormat("strides of %s bytes do not suit the shape %s",
                        DimsToString(strides), DimsToString(layout.shape)));
  }
  if (*count == 0) return absl::OkStatus();
  if (end != UINT64_MAX && layout.offset + span > end) {
    return absl::DataLossError(
        absl::StrFormat("it ends %d bytes past the end of its storage",
                        layout.offset + span - end));
  }
  return layout.source->CheckRange(layout.offset, span);
}

void CopyItems(const Dims& shape, int64_t width, const std::byte* from,
               const Dims& from_strides, std::byte* to,
               const Dims& to_strides) {
  // The field of a packed record is copied in smaller units.
  int64_t unit = std::gcd(width, 16);
  for (size_t i = 0; i < shape.size(); ++i) {
    unit = std::gcd(unit, std::gcd(from_strides[i], to_strides[i]));
  }
  const auto in_units = [&](Dims strides) {
    for (int64_t& stride : strides) stride /= unit;
    strides.push_back(1);
    return strides;
  };
  Dims units = shape;
  units.push_back(width / unit);
  simd::CopyStrided(units, unit, from, in_units(from_strides), to,
                    in_units(to_strides));
}

void DescribeUncoded(DType dtype, const Dims& shape, const Dims& strides,
                     ArrayInfo& info) {
  info.dtype = dtype;
  info.shape = shape;
  info.strides = strides;
  info.chunk_shape =
      ChunkGrid::Bands(shape, strides, DTypeSize(GridType(dtype)));
  info.codec = "raw";
  info.decoded_bytes = Box{{}, shape}.elements() * DTypeSize(dtype);
  info.stored_bytes = info.tied_to ? 0 : info.decoded_bytes;
}

void SwapUnlessHost(std::endian order, DType dtype,
                    std::span<std::byte> values) {
  const size_t width = DTypeSize(Info(dtype).component);
  if (order == std::endian::native || width == 1) return;
  simd::SwapBytes(values.data(), values.data(), values.size() / width, width);
}

RawArray::RawArray(ArrayInfo info, const RawLayout& layout)
    : layout_(layout), info_(std::move(info)) {
  const Dims& shape = layout.shape;
  // A broadcast array has no order of its own.
  const bool broadcast = std::ranges::count(layout.byte_strides, 0) > 0;
  DescribeUncoded(
      layout.dtype, shape,
      broadcast ? DenseStrides(shape)
                : DenseStrides(shape, StorageAxes(shape, layout.byte_strides)),
      info_);
  info_.params = layout.params;
  grid_ = ChunkGrid(shape, info_.strides, info_.chunk_shape);
  dense_strides_ = info_.strides;
  for (int64_t& stride : dense_strides_) {
    stride *= static_cast<int64_t>(DTypeSize(layout.dtype));
  }
  dense_ = Box{{}, shape}.SameLayout(dense_strides_, layout.byte_strides);
}

absl::Status RawArray::ReadChunk(uint64_t chunk, std::span<std::byte> out,
                                 Stores /*stores*/) const {
  return ReadBand(grid_.box(chunk), out);
}

absl::Status RawArray::ReadBand(const Box& box,
                                std::span<std::byte> out) const {
  const uint64_t skipped = std::inner_product(
      box.origin.begin(), box.origin.end(), dense_strides_.begin(), int64_t{0});
  NDWIRE_RETURN_IF_ERROR(
      dense_ ? layout_.source->Read(layout_.offset + skipped, out)
             : Gather(box, out.data()));
  SwapUnlessHost(layout_.byte_order, layout_.dtype, out);
  return absl::OkStatus();
}

void RawArray::Prefetch(uint64_t chunk) const {
  if (!dense_) return;
  const size_t width = DTypeSize(layout_.dtype);
  layout_.source->Prefetch(layout_.offset + grid_.first_element(chunk) * width,
                           grid_.elements(chunk) * width);
}

absl::StatusOr<InPlace> RawArray::in_place() const {
  if (!dense_) return StoredArray::in_place();
  if (layout_.byte_order != std::endian::native &&
      DTypeSize(Info(layout_.dtype).component) > 1) {
    return absl::FailedPreconditionError("its byte order is not the host's");
  }
  return InPlace{layout_.source.get(), layout_.offset};
}

absl::Status RawArray::Gather(const Box& box, std::byte* out) const {
  const auto width = static_cast<int64_t>(DTypeSize(layout_.dtype));
  const Dims& strides = layout_.byte_strides;
  const auto reach = [&](size_t i) { return strides[i] * (box.shape[i] - 1); };
  uint64_t start = layout_.offset;
  uint64_t span = width;
  size_t widest = 0;
  for (size_t i = 0; i < strides.size(); ++i) {
    start += box.origin[i] * strides[i];
    span += reach(i);
    if (reach(i) > reach(widest)) widest = i;
  }
  if (span > std::min(kMostSpanBytes, box.elements() * kMostGapBytes)) {
    Box half = box;
    half.shape[widest] /= 2;
    NDWIRE_RETURN_IF_ERROR(Gather(half, out));
    out += half.shape[widest] * dense_strides_[widest];
    half.origin[widest] += half.shape[widest];
    half.shape[widest] = box.shape[widest] - half.shape[widest];
    return Gather(half, out);
  }
  LoanedScratch scratch;
  NDWIRE_ASSIGN_OR_RETURN(const std::span<const std::byte> bytes,
                          layout_.source->View(start, span, *scratch));
  CopyItems(box.shape, width, bytes.data(), strides, out, dense_strides_);
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<StoredArray>> TensorArray::Create(
    ArrayInfo info, const Tensor& tensor) {
  std::unique_ptr<TensorArray> array(new TensorArray(tensor));
  Descriptor& descriptor = array->descriptor_;
  const Dims& shape = tensor.shape();
  DescribeUncoded(
      tensor.dtype(), shape,
      IsDense(shape, tensor.strides())
          ? DenseStrides(shape, StorageAxes(shape, tensor.strides()))
          : DenseStrides(shape),
      info);
  info.params = tensor.params();
  descriptor.grid = ChunkGrid(shape, info.strides, info.chunk_shape);
  descriptor.info = std::move(info);
  if (IsText(tensor.dtype())) {
    absl::StatusOr<ChunkValues> values = TextValues(tensor, descriptor);
    NDWIRE_RETURN_IF_ERROR(InArray(values.status(), descriptor.info.name));
    array->values_ = *std::move(values);
    if (!descriptor.info.tied_to) {
      descriptor.info.stored_bytes = descriptor.text_bytes();
    }
  } else {
    array->values_ = TensorValues(tensor);
  }
  return array;
}

absl::Status TensorArray::ReadChunk(uint64_t chunk, std::span<std::byte> out,
                                    Stores stores) const {
  NDWIRE_ASSIGN_OR_RETURN(const ByteSpan values,
                          values_(descriptor_, chunk, out));
  if (values.data() != out.data()) {
    simd::CopyBytes(values.data(), out.data(), out.size(), stores);
  }
  return absl::OkStatus();
}

}  // namespace ndwire
