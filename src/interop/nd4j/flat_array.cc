#include "src/interop/nd4j/flat_array.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <iterator>

#include "absl/strings/str_format.h"
#include "src/core/status.h"
#include "src/interop/nd4j/nd4j.h"
#include "src/interop/nd4j/shape_info.h"
#include "src/interop/scattered_text.h"
#include "src/interop/unreadable.h"

namespace ndwire {
namespace nd4j {
namespace {

constexpr size_t kWord = sizeof(uint64_t);

// The table's own type counts where the shape info names another.
absl::StatusOr<DType> ReadType(const FlatTable& table,
                               const Nd4jLayout& layout) {
  NDWIRE_ASSIGN_OR_RETURN(const uint8_t number,
                          table.Scalar<uint8_t>(FlatArray::VT_DTYPE));
  const auto type = static_cast<FlatType>(number);
  if (type == FlatType::kInherit) {
    if (layout.dtype) return *layout.dtype;
    return absl::DataLossError("it has no type");
  }
  for (const auto& [flat, dtype] : kFlatTypes) {
    if (flat == type) return dtype;
  }
  return absl::UnimplementedError(absl::StrFormat(
      "it has ND4J's type %d, but only numbers, bool and UTF-8 can be read",
      number));
}

absl::StatusOr<std::endian> ReadByteOrder(const FlatTable& table) {
  NDWIRE_ASSIGN_OR_RETURN(const uint8_t order,
                          table.Scalar<uint8_t>(FlatArray::VT_BYTE_ORDER));
  if (order <= 1) return order == 0 ? std::endian::little : std::endian::big;
  return absl::DataLossError(
      absl::StrFormat("its byte order is %d, but must be 0 or 1", order));
}

// Strings are `count` + 1 offsets and then the text; in early 2019 the count
// came first. The offsets have their writer's byte order, whatever the table
// says.
absl::Status LocateStrings(Window& window, ByteRange buffer, uint64_t count,
                           TextLayout& text) {
  text.range = buffer;
  if (count == 0) return absl::OkStatus();
  const auto malformed = [count] {
    return absl::DataLossError(absl::StrFormat(
        "its buffer is not the offsets and the text of %d strings", count));
  };
  if (buffer.size / kWord <= count) return malformed();
  NDWIRE_ASSIGN_OR_RETURN(
      const uint64_t first,
      window.Number<uint64_t>(buffer.offset, std::endian::big));
  if (first != 0 && first != count) return malformed();
  const uint64_t offsets = buffer.offset + (first == 0 ? 0 : kWord);
  const uint64_t start = offsets + (count + 1) * kWord;
  if (start > buffer.end()) return malformed();
  const uint64_t size = buffer.end() - start;
  NDWIRE_ASSIGN_OR_RETURN(const uint64_t last,
                          window.Number<uint64_t>(start - kWord));
  // A size below 2^32 is far larger in the other order.
  const std::endian order =
      first == 0 && last <= size ? std::endian::little : std::endian::big;

  text.start = {offsets + kWord, {start, 0}};
  text.step = [=](Window& from, TextCursor& cursor) -> absl::Status {
    NDWIRE_ASSIGN_OR_RETURN(const uint64_t end,
                            from.Number<uint64_t>(cursor.position, order));
    const uint64_t begin = cursor.previous.end();
    if (end > size || start + end < begin) return malformed();
    cursor = {cursor.position + kWord, {begin, start + end - begin}};
    return absl::OkStatus();
  };
  return absl::OkStatus();
}

// Unimplemented for an array that can only be listed.
absl::Status CheckReadable(const FlatTable& table, const Nd4jLayout& layout,
                           ByteRange buffer, std::endian byte_order) {
  const bool elsewhere = table.Has(FlatArray::VT_BUFFER_CHUNKS) ||
                         table.Has(FlatArray::VT_IS_EXTERNAL) ||
                         table.Has(FlatArray::VT_APPENDED_LENGTH);
  if (elsewhere && buffer.size == 0 && Box{{}, layout.shape}.elements() > 0) {
    return absl::UnimplementedError(
        "its elements lie outside its FlatArray, as ND4J after 1.0.0-M2.1 may "
        "put them");
  }
  // Java, which says big-endian, writes a permuted array as it lies. libnd4j
  // does so too, unless the array is a view: then only the strides are kept.
  if (byte_order == std::endian::little &&
      layout.strides != DenseStrides(layout.shape, layout.order)) {
    return absl::UnimplementedError(absl::StrFormat(
        "its strides %s and its order disagree, and libnd4j may have written "
        "it by either; save a dup() of it",
        DimsToString(layout.strides)));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<const Archive>> OpenTable(
    const std::shared_ptr<const Source>& source, Window& window,
    const absl::StatusOr<FlatTable>& table) {
  auto archive = std::make_shared<ListArchive>(source->name(), kFlatFormat,
                                               source->size());
  NDWIRE_RETURN_IF_ERROR(
      Annotate(table.ok() ? AddFlat(*table, window, source, "", *archive)
                          : table.status(),
               source->name() + ": ND4J FlatArray"));
  archive->set_skeleton(Tensor());
  return archive;
}

}  // namespace

absl::Status AddFlat(const FlatTable& table, Window& window,
                     const std::shared_ptr<const Source>& source,
                     const std::string& name, ListArchive& archive) {
  Nd4jLayout layout;
  RawLayout raw = {.source = source};
  TextLayout text = {.source = source};
  const absl::Status status = [&]() -> absl::Status {
    NDWIRE_ASSIGN_OR_RETURN(const ByteRange buffer,
                            table.Vector(FlatArray::VT_BUFFER, 1));
    NDWIRE_ASSIGN_OR_RETURN(const ByteRange info,
                            table.Vector(FlatArray::VT_SHAPE, kWord));
    NDWIRE_ASSIGN_OR_RETURN(
        layout, ReadShapeInfo(window, info, kWord, std::endian::little));
    NDWIRE_ASSIGN_OR_RETURN(raw.dtype, ReadType(table, layout));
    NDWIRE_ASSIGN_OR_RETURN(raw.byte_order, ReadByteOrder(table));
    NDWIRE_RETURN_IF_ERROR(
        CheckReadable(table, layout, buffer, raw.byte_order));
    if (!IsText(raw.dtype)) return LayOut(layout, buffer, raw);
    NDWIRE_ASSIGN_OR_RETURN(const uint64_t count,
                            CountElements(layout.shape, DTypeSize(raw.dtype)));
    text.shape = layout.shape;
    text.strides = layout.strides;
    return LocateStrings(window, buffer, count, text);
  }();
  if (absl::IsUnimplemented(status)) {
    return archive.Add(name, UnreadableArray::Opener(status, layout.shape));
  }
  NDWIRE_RETURN_IF_ERROR(InArray(status, name));
  return IsText(raw.dtype) ? AddText(archive, name, std::move(text))
                           : archive.Add(name, std::move(raw));
}

bool RecognizeFlat(const Input& input) {
  Window window(*input.source, input.head);
  const absl::StatusOr<FlatTable> root = FlatTable::Follow(window, 0);
  if (!root.ok() || !ReadByteOrder(*root).ok()) return false;
  const absl::StatusOr<uint64_t> place = root->Target(FlatArray::VT_SHAPE);
  if (!place.ok()) return false;
  if (const auto info = root->Vector(FlatArray::VT_SHAPE, kWord); info.ok()) {
    const uint64_t count = info->size / kWord;
    if (count < 4 || count > kMaxShapeInfoValues) return false;
    const uint64_t order =
        window.Number<uint64_t>(info->end() - kWord).value_or(0);
    return order == 'c' || order == 'f';
  }
  // ND4J puts the shape info last, so a file that is cut short has lost it. The
  // buffer must then end where it would have started.
  const absl::StatusOr<uint64_t> buffer = root->Target(FlatArray::VT_BUFFER);
  if (!buffer.ok() || !ReadType(*root, {}).ok()) return false;
  const absl::StatusOr<uint32_t> size = window.Number<uint32_t>(*buffer);
  return size.ok() && *place - (*buffer + sizeof(*size) + *size) < kWord;
}

absl::StatusOr<std::shared_ptr<const Archive>> OpenFlat(const Input& input) {
  Window window(*input.source, input.head);
  return OpenTable(input.source, window, FlatTable::Follow(window, 0));
}

}  // namespace nd4j

absl::StatusOr<Tensor> ReadFlatArray(std::span<const std::byte> buffer,
                                     const void* table) {
  const uintptr_t position = reinterpret_cast<uintptr_t>(table) -
                             reinterpret_cast<uintptr_t>(buffer.data());
  if (position >= buffer.size()) {
    return absl::DataLossError("the FlatArray lies outside its buffer");
  }
  const auto source = Source::FromMemory(buffer, "buffer");
  Window window(*source);
  NDWIRE_ASSIGN_OR_RETURN(
      auto archive,
      nd4j::OpenTable(source, window, nd4j::FlatTable::At(window, position)));
  return Reader(std::move(archive)).Read("");
}

}  // namespace ndwire
