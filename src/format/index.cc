#include "src/format/index.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/strings/str_format.h"
#include "schema/index_generated.h"
#include "src/core/status.h"
#include "src/format/descriptor.h"
#include "src/format/flat.h"
#include "src/format/limits.h"

namespace ndwire {
namespace {

constexpr std::string_view kWhat = "index";
// What an index takes beside its descriptors, the last at most.
constexpr uint64_t kBytesPerArray = sizeof(fb::Entry) + sizeof(uint32_t);
constexpr uint64_t kBytesPerChunk = sizeof(uint32_t) + sizeof(uint64_t);
constexpr uint64_t kFixedBytes = 256;

FrameRef ParseRef(const fb::FrameRef* ref) {
  return ref ? FrameRef{ref->offset(), ref->checksum()} : FrameRef();
}

}  // namespace

absl::StatusOr<Index> Index::Parse(const Buffer& body) {
  NDWIRE_ASSIGN_OR_RETURN(const fb::Index* table,
                          VerifiedRoot<fb::Index>(body.span(), kWhat));
  const fb::IndexFeature features = table->required_features();
  if ((features | fb::IndexFeature::ANY) != fb::IndexFeature::ANY) {
    return absl::UnimplementedError(
        absl::StrFormat("the index's feature set %d needs a newer ndwire",
                        static_cast<uint64_t>(features)));
  }
  const Elements entries(table->entries());
  NDWIRE_RETURN_IF_ERROR(
      CheckLimit("the number of arrays", entries.size(), kMaxArrays));
  Index index;
  Elements(table->by_name()).CopyTo(index.by_name_);
  Elements(table->chunk_sizes()).CopyTo(index.chunk_sizes_);
  Elements(table->chunk_checksums()).CopyTo(index.chunk_checksums_);
  index.side_frames_ = {ParseRef(table->metadata()), ParseRef(table->tree()),
                        ParseRef(table->origin())};
  if ((features & fb::IndexFeature::Chained) != fb::IndexFeature::NONE) {
    index.previous_frame_ = ParseRef(table->previous());
    Elements(table->removed()).CopyTo(index.removed_);
    Elements(table->replaced()).CopyTo(index.replaced_);
    if (index.previous_frame_.offset == 0) {
      return Malformed(kWhat, "it is chained, but to nothing");
    }
  }
  if ((features & fb::IndexFeature::TreeEdits) != fb::IndexFeature::NONE) {
    const auto edits = std::as_bytes(std::span(TextOf(table->tree_edits())));
    index.tree_edits_.assign(edits.begin(), edits.end());
  }
  if (const auto* descriptors = table->descriptors()) {
    const ptrdiff_t start =
        reinterpret_cast<const std::byte*>(descriptors->Data()) - body.data();
    if (start % 8 != 0)
      return Malformed(kWhat, "its descriptors are unaligned");
    index.parsed_ = {{body.owner(), body.data() + start}, descriptors->size()};
  }

  bool sound = index.by_name_.size() == entries.size();
  Entry last;
  index.entries_.resize(entries.size());
  for (size_t i = 0; sound && i < entries.size(); ++i) {
    const fb::Entry entry = entries[i];
    sound =
        entry.descriptor_end() > last.descriptor_end &&
        entry.descriptor_end() - last.descriptor_end <= kMaxDescriptorBytes &&
        entry.descriptor_end() % 8 == 0 &&
        entry.chunk_end() >= last.chunk_end &&
        index.by_name_[i] < entries.size();
    last = {entry.payload(), entry.descriptor_end(), entry.chunk_end()};
    index.entries_[i] = last;
  }
  if (!sound || last.descriptor_end != index.parsed_.size() ||
      last.chunk_end != index.chunk_sizes_.size() ||
      last.chunk_end != index.chunk_checksums_.size()) {
    return Malformed(kWhat, "its entries do not match its other vectors");
  }
  return index;
}

absl::Status Index::AddArray(uint64_t payload, ByteSpan descriptor,
                             uint64_t chunks) {
  const uint64_t arrays = entries_.size() + 1;
  const uint64_t descriptor_end = descriptors().size() + descriptor.size();
  const uint64_t chunk_end = chunk_sizes_.size() + chunks;
  NDWIRE_RETURN_IF_ERROR(
      CheckLimit("the number of arrays", arrays, kMaxArrays));
  NDWIRE_RETURN_IF_ERROR(
      CheckLimit("the number of chunks", chunk_end, kMaxChunks));
  NDWIRE_RETURN_IF_ERROR(CheckLimit("the size of the index",
                                    EncodedBytes() + kBytesPerArray +
                                        descriptor.size() +
                                        chunks * kBytesPerChunk,
                                    kMaxFrameBytes));
  const size_t start = added_.size();
  added_.resize(descriptor_end / 8);
  std::memcpy(added_.data() + start, descriptor.data(), descriptor.size());
  entries_.push_back({payload, static_cast<uint32_t>(descriptor_end),
                      static_cast<uint32_t>(chunk_sizes_.size())});
  return absl::OkStatus();
}

void Index::AddChunk(uint32_t size, uint64_t checksum) {
  chunk_sizes_.push_back(size);
  chunk_checksums_.push_back(checksum);
  ++entries_.back().chunk_end;
}

absl::Status Index::SortNames() {
  const size_t count = entries_.size();
  by_name_.resize(count);
  if (count < 2) return absl::OkStatus();
  std::vector<std::pair<std::string_view, uint32_t>> names(count);
  for (uint32_t i = 0; i < count; ++i) {
    NDWIRE_ASSIGN_OR_RETURN(names[i].first, Name(i));
    names[i].second = i;
  }
  std::ranges::sort(names);
  for (size_t i = 0; i < count; ++i) {
    if (i > 0 && names[i].first == names[i - 1].first) {
      return absl::DataLossError("two arrays are named " +
                                 Quoted(names[i].first));
    }
    by_name_[i] = names[i].second;
  }
  return absl::OkStatus();
}

uint64_t Index::EncodedBytes() const {
  return kFixedBytes + descriptors().size() + entries_.size() * kBytesPerArray +
         chunk_sizes_.size() * kBytesPerChunk + tree_edits_.size() +
         (removed_.size() + replaced_.size()) * sizeof(uint32_t);
}

std::vector<std::byte> Index::Encode() const {
  const ByteSpan blob = descriptors();
  flatbuffers::FlatBufferBuilder builder(EncodedBytes());
  fb::Entry* entry = nullptr;
  const auto entries =
      builder.CreateUninitializedVectorOfStructs(entries_.size(), &entry);
  for (const auto& [payload, descriptor_end, chunk_end] : entries_) {
    *entry++ = {payload, descriptor_end, chunk_end};
  }
  builder.ForceVectorAlignment(blob.size(), 1, 8);
  const auto descriptors = CreateText(
      builder, {reinterpret_cast<const char*>(blob.data()), blob.size()});
  const auto checksums = CreateVector(builder, chunk_checksums_);
  const auto sizes = CreateVector(builder, chunk_sizes_);
  const auto by_name = CreateVector(builder, by_name_);
  const auto removed = CreateVector(builder, removed_);
  const auto replaced = CreateVector(builder, replaced_);
  const auto tree_edits = CreateText(
      builder,
      {reinterpret_cast<const char*>(tree_edits_.data()), tree_edits_.size()});
  auto features = fb::IndexFeature::NONE;
  if (previous_ != nullptr) features |= fb::IndexFeature::Chained;
  if (!tree_edits_.empty()) features |= fb::IndexFeature::TreeEdits;

  fb::IndexBuilder table(builder);
  const auto add = [&](auto add_field, const FrameRef& ref) {
    const fb::FrameRef field(ref.offset, ref.checksum);
    if (ref.offset != 0) (table.*add_field)(&field);
  };
  add(&fb::IndexBuilder::add_metadata, side_frames_.metadata);
  add(&fb::IndexBuilder::add_tree, side_frames_.tree);
  add(&fb::IndexBuilder::add_origin, side_frames_.origin);
  add(&fb::IndexBuilder::add_previous, previous_frame_);
  table.add_required_features(features);
  table.add_removed(removed);
  table.add_replaced(replaced);
  table.add_tree_edits(tree_edits);
  table.add_entries(entries);
  table.add_descriptors(descriptors);
  table.add_by_name(by_name);
  table.add_chunk_sizes(sizes);
  table.add_chunk_checksums(checksums);
  return FinishedCopy(builder, table.Finish());
}

Index::Array Index::Own(size_t entry) const {
  const Entry before = entry > 0 ? entries_[entry - 1] : Entry();
  const auto& [payload, descriptor_end, chunk_end] = entries_[entry];
  const size_t chunks = chunk_end - before.chunk_end;
  return {payload,
          descriptors().subspan(before.descriptor_end,
                                descriptor_end - before.descriptor_end),
          {chunk_sizes_.data() + before.chunk_end, chunks},
          {chunk_checksums_.data() + before.chunk_end, chunks}};
}

absl::StatusOr<std::optional<size_t>> Index::FindOwn(
    std::string_view name) const {
  size_t low = 0;
  size_t high = entries_.size();
  while (low < high) {
    const size_t middle = low + (high - low) / 2;
    NDWIRE_ASSIGN_OR_RETURN(const std::string_view found,
                            Name(by_name_[middle]));
    if (found == name) return by_name_[middle];
    if (found < name) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return std::nullopt;
}

absl::Status Index::CheckNames() const {
  std::string_view last;
  for (size_t i = 0; i < entries_.size(); ++i) {
    NDWIRE_ASSIGN_OR_RETURN(const std::string_view name, Name(by_name_[i]));
    if (i > 0 && name <= last) {
      return Malformed(kWhat, absl::StrFormat("the name %s is sorted after %s",
                                              Quoted(name), Quoted(last)));
    }
    last = name;
  }
  return previous_ ? CheckChainedNames() : absl::OkStatus();
}

ByteSpan Index::descriptors() const {
  if (added_.empty()) return parsed_.span();
  return std::as_bytes(std::span(added_.data(), added_.size()));
}

absl::StatusOr<std::string_view> Index::Name(size_t entry) const {
  return ParseName(Own(entry).descriptor);
}

}  // namespace ndwire
