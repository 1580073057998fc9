#ifndef NDWIRE_SRC_INTEROP_ND4J_FLAT_TABLE_H_
#define NDWIRE_SRC_INTEROP_ND4J_FLAT_TABLE_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "absl/status/statusor.h"
#include "src/interop/window.h"

namespace ndwire::nd4j {

// A table of a FlatBuffer that stays in its file. The generated accessors and
// the verifier need all of a buffer in memory, which here means all weights.
//
// A `slot` is a VT_ constant of the generated code. Every read is checked; one
// past the end of the file gives the error of a file that is cut short.
class FlatTable {
 public:
  static absl::StatusOr<FlatTable> At(Window& window, uint64_t position);
  // The table that the offset at `position` points to.
  static absl::StatusOr<FlatTable> Follow(Window& window, uint64_t position);

  bool Has(uint16_t slot) const { return Place(slot) != 0; }

  // An absent field is 0.
  template <typename T>
  absl::StatusOr<T> Scalar(uint16_t slot) const {
    return Has(slot) ? window_->Number<T>(position_ + Place(slot)) : T{0};
  }

  // The field must be present. The position that it points to is not checked.
  absl::StatusOr<uint64_t> Target(uint16_t slot) const;
  absl::StatusOr<FlatTable> Table(uint16_t slot) const;

  // The elements of a vector or string, each of `width` bytes; none if absent.
  absl::StatusOr<ByteRange> Vector(uint16_t slot, size_t width) const;

 private:
  // The two sizes that start a vtable, and the slots that ndwire knows.
  using Vtable = std::array<uint16_t, 12>;

  FlatTable(Window& window, uint64_t position)
      : window_(&window), position_(position) {}

  uint16_t Place(uint16_t slot) const { return vtable_[slot / 2]; }

  Window* window_;
  uint64_t position_;
  Vtable vtable_ = {};
};

}  // namespace ndwire::nd4j

#endif  // NDWIRE_SRC_INTEROP_ND4J_FLAT_TABLE_H_
