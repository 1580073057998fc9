// Single characters in UTF-8.

#ifndef NDWIRE_SRC_INTEROP_UNICODE_H_
#define NDWIRE_SRC_INTEROP_UNICODE_H_

#include <bit>
#include <cstdint>
#include <string>
#include <string_view>

namespace ndwire {

constexpr bool IsCharacter(uint32_t code) {
  return code <= 0x10FFFF && (code < 0xD800 || code > 0xDFFF);
}

constexpr int Utf8Size(uint32_t code) {
  return code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
}

// Returns the end of what it wrote.
inline char* PutUtf8(uint32_t code, char* out) {
  const int size = Utf8Size(code);
  const uint32_t lead = size == 1 ? 0 : 0xFF00U >> size;
  *out++ = static_cast<char>(lead | code >> 6 * (size - 1));
  for (int i = size - 2; i >= 0; --i) {
    *out++ = static_cast<char>(0x80 | (code >> 6 * i & 0x3F));
  }
  return out;
}

inline void AppendUtf8(uint32_t code, std::string& text) {
  char room[4];
  text.append(room, PutUtf8(code, room) - room);
}

// Takes the first character off `text`, which is valid and not empty.
inline uint32_t TakeUtf8(std::string_view& text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  const int ones = std::countl_one(lead);
  uint32_t code = lead & 0x7FU >> ones;
  for (int i = 1; i < ones; ++i) code = code << 6 | (text[i] & 0x3F);
  text.remove_prefix(ones == 0 ? 1 : ones);
  return code;
}

}  // namespace ndwire

#endif  // NDWIRE_SRC_INTEROP_UNICODE_H_
