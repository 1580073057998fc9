#include "src/interop/onnx/tensors.h"

#include <cerrno>
#include <iterator>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "src/core/status.h"
#include "src/interop/packed.h"
#include "src/interop/proto/lists.h"
#include "src/interop/unreadable.h"

namespace ndwire::onnx {
namespace {

using proto::NumbersOf;
using proto::Wire;
using T = TensorProto;

constexpr int kExternal = 1;

// The list that holds elements of `dtype`, and how it encodes them.
std::pair<int, Wire> ListOf(DType dtype) {
  switch (Info(dtype).component) {
    case DType::kFloat32:
      return {T::kFloatDataFieldNumber, Wire::kFixed32};
    case DType::kFloat64:
      return {T::kDoubleDataFieldNumber, Wire::kFixed64};
    case DType::kInt64:
      return {T::kInt64DataFieldNumber, Wire::kVarint};
    case DType::kUint32:
    case DType::kUint64:
      return {T::kUint64DataFieldNumber, Wire::kVarint};
    default:
      return {T::kInt32DataFieldNumber, Wire::kVarint};
  }
}

// A list holds narrow elements packed, a byte a value; but those of 6 bits not.
bool PackedInList(DType dtype) {
  return IsPacked(dtype) && Info(dtype).bits != 6;
}

absl::Status WrongSize(std::string_view what, uint64_t found, uint64_t needed,
                       const RawLayout& layout) {
  return absl::DataLossError(absl::StrFormat(
      "its %s has %d bytes, but %s of shape %s needs %d", what, found,
      DTypeName(layout.dtype), DimsToString(layout.shape), needed));
}

absl::StatusOr<uint64_t> ParseNumber(const Entry& entry) {
  uint64_t number = 0;
  if (absl::SimpleAtoi(entry.value(), &number)) return number;
  return absl::DataLossError(
      absl::StrFormat("the %s of its external data is %s, but must be a number",
                      entry.key(), Quoted(entry.value())));
}

}  // namespace

TensorLister::TensorLister(const Input& input, std::string_view format)
    : input_(input),
      window_(*input.source, input.head),
      archive_(std::make_shared<ListArchive>(input.source->name(), format,
                                             input.source->size())) {}

absl::Status TensorLister::AddTensor(ByteRange message,
                                     const std::string& prefix) {
  constexpr proto::Numbers kParsed =
      NumbersOf({T::kDimsFieldNumber, T::kDataTypeFieldNumber,
                 T::kNameFieldNumber, T::kExternalDataFieldNumber,
                 T::kDataLocationFieldNumber, T::kMetadataPropsFieldNumber});
  NDWIRE_ASSIGN_OR_RETURN(
      const proto::LocatedFields fields,
      proto::ParseAround(window_, message, kParsed, tensor_));
  std::string name = prefix + tensor_.name();
  const int type = tensor_.data_type();
  const bool known = type >= 1 && type <= std::ssize(kTypes);
  RawLayout layout = {.dtype = known ? kTypes[type - 1] : DType::kUint8,
                      .shape = {tensor_.dims().begin(), tensor_.dims().end()},
                      .source = input_.source};
  const absl::StatusOr<int64_t> count =
      CountElements(layout.shape, DTypeSize(layout.dtype));
  if (!count.ok() || type < 1) {
    return InArray(absl::DataLossError(count.ok() ? "it has no data type"
                                                  : count.status().message()),
                   name);
  }
  if (!known || fields[T::kSegmentFieldNumber].fields > 0) {
    const absl::Status why = absl::UnimplementedError(
        known ? "it is one segment of a larger ONNX tensor"
              : absl::StrFormat("ONNX's data type %d needs a newer ndwire",
                                type));
    return archive_->Add(std::move(name),
                         UnreadableArray::Opener(why, layout.shape));
  }

  if (IsText(layout.dtype)) {
    absl::StatusOr<TextLayout> text = LocateStrings(
        fields[T::kStringDataFieldNumber],
        {.dtype = layout.dtype, .count = static_cast<uint64_t>(*count)},
        layout);
    NDWIRE_RETURN_IF_ERROR(InArray(text.status(), name));
    return AddText(*archive_, std::move(name), *std::move(text));
  }
  NDWIRE_RETURN_IF_ERROR(InArray(Locate(fields, *count, layout), name));
  const bool in_list = tensor_.data_location() != kExternal &&
                       fields[T::kRawDataFieldNumber].bytes == 0;
  return in_list && !PackedInList(layout.dtype)
             ? archive_->Add(std::move(name), std::move(layout))
             : AddPacked(*archive_, std::move(name), std::move(layout));
}

absl::Status TensorLister::Locate(const proto::LocatedFields& fields,
                                  uint64_t count, RawLayout& layout) {
  const uint64_t size = PackedBytes(layout.dtype, count);
  if (tensor_.data_location() == kExternal) return LocateExternal(size, layout);
  if (const auto raw = fields[T::kRawDataFieldNumber]; raw.bytes > 0) {
    const ByteRange bytes = raw.last.value;
    layout.offset = bytes.offset;
    return bytes.size == size && raw.last.wire == Wire::kDelimited
               ? absl::OkStatus()
               : WrongSize("raw_data", bytes.size, size, layout);
  }
  const auto [number, wire] = ListOf(layout.dtype);
  if (fields[number].fields == 0 && count > 0) {
    return absl::DataLossError(absl::StrFormat(
        "it has the shape %s but no values, as if the file were cut short",
        DimsToString(layout.shape)));
  }
  return LocateNumbers(fields[number],
                       PackedInList(layout.dtype)
                           ? proto::ListSpec{wire, DType::kUint8, size}
                           : proto::ListSpec{wire, layout.dtype, count},
                       layout);
}

absl::Status TensorLister::LocateExternal(uint64_t size, RawLayout& layout) {
  std::string location;
  for (const Entry& entry : tensor_.external_data()) {
    if (entry.key() == "location") {
      location = entry.value();
    } else if (entry.key() == "offset") {
      NDWIRE_ASSIGN_OR_RETURN(layout.offset, ParseNumber(entry));
    } else if (entry.key() == "length") {
      NDWIRE_ASSIGN_OR_RETURN(const uint64_t length, ParseNumber(entry));
      if (length != size) {
        return WrongSize("external data", length, size, layout);
      }
    }
  }
  NDWIRE_ASSIGN_OR_RETURN(layout.source, OpenExternal(location));
  return Annotate(layout.source->CheckRange(layout.offset, size),
                  layout.source->name());
}

absl::StatusOr<std::shared_ptr<const Source>> TensorLister::OpenExternal(
    const std::string& location) {
  if (const auto found = opened_.find(location); found != opened_.end()) {
    return found->second;
  }
  if (!input_.path) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "its data is in the file %s, so the model must be opened by its path",
        Quoted(location)));
  }
  if (!side_files_) {
    side_files_.emplace(*input_.path, SideFiles::Links::kNearby);
  }
  auto source = side_files_->Open(location);
  if (ErrnoOf(source.status()) == ENOENT) {
    return absl::DataLossError(absl::StrFormat(
        "the file %s, which holds its data, is missing", Quoted(location)));
  }
  NDWIRE_RETURN_IF_ERROR(source.status());
  archive_->AddStoredBytes((*source)->size());
  return opened_[location] = *source;
}

