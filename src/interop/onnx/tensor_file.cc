// A file that holds one TensorProto.

#include <algorithm>
#include <iterator>
#include <utility>

#include "src/core/status.h"
#include "src/interop/contents.h"
#include "src/interop/onnx/onnx.h"
#include "src/interop/onnx/tensors.h"
#include "src/interop/proto/write.h"

namespace ndwire::onnx {
namespace {

using proto::NumbersOf;
using T = TensorProto;

// Lists may be packed or not.
constexpr proto::Outline kSchema = {
    .varint =
        NumbersOf({T::kDimsFieldNumber, T::kDataTypeFieldNumber,
                   T::kInt32DataFieldNumber, T::kInt64DataFieldNumber,
                   T::kUint64DataFieldNumber, T::kDataLocationFieldNumber}),
    .fixed32 = NumbersOf({T::kFloatDataFieldNumber}),
    .fixed64 = NumbersOf({T::kDoubleDataFieldNumber}),
    .delimited = NumbersOf(
        {T::kDimsFieldNumber, T::kSegmentFieldNumber, T::kFloatDataFieldNumber,
         T::kInt32DataFieldNumber, T::kStringDataFieldNumber,
         T::kInt64DataFieldNumber, T::kNameFieldNumber, T::kRawDataFieldNumber,
         T::kDoubleDataFieldNumber, T::kUint64DataFieldNumber,
         T::kDocStringFieldNumber, T::kExternalDataFieldNumber,
         T::kMetadataPropsFieldNumber}),
};

// The number of a type, or 0. Bytes that are UTF-8 can be strings.
int TypeNumber(DType dtype) {
  const DType* type =
      std::ranges::find(kTypes, IsText(dtype) ? DType::kString : dtype);
  return type == std::end(kTypes) ? 0 : static_cast<int>(type - kTypes) + 1;
}

constexpr Target kTarget = {
    .name = "an ONNX tensor",
    .holds = [](DType dtype) { return TypeNumber(dtype) != 0; },
    .one_array = true,
    .metadata = true,
};

}  // namespace

bool RecognizeTensor(const Input& input) {
  Window window(*input.source, input.head);
  const std::optional<proto::Glimpse> glimpse = proto::GlimpseAt(window);
  if (!glimpse || !glimpse->outline.Suits(kSchema)) return false;
  const proto::Field* field = glimpse->Find(T::kDataTypeFieldNumber);
  if (field == nullptr || field->value.size != 1) return false;
  const uint8_t type = window.Number<uint8_t>(field->value.offset).value_or(0);
  // What only a later ONNX knows needs more evidence.
  const bool later =
      type > std::size(kTypes) || (glimpse->outline.all() & ~kSchema.all());
  return type != 0 && (!later || glimpse->Find(T::kRawDataFieldNumber));
}

absl::StatusOr<std::shared_ptr<const Archive>> OpenTensor(const Input& input) {
  TensorLister lister(input, kTensorFormat);
  NDWIRE_RETURN_IF_ERROR(
      Annotate(lister.AddTensor({0, input.source->size()}, ""),
               input.source->name() + ": ONNX tensor"));
  lister.AddMetadata(lister.tensor().metadata_props());
  if (lister.tensor().name().empty()) lister.archive()->set_skeleton(Tensor());
  return lister.archive();
}

absl::Status WriteTensor(const Reader& in, const std::filesystem::path& out,
                         const ConvertOptions& options) {
  NDWIRE_ASSIGN_OR_RETURN(const Contents contents,
                          FitContents(in.archive(), kTarget, options));
  const Contents::Array& array = contents.arrays[0];
  if (array.dtype == DType::kBytes) {
    NDWIRE_RETURN_IF_ERROR(
        ReportLoss(kTarget, "the type bytes; written as string", options));
  }
  // The fields go in the order of their numbers, as onnx writes them.
  const bool text = IsText(array.dtype);
  TensorProto head;
  TensorProto tail;
  head.mutable_dims()->Add(array.shape.begin(), array.shape.end());
  head.set_data_type(TypeNumber(array.dtype));
  if (!array.name.empty()) (text ? tail : head).set_name(array.name);
  for (const auto& [key, value] : contents.metadata) {
    Entry& entry = *tail.add_metadata_props();
    entry.set_key(key);
    entry.set_value(value);
  }
  return proto::WriteTensor(
      in.archive(), array,
      {.head = head.SerializeAsString(),
       .tail = tail.SerializeAsString(),
       .number = text ? int{T::kStringDataFieldNumber} : T::kRawDataFieldNumber,
       .utf8 = true,
       .packed = true},
      out, options.write);
}

}  // namespace ndwire::onnx
