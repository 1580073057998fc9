// Bounds-checked positions in the bytes of a chunk. After the first overrun a
// cursor stays failed, so a run of calls needs one check.

#ifndef NDWIRE_SRC_CODEC_CURSOR_H_
#define NDWIRE_SRC_CODEC_CURSOR_H_

#include <cstddef>
#include <cstdint>
#include <span>

namespace ndwire {

template <typename Byte>
class Cursor {
 public:
  explicit Cursor(std::span<Byte> bytes) : rest_(bytes) {}

  bool ok() const { return ok_; }
  std::span<Byte> rest() const { return rest_; }

  // The next `size` bytes, or null.
  Byte* Take(size_t size) {
    ok_ = ok_ && size <= rest_.size();
    if (!ok_) return nullptr;
    Byte* const taken = rest_.data();
    rest_ = rest_.subspan(size);
    return taken;
  }

  // A little-endian number of `size` bytes; 0 after an overrun.
  uint64_t Get(size_t size) {
    const Byte* const from = Take(size);
    uint64_t number = 0;
    for (size_t i = 0; from != nullptr && i < size; ++i) {
      number |= uint64_t{from[i]} << 8 * i;
    }
    return number;
  }

  void Put(uint64_t number, size_t size) {
    Byte* const to = Take(size);
    for (size_t i = 0; to != nullptr && i < size; ++i) to[i] = number >> 8 * i;
  }

 private:
  std::span<Byte> rest_;
  bool ok_ = true;
};

using InCursor = Cursor<const uint8_t>;
using OutCursor = Cursor<uint8_t>;

inline std::span<const uint8_t> AsOctets(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()};
}
inline std::span<uint8_t> AsOctets(std::span<std::byte> bytes) {
  return {reinterpret_cast<uint8_t*>(bytes.data()), bytes.size()};
}

}  // namespace ndwire

#endif  // NDWIRE_SRC_CODEC_CURSOR_H_
