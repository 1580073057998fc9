#include <algorithm>
#include <optional>
#include <string>

#include "absl/strings/str_format.h"
#include "schema/array_generated.h"
#include "src/core/status.h"
#include "src/format/descriptor.h"
#include "src/format/flat.h"
#include "src/format/limits.h"
#include "src/format/wrong_base.h"

namespace ndwire {
namespace {

constexpr std::string_view kWhat = "descriptor";

// Keeps the first reason.
template <typename Enum>
void NeedsNewer(ArrayInfo& info, std::string_view what, Enum value) {
  info.readable.Update(absl::UnimplementedError(absl::StrFormat(
      "%s %d needs a newer ndwire", what, static_cast<uint64_t>(value))));
}

absl::Status ParseType(const fb::Array& table, Descriptor& descriptor) {
  if (table.dtype() <= fb::DType::MAX) {
    descriptor.info.dtype = static_cast<DType>(table.dtype());
    return absl::OkStatus();
  }
  NeedsNewer(descriptor.info, "dtype", table.dtype());
  descriptor.item_size = table.item_size();
  if (descriptor.item_size > 0) return absl::OkStatus();
  return Malformed(kWhat, "an unknown dtype needs an item size");
}

absl::Status ParseLayout(const fb::Array& table, ArrayInfo& info) {
  const Elements shape(table.shape());
  const Elements chunk_shape(table.chunk_shape());
  const Elements strides(table.strides());
  NDWIRE_RETURN_IF_ERROR(CheckLimit(
      "the rank", std::max({shape.size(), chunk_shape.size(), strides.size()}),
      kMaxRank));
  shape.CopyTo(info.shape);
  NDWIRE_RETURN_IF_ERROR(CountElements(info.shape).status());
  (table.chunk_shape() ? chunk_shape : shape).CopyTo(info.chunk_shape);

  if (table.order() > fb::Order::MAX) {
    return Malformed(kWhat, "the order is not C, Fortran or strided");
  }
  if (table.order() != fb::Order::Strided) {
    info.strides = DenseStrides(info.shape, table.order() == fb::Order::C
                                                ? Order::kC
                                                : Order::kFortran);
    return absl::OkStatus();
  }
  Dims given;
  strides.CopyTo(given);
  if (given.size() != info.shape.size() ||
      std::ranges::any_of(given, [](int64_t stride) { return stride < 0; }) ||
      !IsDense(info.shape, given)) {
    return Malformed(
        kWhat, absl::StrFormat("strides %s are not dense for the shape %s",
                               DimsToString(given), DimsToString(info.shape)));
  }
  info.strides = DenseStrides(info.shape, StorageAxes(info.shape, given));
  return absl::OkStatus();
}

// Nothing for one that is too new.
std::optional<Codec> ParseLossy(const fb::Array& table) {
  if (const fb::Blocks* blocks = table.codec_as_Blocks()) {
    const BlockFormatInfo* found = FindBlockFormat(blocks->format());
    if (found != nullptr) return Codec::Blocks(found->format);
  }
  const fb::Grid* grid = table.codec_as_Grid();
  if (grid == nullptr || grid->mode() > fb::GridMode::MAX) return std::nullopt;
  constexpr Codec::Kind kKinds[] = {Codec::Kind::kBits, Codec::Kind::kAbs,
                                    Codec::Kind::kRel};
  const Codec codec = {.kind = kKinds[static_cast<size_t>(grid->mode())],
                       .target = grid->target()};
  return HasValidTarget(codec) ? std::optional(codec) : std::nullopt;
}

absl::Status ParseCodecOf(const fb::Array& table, Descriptor& descriptor) {
  Codec& codec = descriptor.codec;
  switch (table.codec_type()) {
    case fb::Codec::NONE:
      codec = {Codec::Kind::kRaw};
      break;
    case fb::Codec::Zstd:
      codec = {Codec::Kind::kZstd,
               table.codec() ? table.codec_as_Zstd()->level() : 0};
      break;
    case fb::Codec::Auto:
      codec = {Codec::Kind::kAuto};
      break;
    case fb::Codec::Fast:
      codec = {Codec::Kind::kFast};
      break;
    default:
      if (const std::optional<Codec> lossy = ParseLossy(table)) {
        codec = *lossy;
        descriptor.info.readable.Update(CheckDecodable(codec));
        if (CanBeLossy(descriptor.info.dtype.value_or(DType::kFloat32))) break;
        return Malformed(kWhat,
                         "a lossy codec needs floats of 16 bits or more");
      }
      NeedsNewer(descriptor.info, "codec", table.codec_type());
      descriptor.info.codec = "unknown";
      return absl::OkStatus();
  }
  descriptor.info.codec = CodecSpec(codec);
  if (!descriptor.raw()) return absl::OkStatus();

  if (table.byte_order() > fb::ByteOrder::MAX) {
    return Malformed(kWhat, "the byte order is neither little nor big");
  }
  descriptor.byte_order = table.byte_order() == fb::ByteOrder::Big
                              ? std::endian::big
                              : std::endian::little;
  NDWIRE_RETURN_IF_ERROR(CheckLimit("the logarithm of the alignment",
                                    table.alignment_log2(),
                                    std::countr_zero(kMaxAlignment)));
  descriptor.alignment = uint64_t{1} << table.alignment_log2();
  return absl::OkStatus();
}

absl::Status ParseParams(const fb::TypeParams& table, ArrayInfo& info) {
  if (table.time_unit() > fb::TimeUnit::MAX) {
    NeedsNewer(info, "time unit", table.time_unit());
  }
  if (table.text_form() > fb::TextForm::MAX) {
    NeedsNewer(info, "text form", table.text_form());
  }
  if (!info.readable.ok() || !info.dtype) return absl::OkStatus();
  TypeParams& params = info.params;
  params.time_unit = static_cast<TimeUnit>(table.time_unit());
  params.time_count = table.time_count();
  params.text_form = static_cast<TextForm>(table.text_form());
  params.text_width = table.text_width();
  if (const fb::Quantization* given = table.quantization()) {
    Quantization& quantization = params.quantization.emplace();
    Elements(given->scales()).CopyTo(quantization.scales);
    Elements(given->zero_points()).CopyTo(quantization.zero_points);
    if (given->axis() != -1) quantization.axis = given->axis();
  }
  return CheckParams(*info.dtype, info.shape, params);
}

absl::Status ParseDictionary(const fb::RowDictionary& given,
                             Descriptor& descriptor) {
  descriptor.dictionary = {given.length(), given.count()};
  const uint64_t row_bytes = descriptor.row_bytes();
  if (descriptor.raw() || IsText(descriptor.info.dtype.value_or(DType())) ||
      given.count() == 0 || row_bytes < sizeof(uint32_t) ||
      row_bytes > kBandBytes ||
      given.count() * row_bytes > descriptor.grid_bytes) {
    return Malformed(
        kWhat,
        absl::StrFormat(
            "a dictionary of %d rows of %d elements does not suit the array",
            given.count(), given.length()));
  }
  return CheckLimit("the size of a dictionary", given.count() * row_bytes,
                    kMaxDictionaryBytes);
}

absl::Status ParseExtraChunks(const fb::Array& table, Descriptor& descriptor) {
  ArrayInfo& info = descriptor.info;
  descriptor.extra_chunks = table.extra_chunks();
  NDWIRE_RETURN_IF_ERROR(CheckLimit("the count of extra chunks",
                                    descriptor.extra_chunks, kMaxChunks));
  if (!info.readable.ok()) return absl::OkStatus();
  if (descriptor.codec.lossy()) {
    if (descriptor.extra_chunks <= 1 && table.dictionary() == nullptr) {
      return absl::OkStatus();
    }
    return Malformed(
        kWhat, "a lossy array has at most one extra chunk, and no dictionary");
  }
  if (info.dtype && IsText(*info.dtype)) {
    Elements(table.text_ends()).CopyTo(descriptor.text_ends);
    if (descriptor.text_ends.size() != descriptor.grid.size() ||
        !std::ranges::is_sorted(descriptor.text_ends)) {
      return Malformed(kWhat, "text needs a rising end for each chunk");
    }
  }
  if (table.dictionary() != nullptr) {
    NDWIRE_RETURN_IF_ERROR(ParseDictionary(*table.dictionary(), descriptor));
  }
  const uint64_t expected = descriptor.needed_extra_chunks();
  if (descriptor.extra_chunks != expected) {
    return Malformed(kWhat,
                     absl::StrFormat("it has %d extra chunks, but needs %d",
                                     descriptor.extra_chunks, expected));
  }
  info.decoded_bytes += descriptor.text_bytes();
  return absl::OkStatus();
}

// Last, as this alone of the reasons not to read an array can be mended.
absl::Status MarkDelta(Descriptor& descriptor) {
  ArrayInfo& info = descriptor.info;
  if (!info.readable.ok()) return absl::OkStatus();
  const Codec::Kind kind = descriptor.codec.kind;
  if ((kind != Codec::Kind::kAuto && kind != Codec::Kind::kFast) ||
      descriptor.dictionary.length != 0) {
    return Malformed(kWhat, "a delta is auto or fast, and has no dictionary");
  }
  info.readable = MissingBaseError();
  return absl::OkStatus();
}

absl::Status ParseTable(const fb::Array& table, Descriptor& descriptor) {
  ArrayInfo& info = descriptor.info;
  if (table.tied_to() != nullptr) {
    info.tied_to = TextOf(table.tied_to());
    return CompleteDescriptor(descriptor);
  }
  info.delta = table.required_features() == fb::Feature::Delta;
  if (table.required_features() != fb::Feature::NONE && !info.delta) {
    NeedsNewer(info, "the feature set", table.required_features());
  }
  NDWIRE_RETURN_IF_ERROR(ParseType(table, descriptor));
  NDWIRE_RETURN_IF_ERROR(ParseLayout(table, info));
  NDWIRE_RETURN_IF_ERROR(ParseCodecOf(table, descriptor));
  NDWIRE_RETURN_IF_ERROR(CompleteDescriptor(descriptor));
  if (table.params() != nullptr) {
    NDWIRE_RETURN_IF_ERROR(ParseParams(*table.params(), info));
  }
  NDWIRE_RETURN_IF_ERROR(ParseExtraChunks(table, descriptor));
  return info.delta ? MarkDelta(descriptor) : absl::OkStatus();
}

}  // namespace

absl::Status ParseDescriptor(ByteSpan body, Descriptor& descriptor) {
  NDWIRE_ASSIGN_OR_RETURN(const fb::Array* table,
                          VerifiedRoot<fb::Array>(body, kWhat));
  descriptor.info.name = TextOf(table->name());
  absl::Status status = ParseTable(*table, descriptor);
  // The checks that the writer shares blame its caller.
  if (absl::IsInvalidArgument(status)) {
    status = Malformed(kWhat, std::string(status.message()));
  }
  return InArray(status, descriptor.info.name);
}

absl::StatusOr<std::string_view> ParseName(ByteSpan body) {
  NDWIRE_ASSIGN_OR_RETURN(const fb::Array* table,
                          VerifiedRoot<fb::Array>(body, kWhat));
  return TextOf(table->name());
}

}  // namespace ndwire
