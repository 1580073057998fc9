#include "src/interop/proto/fields.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_format.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/message_lite.h"
#include "src/format/frame.h"
#include "src/format/limits.h"

namespace ndwire::proto {
namespace {

using google::protobuf::io::CodedInputStream;
using google::protobuf::io::CodedOutputStream;

constexpr size_t kMaxVarintBytes = 10;
constexpr int kWireBits = 3;
// Of the fields of one message that are not payload.
constexpr uint64_t kMaxParsedBytes = uint64_t{16} << 20;
// More than the extents that an ONNX tensor starts with.
constexpr size_t kGlimpsedFields = 80;

absl::Status Malformed(uint64_t position) {
  return absl::DataLossError(
      absl::StrFormat("the protobuf is malformed at byte %d", position));
}

// For something at `start` that needs the bytes up to `needed`.
absl::Status Overrun(const Window& window, uint64_t start, uint64_t needed,
                     uint64_t end) {
  return end == window.source().size() ? CutShort(end, needed)
                                       : Malformed(start);
}

// ReadField, but the value may pass `end`.
absl::StatusOr<Field> ReadHead(Window& window, uint64_t start, uint64_t end) {
  const size_t size = std::min<uint64_t>(end - start, 2 * kMaxVarintBytes);
  NDWIRE_ASSIGN_OR_RETURN(const auto bytes, window.View(start, size));
  CodedInputStream in(reinterpret_cast<const uint8_t*>(bytes.data()),
                      static_cast<int>(size));
  const uint32_t tag = in.ReadTag();
  Field field = {.number = static_cast<int>(tag >> kWireBits),
                 .wire = static_cast<Wire>(tag & ((1 << kWireBits) - 1)),
                 .start = start,
                 .value = {start + in.CurrentPosition()}};
  if (field.number == 0) return Malformed(start);
  if (field.wire == Wire::kFixed32 || field.wire == Wire::kFixed64) {
    field.value.size = field.wire == Wire::kFixed32 ? 4 : 8;
    return field;
  }
  if (field.wire != Wire::kVarint && field.wire != Wire::kDelimited) {
    return Malformed(start);
  }
  uint64_t number = 0;
  if (!in.ReadVarint64(&number)) {
    if (end - field.value.offset >= kMaxVarintBytes) return Malformed(start);
    field.value = {end, 1};
    return field;
  }
  const uint64_t after = start + in.CurrentPosition();
  if (field.wire == Wire::kVarint) {
    field.value.size = after - field.value.offset;
  } else if (number <= kMaxMessageBytes) {
    field.value = {after, number};
  } else {
    return Malformed(start);
  }
  return field;
}

}  // namespace

absl::StatusOr<Field> ReadField(Window& window, uint64_t start, uint64_t end) {
  absl::StatusOr<Field> field = ReadHead(window, start, end);
  if (!field.ok() || field->value.end() <= end) return field;
  return Overrun(window, start, field->value.end(), end);
}

absl::StatusOr<uint64_t> ReadVarint(Window& window, uint64_t& position,
                                    uint64_t end) {
  if (position >= end) return Malformed(position);
  const size_t size = std::min<uint64_t>(end - position, kMaxVarintBytes);
  NDWIRE_ASSIGN_OR_RETURN(const auto bytes, window.View(position, size));
  CodedInputStream in(reinterpret_cast<const uint8_t*>(bytes.data()),
                      static_cast<int>(size));
  uint64_t value = 0;
  if (!in.ReadVarint64(&value)) return Malformed(position);
  position += in.CurrentPosition();
  return value;
}

Located LocatedFields::operator[](int number) const {
  for (const Located& located : all) {
    if (located.last.number == number) return located;
  }
  return {.last = {.number = number, .wire = Wire::kDelimited}};
}

absl::StatusOr<LocatedFields> ParseAround(Window& window, ByteRange message,
                                          Numbers parsed,
                                          google::protobuf::MessageLite& out) {
  LocatedFields found;
  std::string kept;
  NDWIRE_RETURN_IF_ERROR(ForEachField(window, message, [&](const Field& field) {
    const ByteRange whole = {field.start, field.value.end() - field.start};
    if (parsed & NumbersOf({field.number})) {
      NDWIRE_RETURN_IF_ERROR(CheckLimit("the size of its names and metadata",
                                        kept.size() + whole.size,
                                        kMaxParsedBytes));
      return window.Append(whole, kept);
    }
    // No format has such numbers, and the search below stays short.
    if (field.number >= 63) return absl::OkStatus();
    auto* located = std::ranges::find_if(found.all, [&](const Located& other) {
      return other.last.number == field.number;
    });
    if (located == found.all.end()) {
      located = &found.all.emplace_back(Located{.range = whole});
    }
    located->range.size = whole.end() - located->range.offset;
    ++located->fields;
    located->bytes += field.value.size;
    located->last = field;
    return absl::OkStatus();
  }));
  if (!out.ParseFromString(kept)) return Malformed(message.offset);
  return found;
}

Numbers& Outline::Of(Wire wire) {
  if (wire == Wire::kVarint) return varint;
  if (wire == Wire::kDelimited) return delimited;
  return wire == Wire::kFixed32 ? fixed32 : fixed64;
}

bool Outline::Suits(const Outline& schema) const {
  const Numbers unexpected =
      (varint & ~schema.varint) | (fixed32 & ~schema.fixed32) |
      (fixed64 & ~schema.fixed64) | (delimited & ~schema.delimited);
  return (unexpected & schema.all()) == 0;
}

const Field* Glimpse::Find(int number) const {
  const auto found =
      std::ranges::find(fields.rbegin(), fields.rend(), number, &Field::number);
  return found == fields.rend() ? nullptr : &*found;
}

std::optional<Glimpse> GlimpseAt(Window& window) {
  const uint64_t end = window.source().size();
  Glimpse glimpse;
  for (uint64_t position = 0;
       position < end && glimpse.fields.size() < kGlimpsedFields;) {
    const absl::StatusOr<Field> field = ReadHead(window, position, end);
    if (!field.ok()) return std::nullopt;
    glimpse.outline.Of(field->wire) |= NumbersOf({field->number});
    glimpse.fields.push_back(*field);
    position = field->value.end();
  }
  return glimpse;
}

void AppendFieldHead(int number, uint32_t size, std::string& out) {
  std::array<uint8_t, 2 * kMaxVarintBytes> head;
  uint8_t* end = CodedOutputStream::WriteTagToArray(
      number << kWireBits | static_cast<int>(Wire::kDelimited), head.data());
  end = CodedOutputStream::WriteVarint32ToArray(size, end);
  out.append(reinterpret_cast<const char*>(head.data()), end - head.data());
}

}  // namespace ndwire::proto
