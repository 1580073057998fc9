// The arrays of a SameDiff graph: its variables and constants.

#include <string>

#include "absl/strings/str_cat.h"
#include "src/core/status.h"
#include "src/interop/nd4j/flat_array.h"
#include "src/interop/nd4j/nd4j.h"

namespace ndwire::nd4j {
namespace {

constexpr size_t kOffsetBytes = sizeof(uint32_t);

absl::Status AddVariables(const Input& input, ListArchive& archive) {
  Window window(*input.source, input.head);
  NDWIRE_ASSIGN_OR_RETURN(const FlatTable graph, FlatTable::Follow(window, 0));
  NDWIRE_ASSIGN_OR_RETURN(const ByteRange variables,
                          graph.Vector(FlatGraph::VT_VARIABLES, kOffsetBytes));
  uint64_t name_bytes = 0;
  for (uint64_t i = 0; i < variables.size / kOffsetBytes; ++i) {
    NDWIRE_ASSIGN_OR_RETURN(
        const FlatTable variable,
        FlatTable::Follow(window, variables.offset + i * kOffsetBytes));
    NDWIRE_ASSIGN_OR_RETURN(const ByteRange text,
                            variable.Vector(FlatVariable::VT_NAME, 1));
    if (!variable.Has(FlatVariable::VT_NDARRAY)) continue;
    name_bytes += text.size;
    if (name_bytes > input.source->size()) {
      return absl::DataLossError("the names of its variables overlap");
    }
    std::string name = text.size == 0 ? absl::StrCat(i) : "";
    NDWIRE_RETURN_IF_ERROR(window.Append(text, name));
    const absl::StatusOr<FlatTable> array =
        variable.Table(FlatVariable::VT_NDARRAY);
    NDWIRE_RETURN_IF_ERROR(InArray(array.status(), name));
    NDWIRE_RETURN_IF_ERROR(
        AddFlat(*array, window, input.source, name, archive));
  }
  return absl::OkStatus();
}

bool IsVariable(Window& window, const FlatTable& table) {
  const absl::StatusOr<ByteRange> name = table.Vector(FlatVariable::VT_NAME, 1);
  if (!name.ok()) return false;
  if (table.Has(FlatVariable::VT_NAME) &&
      window.Number<uint8_t>(name->end()).value_or(1) != 0) {
    return false;
  }
  const absl::StatusOr<FlatTable> array = table.Table(FlatVariable::VT_NDARRAY);
  return array.ok() && array->Vector(FlatArray::VT_SHAPE, 8).ok();
}

}  // namespace

bool RecognizeGraph(const Input& input) {
  Window window(*input.source, input.head);
  const absl::StatusOr<FlatTable> root = FlatTable::Follow(window, 0);
  if (!root.ok() || !root->Has(FlatGraph::VT_VARIABLES)) return false;
  const absl::StatusOr<ByteRange> variables =
      root->Vector(FlatGraph::VT_VARIABLES, kOffsetBytes);
  if (!variables.ok()) return false;
  // SameDiff puts these at the start, so they outlast a cut.
  if (root->Table(FlatGraph::VT_CONFIGURATION).ok() &&
      root->Has(FlatGraph::VT_NODES) &&
      root->Vector(FlatGraph::VT_NODES, kOffsetBytes).ok()) {
    return true;
  }
  // Other writers may leave them out. A variable with an array must tell then.
  for (uint64_t at = variables->offset; at < variables->end();
       at += kOffsetBytes) {
    const absl::StatusOr<FlatTable> variable = FlatTable::Follow(window, at);
    if (!variable.ok()) return false;
    if (variable->Has(FlatVariable::VT_NDARRAY)) {
      return IsVariable(window, *variable);
    }
  }
  return false;
}

absl::StatusOr<std::shared_ptr<const Archive>> OpenGraph(const Input& input) {
  const Source& source = *input.source;
  auto archive =
      std::make_shared<ListArchive>(source.name(), kGraphFormat, source.size());
  NDWIRE_RETURN_IF_ERROR(Annotate(AddVariables(input, *archive),
                                  source.name() + ": SameDiff graph"));
  return archive;
}

}  // namespace ndwire::nd4j
