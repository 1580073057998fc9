// Send, Sender and EncodeSegments: a message in pieces.

#include <algorithm>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "ndwire/buffer.h"
#include "ndwire/message.h"
#include "ndwire/stream.h"
#include "src/core/status.h"
#include "src/io/save.h"
#include "src/io/snapshot.h"

namespace ndwire {
namespace {

// Collects a message, and copies only the pieces that lie in no tensor.
class SegmentList {
 public:
  explicit SegmentList(const std::vector<NamedTensor>& arrays) {
    for (const auto& [name, tensor] : arrays) {
      if (IsText(tensor.dtype()) || tensor.device().gpu() ||
          !IsDense(tensor.shape(), tensor.strides())) {
        continue;
      }
      const Tensor*& longest = starts_[tensor.data()];
      if (longest == nullptr || longest->size_bytes() < tensor.size_bytes()) {
        longest = &tensor;
      }
    }
  }

  absl::Status Add(ByteSpan bytes) {
    // The chunks of a raw array come one after another, from its start.
    if (bytes.data() == rest_.data() && bytes.size() <= rest_.size()) {
      ByteSpan& last = segments_.back().bytes;
      last = {last.data(), last.size() + bytes.size()};
      rest_ = rest_.subspan(bytes.size());
      return absl::OkStatus();
    }
    const auto found = starts_.find(bytes.data());
    if (found != starts_.end() && bytes.size() <= found->second->size_bytes()) {
      segments_.push_back({bytes, found->second->owner()});
      rest_ = ByteSpan(bytes.data(), found->second->size_bytes())
                  .subspan(bytes.size());
      return absl::OkStatus();
    }
    NDWIRE_ASSIGN_OR_RETURN(const Buffer copy, Buffer::Allocate(bytes.size()));
    std::copy(bytes.begin(), bytes.end(), copy.data());
    segments_.push_back({copy.span(), copy.owner()});
    rest_ = {};
    return absl::OkStatus();
  }

  std::vector<Segment> Take() { return std::move(segments_); }

 private:
  absl::flat_hash_map<const std::byte*, const Tensor*> starts_;
  std::vector<Segment> segments_;
  // What follows the last segment in its tensor.
  ByteSpan rest_;
};

}  // namespace

absl::Status Send(const Channel& channel, const Tree& tree,
                  const WriteOptions& options) {
  if (!channel.write) {
    return absl::InvalidArgumentError("the channel cannot write");
  }
  size_t writes = 0;
  const auto write = [&](ByteSpan bytes) {
    ++writes;
    return channel.write(bytes);
  };
  NDWIRE_RETURN_IF_ERROR(WriteMessage(write, tree, options));
  if (writes > 1 && channel.flush) channel.flush();
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Segment>> EncodeSegments(
    const Tree& tree, const WriteOptions& options) {
  NDWIRE_ASSIGN_OR_RETURN(const std::vector<NamedTensor> arrays, Flatten(tree));
  SegmentList list(arrays);
  NDWIRE_RETURN_IF_ERROR(WriteMessage(
      [&](ByteSpan bytes) { return list.Add(bytes); }, tree, options));
  return list.Take();
}

struct Sender::State {
  WriteOptions options;
  Snapshot previous;
};

Sender::Sender(WriteOptions options)
    : state_(std::make_unique<State>(State{std::move(options)})) {
  if (!state_->options.base) Reset();
}
Sender::Sender(Sender&&) noexcept = default;
Sender& Sender::operator=(Sender&&) noexcept = default;
Sender::~Sender() = default;

absl::Status Sender::Send(const Channel& channel, const Tree& tree,
                          const Metadata& metadata) {
  WriteOptions options = state_->options;
  for (const auto& [key, value] : metadata) options.metadata[key] = value;
  Reset();
  NDWIRE_RETURN_IF_ERROR(ndwire::Send(channel, tree, options));
  NDWIRE_ASSIGN_OR_RETURN(state_->options.base,
                          state_->previous.Take(tree, options.threads));
  return absl::OkStatus();
}

// An empty base rather than none, so that a lossy codec is refused at once.
void Sender::Reset() { state_->options.base = Tree(Dict()); }

}  // namespace ndwire
