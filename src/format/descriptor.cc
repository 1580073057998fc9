#include "src/format/descriptor.h"

#include <algorithm>
#include <bit>

#include "absl/strings/str_format.h"
#include "schema/array_generated.h"
#include "src/core/status.h"
#include "src/format/block_layout.h"
#include "src/format/flat.h"
#include "src/format/limits.h"

namespace ndwire {
namespace {

using flatbuffers::FlatBufferBuilder;
using flatbuffers::Offset;

static_assert(static_cast<size_t>(fb::DType::MAX) + 1 == std::size(kDTypes));

absl::Status CheckChunkShape(const ArrayInfo& info) {
  bool fits = info.chunk_shape.size() == info.shape.size();
  for (size_t i = 0; fits && i < info.shape.size(); ++i) {
    fits = info.chunk_shape[i] <= info.shape[i] &&
           info.chunk_shape[i] >= std::min<int64_t>(info.shape[i], 1);
  }
  if (fits) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrFormat(
      "chunks of %s do not suit the shape %s: each extent must be from 1 to "
      "the array's",
      DimsToString(info.chunk_shape), DimsToString(info.shape)));
}

Offset<flatbuffers::String> CreateString(FlatBufferBuilder& builder,
                                         std::string_view text) {
  return builder.CreateString(text.data(), text.size());
}

Offset<fb::TypeParams> CreateParams(FlatBufferBuilder& builder,
                                    const TypeParams& params) {
  if (params == TypeParams()) return {};
  Offset<fb::Quantization> quantization;
  if (const auto& given = params.quantization) {
    const auto scales = CreateVector(builder, given->scales);
    const auto zero_points = CreateVector(builder, given->zero_points);
    quantization = fb::CreateQuantization(builder, scales, zero_points,
                                          given->axis.value_or(-1));
  }
  return fb::CreateTypeParams(
      builder, static_cast<fb::TimeUnit>(params.time_unit), params.time_count,
      static_cast<fb::TextForm>(params.text_form), params.text_width,
      quantization);
}

std::pair<fb::Codec, Offset<void>> CreateCodec(FlatBufferBuilder& builder,
                                               const Codec& codec) {
  const auto grid = [&](fb::GridMode mode) {
    return std::pair(fb::Codec::Grid,
                     fb::CreateGrid(builder, mode, codec.target).Union());
  };
  switch (codec.kind) {
    case Codec::Kind::kZstd:
      return {fb::Codec::Zstd, fb::CreateZstd(builder, codec.level).Union()};
    case Codec::Kind::kAuto:
      return {fb::Codec::Auto, fb::CreateAuto(builder).Union()};
    case Codec::Kind::kFast:
      return {fb::Codec::Fast, fb::CreateFast(builder).Union()};
    case Codec::Kind::kBits:
      return grid(fb::GridMode::Bits);
    case Codec::Kind::kAbs:
      return grid(fb::GridMode::Abs);
    case Codec::Kind::kRel:
      return grid(fb::GridMode::Rel);
    case Codec::Kind::kBlocks:
      return {fb::Codec::Blocks,
              fb::CreateBlocks(builder, static_cast<uint8_t>(codec.format))
                  .Union()};
    case Codec::Kind::kRaw:
      break;
  }
  return {fb::Codec::NONE, {}};
}

fb::Order OrderOf(const ArrayInfo& info) {
  if (info.shape.size() < 2 ||
      IsContiguous(info.shape, info.strides, Order::kC)) {
    return fb::Order::C;
  }
  return IsContiguous(info.shape, info.strides, Order::kFortran)
             ? fb::Order::Fortran
             : fb::Order::Strided;
}

// Every offset is made in a statement of its own: the order in which arguments
// are evaluated differs between compilers, and with it the bytes would.
Offset<fb::Array> CreateArray(FlatBufferBuilder& builder,
                              const Descriptor& descriptor) {
  using Longs = Offset<flatbuffers::Vector<int64_t>>;
  const ArrayInfo& info = descriptor.info;
  const fb::Order order = OrderOf(info);
  const Longs shape = CreateVector(builder, info.shape);
  const Longs chunk_shape = descriptor.grid.size() > 1
                                ? CreateVector(builder, info.chunk_shape)
                                : Longs();
  const Longs strides = order == fb::Order::Strided
                            ? CreateVector(builder, info.strides)
                            : Longs();
  const auto text_ends = CreateVector(builder, descriptor.text_ends);
  const auto name = info.name.empty() ? Offset<flatbuffers::String>()
                                      : CreateString(builder, info.name);
  const auto params = CreateParams(builder, info.params);
  const auto [codec_type, codec] = CreateCodec(builder, descriptor.codec);

  fb::ArrayBuilder array(builder);
  if (info.delta) array.add_required_features(fb::Feature::Delta);
  array.add_extra_chunks(descriptor.extra_chunks);
  const fb::RowDictionary dictionary(descriptor.dictionary.length,
                                     descriptor.dictionary.count);
  if (dictionary.length() != 0) array.add_dictionary(&dictionary);
  array.add_shape(shape);
  array.add_chunk_shape(chunk_shape);
  array.add_strides(strides);
  array.add_text_ends(text_ends);
  array.add_name(name);
  array.add_params(params);
  array.add_codec(codec);
  array.add_codec_type(codec_type);
  array.add_dtype(static_cast<fb::DType>(info.dtype.value_or(DType())));
  array.add_order(order);
  array.add_alignment_log2(std::countr_zero(descriptor.alignment));
  array.add_byte_order(descriptor.byte_order == std::endian::big
                           ? fb::ByteOrder::Big
                           : fb::ByteOrder::Little);
  return array.Finish();
}

Offset<fb::Array> CreateTie(FlatBufferBuilder& builder, std::string_view name,
                            std::string_view target) {
  const auto name_offset = CreateString(builder, name);
  const auto target_offset = CreateString(builder, target);
  fb::ArrayBuilder array(builder);
  array.add_name(name_offset);
  array.add_tied_to(target_offset);
  return array.Finish();
}

}  // namespace

