#include "src/io/array_list.h"

#include <cstdint>
#include <deque>
#include <vector>

#include "src/core/status.h"
#include "src/format/descriptor.h"
#include "src/io/ndw_array.h"

namespace ndwire {
namespace {

absl::StatusOr<Descriptor> Parse(const Index::Array& array) {
  Descriptor descriptor;
  NDWIRE_RETURN_IF_ERROR(ParseDescriptor(array.descriptor, descriptor));
  return descriptor;
}

class ListedArrays final : public Archive {
 public:
  ListedArrays(std::shared_ptr<const Source> source,
               std::shared_ptr<const Index> index)
      : source_(std::move(source)), index_(std::move(index)) {}

  const std::string& name() const override { return source_->name(); }
  std::string_view format() const override { return "ndw"; }
  uint64_t stored_bytes() const override { return source_->size(); }
  const Metadata& metadata() const override { return metadata_; }
  absl::StatusOr<std::vector<Origin>> origins() const override {
    return std::vector<Origin>();
  }
  size_t size() const override { return index_->size(); }
  absl::StatusOr<std::optional<size_t>> Find(
      std::string_view name) const override {
    return index_->Find(name);
  }
  absl::StatusOr<std::unique_ptr<StoredArray>> Array(
      size_t index) const override {
    return NdwArray::Open(*source_, source_->size(), *index_, index);
  }

 private:
  std::shared_ptr<const Source> source_;
  std::shared_ptr<const Index> index_;
  Metadata metadata_;
};

}  // namespace

// Changes to the list, with the descriptors that they point at.
class ArrayList::Edit {
 public:
  explicit Edit(ArrayList& list) : list_(list), index_(*list.index_) {}

  Index::Changes& changes() { return changes_; }

  absl::StatusOr<Index::Array> Renamed(Index::Array array,
                                       const std::string& name) {
    NDWIRE_ASSIGN_OR_RETURN(Descriptor descriptor, Parse(array));
    const ArrayInfo& info = descriptor.info;
    const absl::Status renamable =
        info.delta ? absl::InvalidArgumentError(
                         "it is a delta, which finds its base by its name")
                   : info.readable;
    NDWIRE_RETURN_IF_ERROR(InArray(
        Annotate(renamable, "its elements cannot pass to " + Quoted(name)),
        info.name));
    descriptor.info.name = name;
    return With(array, descriptor);
  }

  // In the frame of the tie at `place`.
  absl::StatusOr<Index::Array> Tie(size_t place, const std::string& name,
                                   const std::string& target) {
    Descriptor descriptor;
    descriptor.info.name = name;
    descriptor.info.tied_to = target;
    return With(index_[place], descriptor);
  }

  // The array at `place` is about to go. The first of the ties to it that stay
  // takes over its elements; returns that one's place and name, if there is
  // one.
  using Heir = std::optional<std::pair<size_t, std::string>>;
  absl::StatusOr<Heir> Bequeath(size_t place, const std::string& name) {
    NDWIRE_ASSIGN_OR_RETURN(const auto ties, list_.TiesTo(name));
    Heir heir;
    for (const auto& [tie, tie_name] : ties) {
      if (changes_.changed.contains(tie)) continue;
      NDWIRE_ASSIGN_OR_RETURN(changes_.changed[tie],
                              heir ? Tie(tie, tie_name, heir->second)
                                   : Renamed(index_[place], tie_name));
      if (!heir) heir.emplace(tie, tie_name);
    }
    return heir;
  }

 private:
  absl::StatusOr<Index::Array> With(Index::Array array,
                                    Descriptor& descriptor) {
    NDWIRE_RETURN_IF_ERROR(
        InArray(CompleteDescriptor(descriptor), descriptor.info.name));
    NDWIRE_ASSIGN_OR_RETURN(const ByteSpan body, EncodeDescriptor(descriptor));
    array.descriptor = bodies_.emplace_back(body.begin(), body.end());
    return array;
  }

