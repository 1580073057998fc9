// FlatBuffers, with the checks that its verifier leaves out. For this layer's
// sources only.

#ifndef NDWIRE_SRC_FORMAT_FLAT_H_
#define NDWIRE_SRC_FORMAT_FLAT_H_

#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_format.h"
#include "flatbuffers/flatbuffers.h"
#include "src/core/status.h"
#include "src/format/frame.h"

namespace ndwire {

inline absl::Status Malformed(std::string_view what, std::string_view cause) {
  return absl::DataLossError(
      absl::StrFormat("the %s is malformed: %s", what, cause));
}

// For text that writer and reader both check; the verifier does not.
inline absl::Status RequireUtf8(std::string_view what, std::string_view text) {
  if (text.empty() || FindInvalidUtf8(text) == text.npos)
    return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrFormat("%s %s is not valid UTF-8", what, Quoted(text)));
}

// `body` is aligned to 8 and within the limits on frames.
template <typename Table>
absl::StatusOr<const Table*> VerifiedRoot(ByteSpan body,
                                          std::string_view what) {
  const auto* data = reinterpret_cast<const uint8_t*>(body.data());
  if (body.size() < 8 ||
      !flatbuffers::Verifier(data, body.size()).VerifyBuffer<Table>(nullptr)) {
    return Malformed(what, "it is not a valid FlatBuffer");
  }
  return flatbuffers::GetRoot<Table>(data);
}

// A vector's elements by value; none if it is absent. They are copied out
// because the verifier does not check that 8-byte elements are aligned.
template <typename T>
class Elements {
 public:
  using Value = std::remove_const_t<std::remove_pointer_t<T>>;

  explicit Elements(const flatbuffers::Vector<T>* vector)
      : data_(vector ? vector->Data() : nullptr),
        size_(vector ? vector->size() : 0) {}

  size_t size() const { return size_; }
  Value operator[](size_t i) const {
    Value value;
    std::memcpy(&value, data_ + i * sizeof(Value), sizeof(Value));
    // A struct's accessors swap its fields.
    if constexpr (std::is_arithmetic_v<T>) {
      return flatbuffers::EndianScalar(value);
    }
    return value;
  }

  template <typename Container>
  void CopyTo(Container& out) const {
    out.resize(size_);
    for (size_t i = 0; i < size_; ++i) out[i] = (*this)[i];
  }

 private:
  const uint8_t* data_;
  size_t size_;
};

// Of a string or a vector of bytes; empty if it is absent.
template <typename Vector>
std::string_view TextOf(const Vector* vector) {
  if (vector == nullptr) return {};
  return {reinterpret_cast<const char*>(vector->Data()), vector->size()};
}

// Leaves an empty vector out.
template <typename Container>
auto CreateVector(flatbuffers::FlatBufferBuilder& builder,
                  const Container& values) {
  using Offset =
      flatbuffers::Offset<flatbuffers::Vector<typename Container::value_type>>;
  return values.empty()
             ? Offset()
             : Offset(builder.CreateVector(values.data(), values.size()));
}

inline auto CreateText(flatbuffers::FlatBufferBuilder& builder,
                       std::string_view text) {
  return CreateVector(
      builder,
      std::span(reinterpret_cast<const uint8_t*>(text.data()), text.size()));
}

// The finished buffer: a multiple of 8 bytes.
template <typename Table>
ByteSpan Finish(flatbuffers::FlatBufferBuilder& builder,
                flatbuffers::Offset<Table> root) {
  builder.TrackMinAlign(8);
  builder.Finish(root);
  return std::as_bytes(
      std::span(builder.GetBufferPointer(), builder.GetSize()));
}

template <typename Table>
std::vector<std::byte> FinishedCopy(flatbuffers::FlatBufferBuilder& builder,
                                    flatbuffers::Offset<Table> root) {
  const ByteSpan bytes = Finish(builder, root);
  return {bytes.begin(), bytes.end()};
}

}  // namespace ndwire

#endif  // NDWIRE_SRC_FORMAT_FLAT_H_