uint64_t Descriptor::needed_extra_chunks() const {
  if (dictionary.length == 0) return CountTextChunks(text_bytes());
  return (dictionary.count + rows_per_chunk() - 1) / rows_per_chunk();
}

size_t Descriptor::decoded_size(uint64_t chunk) const {
  if (chunk < grid.size()) {
    const uint64_t count = grid.elements(chunk);
    return dictionary.length == 0
               ? count * item_size
               : count / dictionary.length * sizeof(uint32_t);
  }
  if (codec.lossy()) return kErrorChunkBytes;
  if (dictionary.length != 0) {
    const uint64_t first = (chunk - grid.size()) * rows_per_chunk();
    return std::min(rows_per_chunk(), dictionary.count - first) * row_bytes();
  }
  return std::min(kTextChunkBytes,
                  text_bytes() - (chunk - grid.size()) * kTextChunkBytes);
}

ChunkType Descriptor::chunk_type(uint64_t chunk) const {
  const DType dtype = info.dtype.value_or(DType());
  if (chunk >= grid.size())
    return {dtype, static_cast<size_t>(dictionary.length)};
  if (dictionary.length != 0) return {DType::kUint32};
  if (codec.kind == Codec::Kind::kBlocks) {
    return {dtype, static_cast<size_t>(RowLength(codec.format, info.shape,
                                                 grid.box(chunk).shape))};
  }
  const auto [row, sheet] = grid.row_and_sheet(chunk);
  return {GridType(dtype), static_cast<size_t>(row),
          static_cast<size_t>(sheet)};
}

size_t Descriptor::swap_width() const {
  if (byte_order == std::endian::native) return 0;
  const size_t width =
      DTypeSize(Info(GridType(info.dtype.value_or(DType()))).component);
  return width > 1 ? width : 0;
}

absl::Status CompleteDescriptor(Descriptor& descriptor) {
  ArrayInfo& info = descriptor.info;
  NDWIRE_RETURN_IF_ERROR(
      CheckLimit("the size of a name", info.name.size(), kMaxNameBytes));
  NDWIRE_RETURN_IF_ERROR(RequireUtf8("the name", info.name));
  if (info.tied_to) return absl::OkStatus();
  if (info.dtype) descriptor.item_size = DTypeSize(GridType(*info.dtype));
  const size_t size_in_memory =
      info.dtype ? DTypeSize(*info.dtype) : descriptor.item_size;
  NDWIRE_ASSIGN_OR_RETURN(const int64_t count,
                          CountElements(info.shape, size_in_memory));
  info.decoded_bytes = count * size_in_memory;
  descriptor.grid_bytes = count * descriptor.item_size;
  NDWIRE_RETURN_IF_ERROR(CheckChunkShape(info));
  descriptor.grid = ChunkGrid(info.shape, info.strides, info.chunk_shape);
  if (count == 0) return absl::OkStatus();
  if (descriptor.raw() && !descriptor.grid.banded()) {
    return absl::InvalidArgumentError(
        "a raw array is contiguous, so it cannot be cut into tiles");
  }
  if (descriptor.codec.kind == Codec::Kind::kBlocks) {
    NDWIRE_RETURN_IF_ERROR(CheckBlockLayout(descriptor.codec.format, info));
  }
  return CheckLimit("the size of a chunk", descriptor.decoded_size(0),
                    kMaxDecodedChunkBytes);
}

absl::Status CheckParams(DType dtype, const Dims& shape,
                         const TypeParams& params) {
  alignas(64) static constexpr std::byte kElement[64] = {};
  NDWIRE_ASSIGN_OR_RETURN(
      const Tensor stand_in,
      Tensor::Wrap(dtype, shape, Dims(shape.size()), kElement));
  return stand_in.WithParams(params).status();
}

absl::StatusOr<ByteSpan> EncodeDescriptor(const Descriptor& descriptor) {
  const ArrayInfo& info = descriptor.info;
  // The builder would abort at 2 GiB.
  const auto& quantization = info.params.quantization;
  const uint64_t vector_bytes =
      8 * descriptor.text_ends.size() +
      16 * (quantization ? quantization->scales.size() : 0);
  NDWIRE_RETURN_IF_ERROR(
      (FrameHead{FrameKind::kArray, vector_bytes}.CheckSize()));

  thread_local FlatBufferBuilder builder;
  builder.Clear();
  const ByteSpan body = Finish(
      builder, info.tied_to ? CreateTie(builder, info.name, *info.tied_to)
                            : CreateArray(builder, descriptor));
  NDWIRE_RETURN_IF_ERROR(
      (FrameHead{FrameKind::kArray, body.size()}.CheckSize()));
  return body;
}

absl::Status InArray(const absl::Status& status, std::string_view name) {
  if (status.ok()) return status;
  return Annotate(status, "array " + Quoted(name));
}

}  // namespace ndwire
