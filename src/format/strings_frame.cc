#include "src/format/strings_frame.h"

#include <algorithm>
#include <string_view>

#include "schema/strings_generated.h"
#include "src/core/status.h"
#include "src/format/flat.h"
#include "src/format/limits.h"

namespace ndwire {
namespace {

using Strings = std::vector<std::string_view>;

absl::StatusOr<std::vector<std::byte>> EncodeStrings(const Strings& strings) {
  if (strings.empty()) return std::vector<std::byte>();
  std::vector<uint32_t> sizes;
  uint64_t total = 0;
  for (const std::string_view string : strings) {
    sizes.push_back(string.size());
    total += string.size();
  }
  const uint64_t bound = 64 + 4 * sizes.size() + total;
  NDWIRE_RETURN_IF_ERROR(
      CheckLimit("the size of the metadata", bound, kMaxFrameBytes));
  flatbuffers::FlatBufferBuilder builder(bound);
  uint8_t* next = nullptr;
  const auto text = builder.CreateUninitializedVector(total, &next);
  for (const std::string_view string : strings) {
    next = std::ranges::copy(string, next).out;
  }
  const auto sizes_offset = CreateVector(builder, sizes);
  return FinishedCopy(builder, fb::CreateStrings(builder, sizes_offset, text));
}

// The strings come in groups of `group`.
absl::StatusOr<Strings> ParseStrings(ByteSpan body, std::string_view what,
                                     size_t group) {
  NDWIRE_ASSIGN_OR_RETURN(const fb::Strings* table,
                          VerifiedRoot<fb::Strings>(body, what));
  const Elements sizes(table->sizes());
  NDWIRE_RETURN_IF_ERROR(CheckLimit("the number of metadata entries",
                                    sizes.size() / group, kMaxMetadataEntries));
  std::string_view text = TextOf(table->text());
  Strings strings;
  for (size_t i = 0; i < sizes.size() && sizes[i] <= text.size(); ++i) {
    strings.push_back(text.substr(0, sizes[i]));
    text.remove_prefix(sizes[i]);
  }
  if (strings.size() != sizes.size() || strings.size() % group != 0 ||
      !text.empty()) {
    return Malformed(what, "its sizes do not match its text");
  }
  return strings;
}

absl::Status CheckEntry(std::string_view key, std::string_view value) {
  NDWIRE_RETURN_IF_ERROR(RequireUtf8("the metadata key", key));
  return RequireUtf8("the metadata value", value);
}

}  // namespace

absl::StatusOr<std::vector<std::byte>> EncodeMetadata(
    const Metadata& metadata) {
  NDWIRE_RETURN_IF_ERROR(CheckLimit("the number of metadata entries",
                                    metadata.size(), kMaxMetadataEntries));
  Strings strings;
  for (const auto& [key, value] : metadata) {
    NDWIRE_RETURN_IF_ERROR(CheckEntry(key, value));
    strings.insert(strings.end(), {key, value});
  }
  return EncodeStrings(strings);
}

absl::StatusOr<Metadata> ParseMetadata(ByteSpan body) {
  NDWIRE_ASSIGN_OR_RETURN(const Strings strings,
                          ParseStrings(body, "metadata", 2));
  Metadata metadata;
  for (size_t i = 0; i < strings.size(); i += 2) {
    if (i > 0 && strings[i] <= strings[i - 2]) {
      return Malformed("metadata", "its keys do not rise");
    }
    if (const absl::Status status = CheckEntry(strings[i], strings[i + 1]);
        !status.ok()) {
      return Malformed("metadata", std::string(status.message()));
    }
    metadata.emplace_hint(metadata.end(), strings[i], strings[i + 1]);
  }
  return metadata;
}

absl::StatusOr<std::vector<std::byte>> EncodeOrigins(
    std::span<const Origin> origins) {
  Strings strings;
  for (const Origin& origin : origins) {
    strings.insert(strings.end(), {origin.format, origin.name, origin.header});
  }
  return EncodeStrings(strings);
}

absl::StatusOr<std::vector<Origin>> ParseOrigins(ByteSpan body) {
  NDWIRE_ASSIGN_OR_RETURN(const Strings strings,
                          ParseStrings(body, "origin", 3));
  std::vector<Origin> origins;
  for (size_t i = 0; i < strings.size(); i += 3) {
    origins.push_back({std::string(strings[i]), std::string(strings[i + 1]),
                       std::string(strings[i + 2])});
  }
  return origins;
}

}  // namespace ndwire
