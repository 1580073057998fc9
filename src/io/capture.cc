#include "src/io/capture.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "src/core/status.h"
#include "src/format/limits.h"
#include "src/io/ndw_archive.h"
#include "src/io/ndw_array.h"
#include "src/io/scan.h"

namespace ndwire {
namespace {

class Slice final : public Source {
 public:
  Slice(std::shared_ptr<const Source> whole, uint64_t start, uint64_t size,
        std::string name)
      : Source(std::move(name), size,
               whole->memory() ? whole->memory() + start : nullptr),
        whole_(std::move(whole)),
        start_(start) {}

 private:
  absl::Status Fetch(uint64_t offset, std::span<std::byte> out) const override {
    return whole_->Read(start_ + offset, out);
  }

  std::shared_ptr<const Source> whole_;
  uint64_t start_;
};

// None unless a sound header lies at `offset`.
std::optional<Header> HeaderAt(const Source& source, uint64_t offset) {
  if (offset >= source.size()) return std::nullopt;
  std::array<std::byte, kFileHeaderBytes> bytes;
  const auto head = std::span(bytes).first(
      std::min<uint64_t>(bytes.size(), source.size() - offset));
  if (!source.Read(offset, head).ok() || !LooksLikeNdw(head)) {
    return std::nullopt;
  }
  const absl::StatusOr<Header> header = Header::Parse(head);
  return header.ok() ? std::optional(*header) : std::nullopt;
}

// The size of the message at `start`. If there is no whole one it is all that
// is left, for OpenNdw to explain.
uint64_t SizeAt(const std::shared_ptr<const Source>& source, uint64_t start) {
  const uint64_t left = source->size() - start;
  const std::optional<Header> header = HeaderAt(*source, start);
  if (!header) return left;
  const Slice rest(source, start, left, "");
  return std::min(left, MeasureMessage(rest, *header).value_or(left));
}

class Capture final : public Archive {
 public:
  explicit Capture(std::shared_ptr<const Source> source)
      : source_(std::move(source)) {}

  absl::Status Open() {
    for (uint64_t start = 0; start < source_->size();) {
      const std::string where =
          absl::StrCat("message ", messages_.size(), ", from byte ", start);
      const uint64_t size = SizeAt(source_, start);
      NDWIRE_ASSIGN_OR_RETURN(auto message, OpenNdw(std::make_shared<Slice>(
                                                source_, start, size, where)));
      NDWIRE_RETURN_IF_ERROR(Annotate(Add(std::move(message)), where));
      start += size;
    }
    return absl::OkStatus();
  }

  const std::string& name() const override { return source_->name(); }
  std::string_view format() const override { return "ndw"; }
  uint64_t stored_bytes() const override { return source_->size(); }
  const Metadata& metadata() const override { return metadata_; }
  absl::StatusOr<std::vector<Origin>> origins() const override {
    return std::vector<Origin>();
  }
  size_t size() const override { return size_; }
  absl::Status CheckStructure() const override {
    for (const Message& message : messages_) {
      NDWIRE_RETURN_IF_ERROR(
          Annotate(message.archive->CheckStructure(), message.archive->name()));
    }
    return absl::OkStatus();
  }
  absl::StatusOr<std::optional<Tree>> Skeleton() const override {
    return std::optional<Tree>(skeleton_);
  }

  absl::StatusOr<std::optional<size_t>> Find(
      std::string_view name) const override {
    size_t number = messages_.size();
    std::from_chars(name.data(), name.data() + name.size(), number);
    if (number >= messages_.size()) return std::nullopt;
    const Message& message = messages_[number];
    if (!name.starts_with(message.prefix)) return std::nullopt;
    NDWIRE_ASSIGN_OR_RETURN(
        const std::optional<size_t> found,
        message.archive->Find(name.substr(message.prefix.size())));
    return found ? std::optional(message.first + *found) : std::nullopt;
  }

  absl::StatusOr<std::unique_ptr<StoredArray>> Array(
      size_t index) const override {
    const Message& message =
        *(std::ranges::upper_bound(messages_, index, {}, &Message::first) - 1);
    NDWIRE_ASSIGN_OR_RETURN(std::unique_ptr<StoredArray> array,
                            message.archive->Array(index - message.first));
    static_cast<NdwArray&>(*array).Prefix(message.prefix);
    return array;
  }

 private:
  struct Message {
    std::shared_ptr<const Archive> archive;
    // The index of its first array, and what goes before its names.
    size_t first;
    std::string prefix;
  };

  absl::Status Add(std::shared_ptr<const Archive> message) {
    NDWIRE_ASSIGN_OR_RETURN(std::optional<Tree> tree, message->Skeleton());
    if (!tree) {
      Dict dict;
      for (size_t i = 0; i < message->size(); ++i) {
        NDWIRE_ASSIGN_OR_RETURN(std::string name, message->NameOf(i));
        dict.items.emplace_back(std::move(name), Tensor());
      }
      tree = std::move(dict);
    }
    const std::string number = absl::StrCat(messages_.size());
    for (const auto& [key, value] : message->metadata()) {
      metadata_[absl::StrCat(number, "/", key)] = value;
    }
    const bool bare =
        tree->As<Tensor>() != nullptr || tree->As<Scalar>() != nullptr;
    skeleton_.items.push_back(*std::move(tree));
    const size_t first = std::exchange(size_, size_ + message->size());
    messages_.push_back(
        {std::move(message), first, bare ? number : number + "/"});
    return CheckLimit("the number of arrays or messages",
                      std::max(size_, messages_.size()), kMaxArrays);
  }

  std::shared_ptr<const Source> source_;
  std::vector<Message> messages_;
  size_t size_ = 0;
  List skeleton_;
  Metadata metadata_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<const Archive>> OpenNdwOrCapture(
    std::shared_ptr<const Source> source) {
  absl::StatusOr<std::shared_ptr<const Archive>> one = OpenNdw(source);
  // OpenNdw ignores what follows a file's committed length, and refuses what
  // follows anything else.
  const uint64_t committed = HeaderAt(*source, 0).value_or(Header()).committed;
  if (committed == 0 && !absl::IsDataLoss(one.status())) return one;
  if (!HeaderAt(*source, SizeAt(source, 0))) return one;
  auto capture = std::make_shared<Capture>(std::move(source));
  NDWIRE_RETURN_IF_ERROR(Annotate(capture->Open(), capture->name()));
  return capture;
}

}  // namespace ndwire