  ArrayList& list_;
  const Index& index_;
  Index::Changes changes_;
  std::deque<std::vector<std::byte>> bodies_;
};

std::shared_ptr<const Archive> ArrayList::Snapshot(
    std::shared_ptr<const Source> source) const {
  return std::make_shared<ListedArrays>(std::move(source), index_);
}

absl::StatusOr<size_t> ArrayList::PlaceOf(std::string_view name) const {
  NDWIRE_ASSIGN_OR_RETURN(const std::optional<size_t> place,
                          index_->Find(name));
  if (place) return *place;
  return absl::DataLossError("the tree's leaf " + Quoted(name) +
                             " has no array of its own");
}

absl::Status ArrayList::NoteIfTied(const Index::Array& array) {
  if (!ties_ || !array.chunk_sizes.empty()) return absl::OkStatus();
  NDWIRE_ASSIGN_OR_RETURN(const Descriptor descriptor, Parse(array));
  const ArrayInfo& info = descriptor.info;
  if (info.tied_to) (*ties_)[*info.tied_to].insert(info.name);
  return absl::OkStatus();
}

absl::StatusOr<std::map<size_t, std::string>> ArrayList::TiesTo(
    const std::string& name) {
  if (!ties_) {
    ties_.emplace();
    for (const size_t place : index_->Chunkless()) {
      if (absl::Status status = NoteIfTied((*index_)[place]); !status.ok()) {
        ties_.reset();
        return status;
      }
    }
  }
  std::map<size_t, std::string> ties;
  const auto known = ties_->find(name);
  if (known == ties_->end()) return ties;
  for (const std::string& tie : known->second) {
    NDWIRE_ASSIGN_OR_RETURN(const std::optional<size_t> place,
                            index_->Find(tie));
    if (!place) continue;
    NDWIRE_ASSIGN_OR_RETURN(const Descriptor now, Parse((*index_)[*place]));
    if (now.info.tied_to == name) ties.emplace(*place, tie);
  }
  return ties;
}

absl::Status ArrayList::Apply(const Index::Changes& changes) {
  for (const auto& [place, array] : changes.changed) {
    if (array) NDWIRE_RETURN_IF_ERROR(NoteIfTied(*array));
  }
  for (const Index::Array& array : changes.added) {
    NDWIRE_RETURN_IF_ERROR(NoteIfTied(array));
  }
  NDWIRE_ASSIGN_OR_RETURN(Index edited, Index::Edited(index_, changes));
  NDWIRE_RETURN_IF_ERROR(edited.Shorten(/*to_store=*/false));
  index_ = std::make_shared<Index>(std::move(edited));
  return absl::OkStatus();
}

absl::Status ArrayList::Replace(std::span<const std::string> dropped,
                                const Index& written) {
  Edit edit(*this);
  std::vector<size_t> places;
  for (const std::string& name : dropped) {
    NDWIRE_ASSIGN_OR_RETURN(places.emplace_back(), PlaceOf(name));
    edit.changes().changed[places.back()] = std::nullopt;
  }
  for (size_t i = 0; i < dropped.size(); ++i) {
    NDWIRE_RETURN_IF_ERROR(edit.Bequeath(places[i], dropped[i]).status());
  }
  if (dropped.size() == 1 && written.size() == 1) {
    NDWIRE_ASSIGN_OR_RETURN(const std::string_view name,
                            ParseName(written[0].descriptor));
    if (name == dropped[0]) {
      edit.changes().changed[places[0]] = written[0];
      return Apply(edit.changes());
    }
  }
  for (size_t i = 0; i < written.size(); ++i) {
    edit.changes().added.push_back(written[i]);
  }
  return Apply(edit.changes());
}

absl::Status ArrayList::Rename(const std::string& from, const std::string& to) {
  Edit edit(*this);
  NDWIRE_ASSIGN_OR_RETURN(const size_t place, PlaceOf(from));
  edit.changes().changed[place] = std::nullopt;
  NDWIRE_ASSIGN_OR_RETURN(const Edit::Heir heir, edit.Bequeath(place, from));
  NDWIRE_ASSIGN_OR_RETURN(edit.changes().added.emplace_back(),
                          heir ? edit.Tie(heir->first, to, heir->second)
                               : edit.Renamed((*index_)[place], to));
  return Apply(edit.changes());
}

}  // namespace ndwire
