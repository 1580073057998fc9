#include "src/interop/proto/lists.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "google/protobuf/io/coded_stream.h"
#include "src/format/limits.h"
#include "src/scalar/little_endian.h"

namespace ndwire::proto {
namespace {

// A few bytes can ask for any amount of filling.
constexpr uint64_t kMaxFilledBytes = uint64_t{64} << 30;
constexpr uint64_t kMaxFilledTextBytes = uint64_t{256} << 20;

constexpr size_t kMaxValueBytes = 10;

// Of a value in the file; for a varint, the least.
size_t EncodedBytes(Wire wire) {
  return wire == Wire::kFixed64 ? 8 : wire == Wire::kFixed32 ? 4 : 1;
}

absl::Status WrongCount(std::string_view comparison, uint64_t count) {
  return absl::DataLossError(
      absl::StrFormat("its list has %s values than the %d that its shape needs",
                      comparison, count));
}

// Decodes up to `most` varints that start before `stop`. Negative if one is
// bad.
template <typename T>
int64_t DecodeVarints(google::protobuf::io::CodedInputStream& in, int stop,
                      DType dtype, size_t most, std::byte* out) {
  const uint64_t mask = ~uint64_t{0} >> (64 - Info(dtype).bits);
  const bool is_bool = sizeof(T) == 1 && dtype == DType::kBool;
  size_t count = 0;
  for (uint64_t value = 0; count < most && in.CurrentPosition() < stop;) {
    if (!in.ReadVarint64(&value)) return -1;
    StoreLittle(static_cast<T>(is_bool ? value != 0 : value & mask),
                out + count++ * sizeof(T));
  }
  return static_cast<int64_t>(count);
}

// A list can be decoded only from its start, so this remembers where each block
// of values was found.
class DecodedList final : public Source {
 public:
  DecodedList(std::shared_ptr<const Source> file, const Located& list,
              const ListSpec& spec)
      : Source(file->name(), spec.count * DTypeSize(spec.dtype)),
        file_(std::move(file)),
        range_(list.range),
        number_(list.last.number),
        spec_(spec),
        width_(DTypeSize(Info(spec.dtype).component)),
        starts_{{range_.offset, range_.offset}} {}

 private:
  static constexpr size_t kBlockBytes = size_t{32} << 10;

  // Between two fields if the two are equal.
  struct Cursor {
    uint64_t position;
    uint64_t field_end;
  };

  absl::Status Fetch(uint64_t offset, std::span<std::byte> out) const override {
    const std::scoped_lock lock(mutex_);
    Window window(*file_, range_);
    std::vector<std::byte> room;
    while (!out.empty()) {
      const uint64_t wanted = offset / kBlockBytes;
      const uint64_t block =
          ended_ ? wanted : std::min<uint64_t>(wanted, starts_.size() - 1);
      const size_t block_size =
          std::min<uint64_t>(kBlockBytes, size() - block * kBlockBytes);
      const size_t skipped = offset % kBlockBytes;
      const size_t taken =
          block < wanted ? 0 : std::min(block_size - skipped, out.size());
      if (taken == block_size) {
        NDWIRE_RETURN_IF_ERROR(ReadBlock(window, block, out.first(taken)));
      } else {
        room.resize(block_size);
        NDWIRE_RETURN_IF_ERROR(ReadBlock(window, block, room));
        if (taken > 0) std::memcpy(out.data(), &room[skipped], taken);
      }
      offset += taken;
      out = out.subspan(taken);
    }
    return absl::OkStatus();
  }

  absl::Status ReadBlock(Window& window, uint64_t block,
                         std::span<std::byte> out) const {
    const size_t element = DTypeSize(spec_.dtype);
    const uint64_t values = size() / width_;
    size_t done = 0;
    if (block < starts_.size()) {
      Cursor cursor = starts_[block];
      NDWIRE_ASSIGN_OR_RETURN(done, Decode(window, cursor, out));
      if (done < out.size() && (!spec_.lenient || done % element != 0)) {
        return WrongCount("fewer", values);
      }
      if (!spec_.lenient && block * kBlockBytes + done == size()) {
        std::array<std::byte, 8> surplus;
        NDWIRE_ASSIGN_OR_RETURN(
            const size_t more,
            Decode(window, cursor, std::span(surplus).first(width_)));
        if (more > 0) return WrongCount("more", values);
      }
      if (block + 1 == starts_.size()) {
        if (done > 0) std::memcpy(last_.data(), &out[done - element], element);
        ended_ = done < out.size();
        if (!ended_) starts_.push_back(cursor);
      }
    }
    // Each copy doubles what is filled.
    const std::span rest = out.subspan(done);
    if (!rest.empty()) std::memcpy(rest.data(), last_.data(), element);
    for (size_t filled = element; filled < rest.size(); filled *= 2) {
      std::memcpy(&rest[filled], rest.data(),
                  std::min(filled, rest.size() - filled));
    }
    return absl::OkStatus();
  }