absl::Status TensorLister::AddSparseTensor(ByteRange message,
                                           const std::string& prefix) {
  SparseTensorProto sparse;
  NDWIRE_ASSIGN_OR_RETURN(
      const proto::LocatedFields fields,
      proto::ParseAround(window_, message,
                         NumbersOf({SparseTensorProto::kDimsFieldNumber}),
                         sparse));
  NDWIRE_RETURN_IF_ERROR(
      proto::ParseAround(
          window_, fields[SparseTensorProto::kValuesFieldNumber].last.value,
          NumbersOf({T::kNameFieldNumber}), tensor_)
          .status());
  const std::string name = prefix + tensor_.name();
  const Dims shape(sparse.dims().begin(), sparse.dims().end());
  if (const auto count = CountElements(shape); !count.ok()) {
    return InArray(absl::DataLossError(count.status().message()), name);
  }
  return archive_->Add(
      name, UnreadableArray::Opener(
                absl::UnimplementedError("it is a sparse ONNX initializer, but "
                                         "only dense ones can be read"),
                shape));
}

void TensorLister::AddMetadata(
    const google::protobuf::RepeatedPtrField<Entry>& entries) {
  for (const Entry& entry : entries) {
    archive_->mutable_metadata()[entry.key()] = entry.value();
  }
}

}  // namespace ndwire::onnx
