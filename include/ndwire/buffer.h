#ifndef NDWIRE_BUFFER_H_
#define NDWIRE_BUFFER_H_

#include <cstddef>
#include <memory>
#include <span>
#include <utility>

#include "absl/status/statusor.h"

namespace ndwire {

// A block of memory aligned to 64 bytes. Copies share it.
class Buffer {
 public:
  Buffer() = default;
  Buffer(std::shared_ptr<std::byte> data, size_t size)
      : data_(std::move(data)), size_(size) {}

  // The bytes are not initialized. ResourceExhausted if memory runs out.
  static absl::StatusOr<Buffer> Allocate(size_t size);
  // The same, but all zeros. Large blocks cost nothing until they are touched.
  static absl::StatusOr<Buffer> AllocateZeroed(size_t size);

  std::byte* data() const { return data_.get(); }
  size_t size() const { return size_; }
  std::byte* begin() const { return data(); }
  std::byte* end() const { return data() + size_; }
  std::span<std::byte> span() const { return {data(), size_}; }
  const std::shared_ptr<std::byte>& owner() const { return data_; }

  // The first `size` bytes. Pages past them that were never written cost
  // address space only.
  Buffer first(size_t size) const { return {data_, size}; }

 private:
  std::shared_ptr<std::byte> data_;
  size_t size_ = 0;
};

}  // namespace ndwire

#endif  // NDWIRE_BUFFER_H_
