// Protobuf messages in a file. Parsing one whole would copy its payloads, so
// those are only located, and the generated code gets the other fields.

#ifndef NDWIRE_SRC_INTEROP_PROTO_FIELDS_H_
#define NDWIRE_SRC_INTEROP_PROTO_FIELDS_H_

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "src/core/status.h"
#include "src/interop/window.h"

namespace google::protobuf {
class MessageLite;
}

namespace ndwire::proto {

// The protobuf libraries read no larger message.
inline constexpr uint64_t kMaxMessageBytes = (uint64_t{1} << 31) - 1;

enum class Wire : uint8_t {
  kVarint = 0,
  kFixed64 = 1,
  kDelimited = 2,
  kFixed32 = 5,
};

struct Field {
  int number = 0;
  Wire wire = Wire::kVarint;
  // Where its tag is.
  uint64_t start = 0;
  // The encoded number, or the bytes after the length.
  ByteRange value;
};

// The field at `start` of a message that goes on to `end`.
absl::StatusOr<Field> ReadField(Window& window, uint64_t start, uint64_t end);

// The varint at `position`, which it advances up to `end` at most.
absl::StatusOr<uint64_t> ReadVarint(Window& window, uint64_t& position,
                                    uint64_t end);

// Calls `visit(field)`, which returns a status, for each of a message's.
template <typename Visit>
absl::Status ForEachField(Window& window, ByteRange message, Visit visit) {
  for (uint64_t position = message.offset; position < message.end();) {
    NDWIRE_ASSIGN_OR_RETURN(const Field field,
                            ReadField(window, position, message.end()));
    NDWIRE_RETURN_IF_ERROR(visit(field));
    position = field.value.end();
  }
  return absl::OkStatus();
}

// A set of field numbers. All from 63 up count as 63.
using Numbers = uint64_t;
constexpr Numbers NumbersOf(std::initializer_list<int> numbers) {
  Numbers set = 0;
  for (const int n : numbers) set |= Numbers{1} << (n < 63 ? n : 63);
  return set;
}

// All the fields of a message that have one number.
struct Located {
  // From the tag of the first to the end of the last. Others may lie between.
  ByteRange range;
  uint64_t fields = 0;
  // Of their values together.
  uint64_t bytes = 0;
  Field last;
};

struct LocatedFields {
  // Without fields if the message has none of that number.
  Located operator[](int number) const;

  absl::InlinedVector<Located, 2> all;
};

// Replaces `out` by the fields in `parsed`, and locates the others.
absl::StatusOr<LocatedFields> ParseAround(Window& window, ByteRange message,
                                          Numbers parsed,
                                          google::protobuf::MessageLite& out);

// Which fields a message has, or may have, by their encoding.
struct Outline {
  Numbers varint = 0;
  Numbers fixed32 = 0;
  Numbers fixed64 = 0;
  Numbers delimited = 0;

  Numbers& Of(Wire wire);
  Numbers all() const { return varint | fixed32 | fixed64 | delimited; }
  // Whether the fields that `schema` knows are encoded as it allows.
  bool Suits(const Outline& schema) const;
};

// The first fields of a file, for telling which message it holds.
struct Glimpse {
  Outline outline;
  // The last of them may be cut short.
  absl::InlinedVector<Field, 8> fields;

  // The last with `number`, or null.
  const Field* Find(int number) const;
};
// Absent if the bytes are no message.
std::optional<Glimpse> GlimpseAt(Window& window);

// Appends the tag and the length of a delimited field.
void AppendFieldHead(int number, uint32_t size, std::string& out);

}  // namespace ndwire::proto

#endif  // NDWIRE_SRC_INTEROP_PROTO_FIELDS_H_