  // Returns how much of `out` the list filled.
  absl::StatusOr<size_t> Decode(Window& window, Cursor& cursor,
                                std::span<std::byte> out) const {
    size_t done = 0;
    while (done < out.size() && cursor.position < range_.end()) {
      if (cursor.position == cursor.field_end) {
        NDWIRE_RETURN_IF_ERROR(EnterField(window, cursor));
        continue;
      }
      const uint64_t left = cursor.field_end - cursor.position;
      if (spec_.wire != Wire::kVarint) {
        const size_t size = std::min<uint64_t>(left, out.size() - done);
        NDWIRE_RETURN_IF_ERROR(
            window.Read(cursor.position, out.subspan(done, size)));
        cursor.position += size;
        done += size;
        continue;
      }
      const size_t size = std::min<uint64_t>(left, Window::kMostBytes);
      NDWIRE_ASSIGN_OR_RETURN(const auto bytes,
                              window.View(cursor.position, size));
      google::protobuf::io::CodedInputStream in(
          reinterpret_cast<const uint8_t*>(bytes.data()),
          static_cast<int>(size));
      const auto decode = width_ == 1   ? DecodeVarints<uint8_t>
                          : width_ == 2 ? DecodeVarints<uint16_t>
                          : width_ == 4 ? DecodeVarints<uint32_t>
                                        : DecodeVarints<uint64_t>;
      const int64_t count = decode(
          in, static_cast<int>(size == left ? size : size - kMaxValueBytes),
          spec_.dtype, (out.size() - done) / width_, &out[done]);
      if (count < 0) return BadValue(cursor.position + in.CurrentPosition());
      cursor.position += in.CurrentPosition();
      done += count * width_;
    }
    return done;
  }

  // A field holds one value or a run of them; those of other numbers, none.
  absl::Status EnterField(Window& window, Cursor& cursor) const {
    NDWIRE_ASSIGN_OR_RETURN(const Field field,
                            ReadField(window, cursor.position, range_.end()));
    cursor = {field.value.end(), field.value.end()};
    if (field.number != number_) return absl::OkStatus();
    cursor.position = field.value.offset;
    return (field.wire == spec_.wire || field.wire == Wire::kDelimited) &&
                   field.value.size % EncodedBytes(spec_.wire) == 0
               ? absl::OkStatus()
               : BadValue(field.start);
  }

  static absl::Status BadValue(uint64_t position) {
    return absl::DataLossError(
        absl::StrFormat("its list is malformed at byte %d", position));
  }

  std::shared_ptr<const Source> file_;
  ByteRange range_;
  int number_;
  ListSpec spec_;
  // Of a decoded value.
  size_t width_;

  mutable std::mutex mutex_;
  mutable std::vector<Cursor> starts_;
  // Whether the list ends in the last block of `starts_`.
  mutable bool ended_ = false;
  mutable std::array<std::byte, 16> last_ = {};
};

}  // namespace

absl::Status LocateNumbers(const Located& list, const ListSpec& spec,
                           RawLayout& layout) {
  const uint64_t size = spec.count * DTypeSize(spec.dtype);
  const uint64_t values = size / DTypeSize(Info(spec.dtype).component);
  const bool varint = spec.wire == Wire::kVarint;
  if (!varint && list.fields == 1 && list.bytes == size &&
      list.last.wire == Wire::kDelimited) {
    layout.offset = list.last.value.offset;
    return absl::OkStatus();
  }
  if (spec.lenient) {
    NDWIRE_RETURN_IF_ERROR(
        CheckLimit("the size that its list stands for", size, kMaxFilledBytes));
  } else if (list.bytes / EncodedBytes(spec.wire) < values) {
    return WrongCount("fewer", values);
  } else if (list.bytes > (varint ? values * kMaxValueBytes : size)) {
    return WrongCount("more", values);
  }
  layout.source =
      std::make_shared<DecodedList>(std::move(layout.source), list, spec);
  return absl::OkStatus();
}

absl::StatusOr<TextLayout> LocateStrings(const Located& list,
                                         const ListSpec& spec,
                                         const RawLayout& layout) {
  if (!spec.lenient && list.fields != spec.count) {
    return WrongCount(list.fields < spec.count ? "fewer" : "more", spec.count);
  }
  if (list.fields < spec.count) {
    NDWIRE_RETURN_IF_ERROR(CheckLimit(
        "the number of strings that its last one stands for",
        spec.count - list.fields,
        kMaxFilledTextBytes / (DTypeSize(spec.dtype) + list.last.value.size)));
  }
  const auto step = [number = list.last.number, end = list.range.end()](
                        Window& window, TextCursor& cursor) -> absl::Status {
    // At the end, the previous string stays.
    while (cursor.position < end) {
      NDWIRE_ASSIGN_OR_RETURN(const Field field,
                              ReadField(window, cursor.position, end));
      cursor.position = field.value.end();
      if (field.number != number) continue;
      if (field.wire != Wire::kDelimited) {
        return absl::DataLossError("its list of strings holds a number");
      }
      cursor.previous = field.value;
      break;
    }
    return absl::OkStatus();
  };
  return TextLayout{.dtype = spec.dtype,
                    .shape = layout.shape,
                    .strides = DenseStrides(layout.shape),
                    .source = layout.source,
                    .range = list.range,
                    .start = {list.range.offset},
                    .step = step};
}

}  // namespace ndwire::proto
