#include "src/io/short_path.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>

#include "src/core/status.h"
#include "src/format/plain_descriptor.h"
#include "src/format/tree_frame.h"
#include "src/io/plan.h"
#include "src/scalar/little_endian.h"
#include "src/simd/checksum.h"

namespace ndwire {
namespace {

constexpr bool kLittleEndianHost = std::endian::native == std::endian::little;
// Names and memory are compared pair by pair.
constexpr size_t kMostArrays = 32;
constexpr size_t kMostBodyBytes = 256;
// The most that Planner and ChunkGrid always make one chunk of, and that is not
// worth a second thread.
constexpr size_t kMostDecodedBytes = size_t{256} << 10;
constexpr FrameHead kEndHead = {FrameKind::kEnd};
constexpr size_t kEndBytes = kFrameHeadBytes + kChecksumBytes;

ByteSpan MessageHeader() {
  static const auto bytes = Header().bytes();
  return ByteSpan(bytes).first(kMessageHeaderBytes);
}

bool IsPlain(const WriteOptions& options) {
  const std::string_view codec = options.codec;
  return (codec == "auto" || codec == "raw" || codec == "fast") &&
         options.rules.empty() && options.tiles.empty() &&
         options.metadata.empty() && !options.base &&
         options.byte_order == std::endian::little &&
         options.alignment == kLeastAlignment;
}

bool IsPlain(const Tensor* tensor) {
  return tensor != nullptr && tensor->size() > 0 &&
         tensor->size_bytes() <= kLargestAlwaysRaw &&
         !IsText(tensor->dtype()) && tensor->contiguous() &&
         tensor->params() == TypeParams() && !tensor->device().gpu();
}

// Whether the items are plain arrays with distinct, valid names and no ties.
bool IsPlain(const Dict& dict) {
  if (dict.items.size() > kMostArrays) return false;
  for (size_t i = 0; i < dict.items.size(); ++i) {
    const auto& [key, value] = dict.items[i];
    const auto* name = std::get_if<std::string>(&key);
    const auto* tensor = value.As<Tensor>();
    if (name == nullptr || name->size() > kMostBodyBytes || !IsPlain(tensor) ||
        FindInvalidUtf8(*name) != std::string::npos) {
      return false;
    }
    for (const auto& [other_key, other] : std::span(dict.items).first(i)) {
      if (other_key == key || other.As<Tensor>()->data() == tensor->data()) {
        return false;
      }
    }
  }
  return true;
}

class ShortWriter {
 public:
  explicit ShortWriter(ShortBuffer& buffer) : out_(buffer) {
    std::memcpy(out_.data(), MessageHeader().data(), kMessageHeaderBytes);
  }

  // False if the buffer is full.
  bool Add(std::string_view name, const Tensor& tensor) {
    const ByteSpan values(tensor.data(), tensor.size_bytes());
    const uint64_t alignment = SmallAlignment(DTypeSize(tensor.dtype()));
    const ByteSpan body =
        EncodePlain({name, tensor.dtype(), tensor.shape(), alignment});
    const FrameHead head = {FrameKind::kArray, body.size()};
    const size_t payload = offset_ + head.frame_size();
    const size_t start = AlignUp(payload, alignment);
    const size_t end = AlignUp(start + values.size() + kChecksumBytes, 8);
    if (end + kEndBytes > out_.size()) return false;

    digest_.Add(StoreFrame(head, body, offset_, &out_[offset_]));
    // Neither padding is longer than this.
    StoreLittle<uint64_t>(0, &out_[payload]);
    StoreLittle<uint64_t>(0, &out_[end - 8]);
    std::memcpy(&out_[start], values.data(), values.size());
    const uint64_t checksum = simd::Checksum(values, 0);
    StoreLittle(checksum, &out_[start + values.size()]);
    digest_.Add(checksum);
    offset_ = end;
    return true;
  }

  ByteSpan Finish() {
    StoreFrame(kEndHead, {}, digest_.value(), &out_[offset_]);
    return ByteSpan(out_).first(offset_ + kEndBytes);
  }

 private:
  ShortBuffer& out_;
  size_t offset_ = kMessageHeaderBytes;
  Digest digest_;
};

class ShortReader {
 public:
  // `message` holds at least a header and an End frame.
  explicit ShortReader(ByteSpan message)
      : in_(message), end_(message.size() - kEndBytes) {}

  bool at_end() const { return offset_ == end_; }

