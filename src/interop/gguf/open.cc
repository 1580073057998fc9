#include <span>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "ndwire/gguf.h"
#include "src/core/status.h"
#include "src/interop/gguf/blocks.h"
#include "src/interop/gguf/gguf.h"
#include "src/interop/gguf/values.h"
#include "src/interop/list_archive.h"
#include "src/interop/unreadable.h"

namespace ndwire {
namespace gguf {
namespace {

constexpr uint64_t kMaxGapBytes = uint64_t{32} << 20;

absl::Status AddTensor(const Entry& entry, const Header& header,
                       const std::shared_ptr<const Source>& source,
                       ListArchive& archive) {
  const std::optional<uint64_t> bytes = entry.bytes();
  if (!bytes) {
    const absl::Status why = absl::UnimplementedError(
        absl::StrFormat("its ggml type is number %d, which is retired, or "
                        "newer than this ndwire",
                        entry.type));
    return archive.Add(entry.name, UnreadableArray::Opener(why, entry.shape));
  }
  const uint64_t offset = header.data_start() + entry.offset;
  const BlockFormatInfo* blocks = FindGgmlType(entry.type);
  if (blocks == nullptr || *bytes == 0) {
    return archive.Add(
        entry.name,
        RawLayout{.dtype = PlainType(entry.type).value_or(DType::kFloat32),
                  .shape = entry.shape,
                  .source = source,
                  .offset = offset,
                  .byte_order = header.byte_order});
  }
  NDWIRE_RETURN_IF_ERROR(
      InArray(source->CheckRange(offset, *bytes), entry.name));
  return archive.Add(entry.name, ReadBlocks(blocks->format, entry.shape, source,
                                            offset, header.byte_order));
}

// Keeps what it takes to write the same file again.
absl::Status AddOrigins(const Header& header, const Source& source,
                        ListArchive& archive) {
  Window window(source);
  Origin origin{std::string(kFormat)};
  NDWIRE_RETURN_IF_ERROR(window.Append({0, header.size}, origin.header));
  archive.AddOrigin(std::move(origin));

  auto data = DataInOrder(header);
  if (!data) return absl::OkStatus();
  data->push_back({nullptr, {source.size(), 0}});
  Origin gaps{std::string(kGapsFormat)};
  uint64_t end = header.size;
  for (const auto& [entry, range] : *data) {
    const ByteRange gap = {end, range.offset - end};
    if (gaps.header.size() + gap.size > kMaxGapBytes) return absl::OkStatus();
    NDWIRE_RETURN_IF_ERROR(window.Append(gap, gaps.header));
    end = range.end();
  }
  archive.AddOrigin(std::move(gaps));
  return absl::OkStatus();
}

absl::Status Fill(const std::shared_ptr<const Source>& source,
                  ListArchive& archive) {
  NDWIRE_ASSIGN_OR_RETURN(const Header header, ReadHeader(*source));
  NDWIRE_ASSIGN_OR_RETURN(archive.mutable_metadata(),
                          ToMetadata(header.values));
  for (const Entry& entry : header.entries) {
    NDWIRE_RETURN_IF_ERROR(AddTensor(entry, header, source, archive));
  }
  return AddOrigins(header, *source, archive);
}

}  // namespace

bool Recognize(const Input& input) { return input.head.starts_with(kMagic); }

absl::StatusOr<std::shared_ptr<const Archive>> Open(const Input& input) {
  const Source& source = *input.source;
  auto archive =
      std::make_shared<ListArchive>(source.name(), kFormat, source.size());
  NDWIRE_RETURN_IF_ERROR(Annotate(Fill(input.source, *archive), source.name()));
  return archive;
}

absl::StatusOr<Original> Recall(const Archive& archive) {
  absl::StatusOr<std::vector<Origin>> origins = archive.origins();
  NDWIRE_RETURN_IF_ERROR(Annotate(origins.status(), archive.name()));
  Original original;
  for (Origin& origin : *origins) {
    if (origin.format == kGapsFormat) original.gaps = std::move(origin.header);
    if (origin.format != kFormat) continue;
    absl::StatusOr<Header> header = ReadHeader(
        *Source::FromMemory(std::as_bytes(std::span(origin.header))));
    if (!header.ok() || header->size != origin.header.size() ||
        !origin.header.starts_with(kMagic)) {
      return absl::DataLossError(archive.name() +
                                 ": the GGUF header that it keeps is damaged");
    }
    original.header = *std::move(header);
    original.header_bytes = std::move(origin.header);
  }
  return original;
}

}  // namespace gguf

absl::StatusOr<Dict> TypedMetadata(const Reader& reader) {
  const Archive& archive = reader.archive();
  NDWIRE_ASSIGN_OR_RETURN(const gguf::Original original, gguf::Recall(archive));
  absl::StatusOr<gguf::Values> values =
      gguf::ToValues(archive.metadata(), original.header.values);
  NDWIRE_RETURN_IF_ERROR(Annotate(values.status(), archive.name()));
  Dict dict;
  for (auto& [key, value] : *values) {
    dict.items.emplace_back(std::move(key), std::move(value));
  }
  return dict;
}

}  // namespace ndwire
