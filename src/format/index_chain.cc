// The members of Index that look through a chain, or change one.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "src/core/status.h"
#include "src/format/descriptor.h"
#include "src/format/flat.h"
#include "src/format/index.h"
#include "src/format/limits.h"

namespace ndwire {
namespace {

bool RiseBelow(const std::vector<uint32_t>& places, size_t end) {
  return places.empty() || (places.back() < end &&
                            std::ranges::adjacent_find(
                                places, std::greater_equal()) == places.end());
}

absl::Status Append(const Index::Array& array, Index& index) {
  NDWIRE_RETURN_IF_ERROR(index.AddArray(array.payload, array.descriptor,
                                        array.chunk_sizes.size()));
  for (size_t i = 0; i < array.chunk_sizes.size(); ++i) {
    index.AddChunk(array.chunk_sizes[i], array.chunk_checksums[i]);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Index::Chain(std::shared_ptr<const Index> previous) {
  const auto is_removed = [&](uint32_t place) {
    return std::ranges::binary_search(removed_, place);
  };
  if (!RiseBelow(removed_, previous->size()) ||
      !RiseBelow(replaced_, previous->size()) ||
      replaced_.size() > entries_.size() ||
      std::ranges::any_of(replaced_, is_removed)) {
    return Malformed("index", "its changes do not suit the index before it");
  }
  kept_ = previous->size() - removed_.size();
  previous_frame_ = previous->frame_;
  previous_ = std::move(previous);
  return CheckLimit("the number of arrays", size(), kMaxArrays);
}

size_t Index::PlaceNow(size_t before) const {
  return before -
         (std::ranges::lower_bound(removed_, before) - removed_.begin());
}

size_t Index::PlaceBefore(size_t now) const {
  // Of the places before removed_[i], removed_[i] - i remain.
  const auto passed =
      std::ranges::partition_point(removed_, [&](const uint32_t& place) {
        return place - static_cast<size_t>(&place - removed_.data()) <= now;
      });
  return now + (passed - removed_.begin());
}

size_t Index::PlaceOfOwn(size_t entry) const {
  return entry < replaced_.size() ? PlaceNow(replaced_[entry])
                                  : kept_ + entry - replaced_.size();
}

Index::Array Index::operator[](size_t array) const {
  if (array >= kept_) return Own(array - kept_ + replaced_.size());
  const size_t before = PlaceBefore(array);
  const auto found = std::ranges::lower_bound(replaced_, before);
  return found != replaced_.end() && *found == before
             ? Own(found - replaced_.begin())
             : (*previous_)[before];
}

absl::StatusOr<std::optional<size_t>> Index::Find(std::string_view name) const {
  NDWIRE_ASSIGN_OR_RETURN(const std::optional<size_t> own, FindOwn(name));
  if (own) return PlaceOfOwn(*own);
  if (previous_ == nullptr) return std::nullopt;
  NDWIRE_ASSIGN_OR_RETURN(const std::optional<size_t> before,
                          previous_->Find(name));
  if (!before || std::ranges::binary_search(removed_, *before) ||
      std::ranges::binary_search(replaced_, *before)) {
    return std::nullopt;
  }
  return PlaceNow(*before);
}

absl::Status Index::CheckChainedNames() const {
  NDWIRE_RETURN_IF_ERROR(previous_->CheckNames());
  for (size_t i = 0; i < entries_.size(); ++i) {
    NDWIRE_ASSIGN_OR_RETURN(const std::string_view name, Name(i));
    NDWIRE_ASSIGN_OR_RETURN(const std::optional<size_t> before,
                            previous_->Find(name));
    if (i < replaced_.size()
            ? before != replaced_[i]
            : before && !std::ranges::binary_search(removed_, *before)) {
      return InArray(
          Malformed("index", "it does not take the place that has its name"),
          name);
    }
  }
  return absl::OkStatus();
}

std::vector<size_t> Index::Chunkless() const {
  std::vector<size_t> places;
  if (previous_ != nullptr) {
    for (const size_t before : previous_->Chunkless()) {
      if (!std::ranges::binary_search(removed_, before) &&
          !std::ranges::binary_search(replaced_, before)) {
        places.push_back(PlaceNow(before));
      }
    }
  }
  for (size_t i = 0; i < entries_.size(); ++i) {
    if (entries_[i].chunk_end == (i > 0 ? entries_[i - 1].chunk_end : 0)) {
      places.push_back(PlaceOfOwn(i));
    }
  }
  return places;
}

std::vector<std::byte> Index::TreeEdits() const {
  std::vector<std::byte> edits;
  if (previous_ && previous_->side_frames_.tree == side_frames_.tree) {
    edits = previous_->TreeEdits();
  }
  edits.insert(edits.end(), tree_edits_.begin(), tree_edits_.end());
  return edits;
}

absl::StatusOr<Index> Index::Edited(std::shared_ptr<const Index> previous,
                                    const Changes& changes) {
  Index index;
  for (const auto& [place, array] : changes.changed) {
    (array ? index.replaced_ : index.removed_).push_back(place);
    if (array) NDWIRE_RETURN_IF_ERROR(Append(*array, index));
  }
  for (const Array& array : changes.added) {
    NDWIRE_RETURN_IF_ERROR(Append(array, index));
  }
  NDWIRE_RETURN_IF_ERROR(index.SortNames());
  if (previous != nullptr) {
    index.side_frames_ = previous->side_frames_;
    NDWIRE_RETURN_IF_ERROR(index.Chain(std::move(previous)));
  }
  return index;
}

absl::Status Index::TakeInPrevious() {
  const Index& lower = *previous_;
  Changes changes;
  std::vector<std::optional<Array>> added;
  for (const uint32_t place : lower.removed_) changes.changed[place];
  for (size_t i = 0; i < lower.entries_.size(); ++i) {
    (i < lower.replaced_.size() ? changes.changed[lower.replaced_[i]]
                                : added.emplace_back()) = lower.Own(i);
  }
  const auto slot = [&](size_t place) -> std::optional<Array>& {
    return place < lower.kept_ ? changes.changed[lower.PlaceBefore(place)]
                               : added[place - lower.kept_];
  };
  for (const uint32_t place : removed_) slot(place).reset();
  for (size_t i = 0; i < entries_.size(); ++i) {
    (i < replaced_.size() ? slot(replaced_[i]) : added.emplace_back()) = Own(i);
  }
  for (const std::optional<Array>& array : added) {
    if (array) changes.added.push_back(*array);
  }

  NDWIRE_ASSIGN_OR_RETURN(Index both, Edited(lower.previous_, changes));
  both.side_frames_ = side_frames_;
  if (lower.side_frames_.tree == side_frames_.tree) {
    both.tree_edits_ = lower.tree_edits_;
  }
  both.tree_edits_.insert(both.tree_edits_.end(), tree_edits_.begin(),
                          tree_edits_.end());
  *this = std::move(both);
  return absl::OkStatus();
}

absl::Status Index::Shorten(bool to_store) {
  while (previous_ != nullptr) {
    const bool stored = previous_->frame_.offset != 0;
    const bool large = previous_->EncodedBytes() > 2 * EncodedBytes();
    if (to_store ? stored && large : stored || large) break;
    NDWIRE_RETURN_IF_ERROR(TakeInPrevious());
  }
  return CheckLimit("the size of the index", EncodedBytes(), kMaxFrameBytes);
}

}  // namespace ndwire