  // `name` is valid until the next call.
  bool Take(std::string_view& name, Tree& leaf) {
    const PlainArray* const parsed = TakeFrame();
    if (parsed == nullptr || IsText(parsed->dtype)) return false;
    const PlainArray& array = *parsed;
    const size_t width = DTypeSize(array.dtype);
    const absl::StatusOr<int64_t> count = CountElements(array.shape, width);
    if (!count.ok() || *count == 0) return false;
    const uint64_t size = *count * width;
    const uint64_t start = AlignUp(offset_, array.alignment);
    const uint64_t padding = start + size + kChecksumBytes;
    if (AlignUp(padding, 8) > end_ || !IsZero(offset_, start)) return false;
    offset_ = AlignUp(padding, 8);
    const ByteSpan values = in_.subspan(start, size);
    const uint64_t checksum = simd::Checksum(values, 0);
    if (checksum != LoadLittle<uint64_t>(&in_[start + size]) ||
        !IsZero(padding, offset_)) {
      return false;
    }
    digest_.Add(checksum);
    absl::StatusOr<Tensor> made = Tensor::Allocate(array.dtype, array.shape);
    if (!made.ok()) return false;
    std::memcpy(made->mutable_data(), values.data(), size);
    leaf.value().emplace<Tensor>(*std::move(made));
    total_ += size;
    name = array.name;
    return true;
  }

  // The decoded bytes, or 0.
  uint64_t TakeEnd() const {
    std::array<std::byte, kEndBytes> expected;
    StoreFrame(kEndHead, {}, digest_.value(), expected.data());
    return std::memcmp(expected.data(), &in_[end_], kEndBytes) == 0 ? total_
                                                                    : 0;
  }

 private:
  const PlainArray* TakeFrame() {
    const FrameHead head = FrameHead::Load(&in_[offset_]);
    if (head.kind != FrameKind::kArray || head.compressed ||
        head.body_size % 8 != 0 || head.body_size > kMostBodyBytes ||
        head.frame_size() > end_ - offset_) {
      return nullptr;
    }
    const ByteSpan frame = in_.subspan(offset_, head.frame_size());
    const absl::StatusOr<uint64_t> checksum =
        CheckFrame(frame, offset_, offset_);
    if (!checksum.ok()) return nullptr;
    digest_.Add(*checksum);
    offset_ += frame.size();
    return ParsePlain(frame.subspan(kFrameHeadBytes, head.body_size));
  }

  bool IsZero(size_t start, size_t end) const {
    return std::all_of(&in_[start], &in_[end],
                       [](std::byte byte) { return byte == std::byte{0}; });
  }

  ByteSpan in_;
  size_t end_;
  size_t offset_ = kMessageHeaderBytes;
  Digest digest_;
  uint64_t total_ = 0;
};

}  // namespace

ShortMessage EncodeShort(const Tree& tree, const WriteOptions& options,
                         ShortBuffer& buffer) {
  const auto* tensor = tree.As<Tensor>();
  const auto* dict = tree.As<Dict>();
  if (!kLittleEndianHost || !IsPlain(options) ||
      !(dict != nullptr ? IsPlain(*dict) : IsPlain(tensor))) {
    return {};
  }
  if (const auto frame = EncodeTree(tree); !frame.ok() || !frame->empty()) {
    return {};
  }
  ShortWriter writer(buffer);
  uint64_t total = 0;
  const auto add = [&](std::string_view name, const Tensor& array) {
    total += array.size_bytes();
    return writer.Add(name, array);
  };
  const auto add_item = [&](const std::pair<Key, Tree>& item) {
    return add(*std::get_if<std::string>(&item.first),
               *item.second.As<Tensor>());
  };
  if (!(dict != nullptr ? std::ranges::all_of(dict->items, add_item)
                        : add("", *tensor))) {
    return {};
  }
  return {writer.Finish(), total};
}

uint64_t DecodeShort(ByteSpan message, const ReadOptions& options, Tree& tree) {
  // A raw message is larger than what it decodes to.
  const uint64_t most = std::min<uint64_t>(
      kMostDecodedBytes, options.max_decoded_bytes.value_or(kMostDecodedBytes));
  if (!kLittleEndianHost || options.dtype || options.device.gpu() ||
      message.size() > most ||
      message.size() <= kMessageHeaderBytes + kEndBytes ||
      std::memcmp(message.data(), MessageHeader().data(),
                  kMessageHeaderBytes) != 0) {
    return 0;
  }
  ShortReader reader(message);
  Dict dict;
  while (!reader.at_end()) {
    std::string_view name;
    if (!reader.Take(name, tree)) return 0;
    if (name.empty() && dict.items.empty() && reader.at_end()) break;
    Key key(std::in_place_type<std::string>, name);
    const auto same = [&](const auto& item) { return item.first == key; };
    if (dict.items.size() == kMostArrays ||
        std::ranges::any_of(dict.items, same)) {
      return 0;
    }
    dict.items.emplace_back(std::move(key), std::exchange(tree, None()));
  }
  if (!dict.items.empty()) tree.value() = std::move(dict);
  return reader.TakeEnd();
}

}  // namespace ndwire
