// The initializers of a ModelProto: those of its graph, and of the graphs in
// its nodes.

#include <algorithm>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "src/core/status.h"
#include "src/format/limits.h"
#include "src/interop/onnx/onnx.h"
#include "src/interop/onnx/tensors.h"

namespace ndwire::onnx {
namespace {

using proto::Field;
using proto::ForEachField;
using proto::NumbersOf;
using M = ModelProto;

constexpr proto::Outline kSchema = {
    .varint =
        NumbersOf({M::kIrVersionFieldNumber, M::kModelVersionFieldNumber}),
    .delimited = NumbersOf(
        {M::kProducerNameFieldNumber, M::kProducerVersionFieldNumber,
         M::kDomainFieldNumber, M::kDocStringFieldNumber, M::kGraphFieldNumber,
         M::kOpsetImportFieldNumber, M::kMetadataPropsFieldNumber}),
};

// The IR version from which a model must name its operator sets.
constexpr int kFirstWithOpsets = 3;
// Bounds the depth of nested graphs too.
constexpr size_t kMaxPrefixBytes = 1024;

absl::Status RequireMessage(const Field& field) {
  if (field.wire == proto::Wire::kDelimited) return absl::OkStatus();
  return absl::DataLossError(absl::StrFormat(
      "its graph has a number at byte %d, where a message must be",
      field.start));
}

absl::Status AddGraph(TensorLister& lister, const Field& graph,
                      const std::string& prefix);

absl::Status AddAttribute(TensorLister& lister, ByteRange attribute,
                          const std::string& prefix, size_t node) {
  ByteRange name;
  size_t listed = 0;
  return ForEachField(lister.window(), attribute, [&](const Field& field) {
    if (field.number == AttributeProto::kNameFieldNumber) name = field.value;
    const bool in_list = field.number == AttributeProto::kGraphsFieldNumber;
    if (field.number != AttributeProto::kGFieldNumber && !in_list) {
      return absl::OkStatus();
    }
    std::string path = absl::StrCat(prefix, "node", node, "/");
    NDWIRE_RETURN_IF_ERROR(CheckLimit("the size of the path to a subgraph",
                                      path.size() + name.size,
                                      kMaxPrefixBytes));
    NDWIRE_RETURN_IF_ERROR(lister.window().Append(name, path));
    if (in_list) absl::StrAppend(&path, "/", listed++);
    return AddGraph(lister, field, path + "/");
  });
}

absl::Status AddGraph(TensorLister& lister, const Field& graph,
                      const std::string& prefix) {
  NDWIRE_RETURN_IF_ERROR(RequireMessage(graph));
  size_t nodes = 0;
  const auto visit_part = [&](const Field& part) {
    if (part.number != NodeProto::kAttributeFieldNumber) {
      return absl::OkStatus();
    }
    NDWIRE_RETURN_IF_ERROR(RequireMessage(part));
    return AddAttribute(lister, part.value, prefix, nodes - 1);
  };
  return ForEachField(lister.window(), graph.value, [&](const Field& field) {
    switch (field.number) {
      case GraphProto::kNodeFieldNumber:
        ++nodes;
        NDWIRE_RETURN_IF_ERROR(RequireMessage(field));
        return ForEachField(lister.window(), field.value, visit_part);
      case GraphProto::kInitializerFieldNumber:
        NDWIRE_RETURN_IF_ERROR(RequireMessage(field));
        return lister.AddTensor(field.value, prefix);
      case GraphProto::kSparseInitializerFieldNumber:
        NDWIRE_RETURN_IF_ERROR(RequireMessage(field));
        return lister.AddSparseTensor(field.value, prefix);
      default:
        return field.number < GraphProto::kSparseInitializerFieldNumber
                   ? RequireMessage(field)
                   : absl::OkStatus();
    }
  });
}

absl::Status AddModel(TensorLister& lister) {
  constexpr proto::Numbers kParsed =
      NumbersOf({M::kIrVersionFieldNumber, M::kOpsetImportFieldNumber,
                 M::kMetadataPropsFieldNumber});
  Window& window = lister.window();
  ModelProto model;
  NDWIRE_ASSIGN_OR_RETURN(
      const proto::LocatedFields fields,
      proto::ParseAround(window, {0, window.source().size()}, kParsed, model));
  // They follow the graph, so without them the file may have lost its end.
  if (model.ir_version() >= kFirstWithOpsets &&
      std::ranges::none_of(model.opset_import(), &OperatorSet::has_version)) {
    return absl::DataLossError(absl::StrFormat(
        "it names no operator set, as IR version %d requires; it may be cut "
        "short",
        model.ir_version()));
  }
  lister.AddMetadata(model.metadata_props());
  // Protobuf merges a message that is given in several fields.
  return ForEachField(window, fields[M::kGraphFieldNumber].range,
                      [&](const Field& field) {
                        return field.number == M::kGraphFieldNumber
                                   ? AddGraph(lister, field, "")
                                   : absl::OkStatus();
                      });
}

}  // namespace

bool RecognizeModel(const Input& input) {
  Window window(*input.source, input.head);
  const std::optional<proto::Glimpse> glimpse = proto::GlimpseAt(window);
  if (!glimpse || !glimpse->outline.Suits(kSchema) ||
      !glimpse->Find(M::kGraphFieldNumber)) {
    return false;
  }
  if (input.path && input.path->extension() == ".onnx") return true;
  // Without an operator set, any message with a field 7 would do. Only a cut
  // excuses that.
  const Field* version = glimpse->Find(M::kIrVersionFieldNumber);
  return version != nullptr && version->value.size == 1 &&
         (glimpse->Find(M::kOpsetImportFieldNumber) ||
          glimpse->Find(M::kGraphFieldNumber)->value.end() >
              input.source->size());
}

absl::StatusOr<std::shared_ptr<const Archive>> OpenModel(const Input& input) {
  TensorLister lister(input, kModelFormat);
  NDWIRE_RETURN_IF_ERROR(
      Annotate(AddModel(lister), input.source->name() + ": ONNX model"));
  return lister.archive();
}

}  // namespace ndwire::onnx
