#include "src/interop/tensorflow/tensor_proto.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_format.h"
#include "ndwire/tensorflow.h"
#include "schema/tensorflow.pb.h"
#include "src/core/status.h"
#include "src/interop/contents.h"
#include "src/interop/list_archive.h"
#include "src/interop/proto/lists.h"
#include "src/interop/proto/write.h"
#include "src/interop/unreadable.h"

namespace ndwire::tensorflow {
namespace {

using proto::NumbersOf;
using proto::Wire;
using T = TensorProto;

constexpr uint64_t kMaxShapeBytes = uint64_t{64} << 10;

constexpr Target kTarget = {
    .name = "a TensorFlow tensor",
    .holds = [](DType dtype) { return ToTensorFlowType(dtype).ok(); },
    .one_array = true,
    .names = false,
};

// The list that holds elements of `dtype`, and how it encodes them.
std::pair<int, Wire> ListOf(DType dtype) {
  switch (dtype) {
    case DType::kFloat32:
      return {T::kFloatValFieldNumber, Wire::kFixed32};
    case DType::kFloat64:
      return {T::kDoubleValFieldNumber, Wire::kFixed64};
    case DType::kComplex64:
      return {T::kScomplexValFieldNumber, Wire::kFixed32};
    case DType::kComplex128:
      return {T::kDcomplexValFieldNumber, Wire::kFixed64};
    case DType::kFloat16:
    case DType::kBfloat16:
      return {T::kHalfValFieldNumber, Wire::kVarint};
    case DType::kInt64:
      return {T::kInt64ValFieldNumber, Wire::kVarint};
    case DType::kUint32:
      return {T::kUint32ValFieldNumber, Wire::kVarint};
    case DType::kUint64:
      return {T::kUint64ValFieldNumber, Wire::kVarint};
    case DType::kBool:
      return {T::kBoolValFieldNumber, Wire::kVarint};
    case DType::kBytes:
      return {T::kStringValFieldNumber, Wire::kDelimited};
    default:
      if (IsFloat(dtype)) return {T::kFloat8ValFieldNumber, Wire::kDelimited};
      return {T::kIntValFieldNumber, Wire::kVarint};
  }
}

// All the fields that a tensor of `dtype` may have.
proto::Outline SchemaOf(std::optional<DType> dtype) {
  proto::Outline schema = {
      .varint = NumbersOf({T::kDtypeFieldNumber, T::kVersionNumberFieldNumber}),
      .delimited = NumbersOf(
          {T::kTensorShapeFieldNumber, T::kTensorContentFieldNumber})};
  if (!dtype) {
    schema.delimited |= NumbersOf(
        {T::kResourceHandleValFieldNumber, T::kVariantValFieldNumber});
    return schema;
  }
  // A list may be packed or not.
  const auto [number, wire] = ListOf(*dtype);
  schema.delimited |= NumbersOf({number});
  schema.Of(wire) |= NumbersOf({number});
  return schema;
}

bool IsShape(Window& window, ByteRange bytes) {
  Shape shape;
  const auto plain = [](const auto& message) {
    return message.unknown_fields().empty();
  };
  return bytes.size <= kMaxShapeBytes &&
         proto::ParseAround(window, bytes, ~proto::Numbers(), shape).ok() &&
         plain(shape) && std::ranges::all_of(shape.dim(), plain);
}

// As content, strings are all their lengths and then all their text.
absl::StatusOr<TextLayout> LocateContent(Window& window, ByteRange content,
                                         uint64_t count,
                                         const RawLayout& layout) {
  const uint64_t end = content.end();
  const auto mismatch = [] {
    return absl::DataLossError(
        "the lengths of its strings do not add up to its tensor_content");
  };
  uint64_t position = content.offset;
  uint64_t total = 0;
  for (uint64_t i = 0; i < count; ++i) {
    NDWIRE_ASSIGN_OR_RETURN(const uint64_t length,
                            proto::ReadVarint(window, position, end));
    if (length > content.size) return mismatch();
    total += length;
  }
  if (total != end - position) return mismatch();
  const auto step = [end](Window& from, TextCursor& cursor) -> absl::Status {
    NDWIRE_ASSIGN_OR_RETURN(const uint64_t length,
                            proto::ReadVarint(from, cursor.position, end));
    cursor.previous = {cursor.previous.end(), length};
    return from.source().CheckRange(cursor.previous.offset, length);
  };
  return TextLayout{.dtype = layout.dtype,
                    .shape = layout.shape,
                    .strides = DenseStrides(layout.shape),
                    .source = layout.source,
                    .range = content,
                    .start = {content.offset, {position, 0}},
                    .step = step};
}

absl::Status AddTensor(const Input& input, ListArchive& archive) {
  Window window(*input.source, input.head);
  TensorProto tensor;
  NDWIRE_ASSIGN_OR_RETURN(
      const proto::LocatedFields fields,
      proto::ParseAround(
          window, {0, input.source->size()},
          NumbersOf({T::kDtypeFieldNumber, T::kTensorShapeFieldNumber}),
          tensor));
  const absl::StatusOr<DType> dtype = FromTensorFlowType(tensor.dtype());
  RawLayout layout = {.dtype = dtype.value_or(DType::kUint8),
                      .source = input.source};
  if (tensor.tensor_shape().unknown_rank()) {
    return absl::DataLossError("its rank is unknown");
  }
  for (const Shape::Dim& dim : tensor.tensor_shape().dim()) {
    layout.shape.push_back(dim.size());
  }
  const absl::StatusOr<int64_t> count =
      CountElements(layout.shape, DTypeSize(layout.dtype));
  if (!count.ok()) return absl::DataLossError(count.status().message());
  if (!dtype.ok()) {
    return archive.Add(
        "",
        UnreadableArray::Opener(
            absl::UnimplementedError(dtype.status().message()), layout.shape));
  }

  const ByteRange content = fields[T::kTensorContentFieldNumber].last.value;
  const auto [number, wire] = ListOf(*dtype);
  const proto::ListSpec list = {wire, *dtype, static_cast<uint64_t>(*count),
                                /*lenient=*/true};
  if (IsText(*dtype)) {
    NDWIRE_ASSIGN_OR_RETURN(
        TextLayout text,
        content.size > 0 ? LocateContent(window, content, list.count, layout)
                         : LocateStrings(fields[number], list, layout));
    return AddText(archive, "", std::move(text));
  }
  if (content.size == 0) {
    NDWIRE_RETURN_IF_ERROR(LocateNumbers(fields[number], list, layout));
  } else if (content.size == list.count * DTypeSize(*dtype)) {
    layout.offset = content.offset;
  } else {
    return absl::DataLossError(absl::StrFormat(
        "its tensor_content has %d bytes, but %s of shape %s needs %d",
        content.size, DTypeName(*dtype), DimsToString(layout.shape),
        list.count * DTypeSize(*dtype)));
  }
  return archive.Add("", std::move(layout));
}

}  // namespace

bool Recognize(const Input& input) {
  Window window(*input.source, input.head);
  const std::optional<proto::Glimpse> glimpse = proto::GlimpseAt(window);
  const proto::Field* field =
      glimpse ? glimpse->Find(T::kDtypeFieldNumber) : nullptr;
  if (field == nullptr || field->value.size != 1) return false;
  const uint8_t number =
      window.Number<uint8_t>(field->value.offset).value_or(0);
  const std::optional<TensorFlowType> type = TensorFlowBaseType(number);
  // A type of a later TensorFlow needs more evidence.
  const bool content = glimpse->Find(T::kTensorContentFieldNumber) != nullptr;
  if (number == 0 || (!type && !content)) return false;
  const std::optional<DType> dtype = type ? type->dtype : std::nullopt;
  const proto::Outline schema = SchemaOf(dtype);
  const proto::Outline& outline = glimpse->outline;
  if (!outline.Suits(schema) || (outline.all() & ~schema.all())) return false;
  if (const auto* shape = glimpse->Find(T::kTensorShapeFieldNumber)) {
    return IsShape(window, shape->value);
  }
  // A scalar may leave its shape out. It then has one value.
  const proto::Field& last = glimpse->fields.back();
  return dtype && (content || last.number == ListOf(*dtype).first) &&
         glimpse->fields.size() == 2 &&
         last.value.end() == input.source->size() &&
         (IsText(*dtype) || last.value.size <= 16);
}

absl::StatusOr<std::shared_ptr<const Archive>> Open(const Input& input) {
  const Source& source = *input.source;
  auto archive =
      std::make_shared<ListArchive>(source.name(), kFormat, source.size());
  NDWIRE_RETURN_IF_ERROR(Annotate(AddTensor(input, *archive),
                                  source.name() + ": TensorFlow tensor"));
  archive->set_skeleton(Tensor());
  return archive;
}

absl::Status Write(const Reader& in, const std::filesystem::path& out,
                   const ConvertOptions& options) {
  NDWIRE_ASSIGN_OR_RETURN(const Contents contents,
                          FitContents(in.archive(), kTarget, options));
  const Contents::Array& array = contents.arrays[0];
  if (array.dtype == DType::kString) {
    NDWIRE_RETURN_IF_ERROR(ReportLoss(
        kTarget, "the type string; written as its UTF-8 bytes", options));
  }
  TensorProto head;
  NDWIRE_ASSIGN_OR_RETURN(const int type, ToTensorFlowType(array.dtype));
  head.set_dtype(type);
  Shape& shape = *head.mutable_tensor_shape();
  for (const int64_t extent : array.shape) {
    Shape::Dim& dim = *shape.add_dim();
    // TensorFlow leaves zeros out.
    if (extent != 0) dim.set_size(extent);
  }
  // Strings go in the list: TensorFlow's Python reads them from nowhere else.
  return proto::WriteTensor(
      in.archive(), array,
      {.head = head.SerializeAsString(),
       .number = IsText(array.dtype) ? int{T::kStringValFieldNumber}
                                     : T::kTensorContentFieldNumber},
      out, options.write);
}

}  // namespace ndwire::tensorflow
