#include "src/io/stored_values.h"

#include <algorithm>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "src/core/status.h"
#include "src/io/read_boxes.h"
#include "src/simd/copy.h"

namespace ndwire {
namespace {

constexpr int64_t kMostSlabBytes = int64_t{256} << 20;

// The shape of runs of consecutive chunks that take in whole chunks of the
// source, as far as memory allows. Nothing if they would not help.
std::optional<Dims> SlabShape(const Dims& source_chunk,
                              const Descriptor& descriptor) {
  const ArrayInfo& info = descriptor.info;
  const Dims axes = StorageAxes(info.shape, info.strides);
  // A source chunk that is up to twice as long, as after a cast, costs little.
  const auto* const slowest = std::ranges::find_if(axes, [&](int64_t axis) {
    return (source_chunk[axis] - 1) / 3 >= info.chunk_shape[axis];
  });
  if (descriptor.grid.size() < 2 || slowest == axes.end()) return std::nullopt;
  Dims slab = info.chunk_shape;
  for (const auto* axis = slowest + 1; axis != axes.end(); ++axis) {
    slab[*axis] = info.shape[*axis];
  }
  int64_t& extent = slab[*slowest];
  const int64_t chunks =
      std::min((source_chunk[*slowest] - 1) / extent + 1,
               kMostSlabBytes / static_cast<int64_t>(descriptor.item_size) /
                   Box{{}, slab}.elements());
  if (chunks == 0) return std::nullopt;
  extent = std::min(extent * chunks, info.shape[*slowest]);
  return slab;
}

// Reads a slab when the first of its chunks is wanted, and drops it after as
// many have been as it has.
class Slabs {
 public:
  Slabs(const StoredArray& array, ChunkGrid slabs)
      : array_(array), slabs_(std::move(slabs)) {}

  absl::Status Gather(const Descriptor& descriptor, const Box& box,
                      std::byte* out) {
    const uint64_t number = slabs_.Touched(box, 0);
    const Box slab = slabs_.box(number);
    const Dims strides = slabs_.strides(slab.shape);
    NDWIRE_ASSIGN_OR_RETURN(const Buffer values, Take(descriptor, number));
    const size_t width = descriptor.item_size;
    simd::CopyStrided(box.shape, width,
                      values.data() + slab.Offset(box.origin, strides) * width,
                      strides, out, descriptor.grid.strides(box.shape));
    return absl::OkStatus();
  }

 private:
  struct Held {
    Buffer values;
    uint64_t chunks_left = 0;
  };

  absl::StatusOr<Buffer> Take(const Descriptor& descriptor, uint64_t number) {
    const std::scoped_lock lock(mutex_);
    if (!held_.contains(number)) {
      const Box slab = slabs_.box(number);
      NDWIRE_ASSIGN_OR_RETURN(
          const Buffer values,
          Buffer::Allocate(slab.elements() * descriptor.item_size));
      NDWIRE_RETURN_IF_ERROR(
          ReadBox({&array_, slab, descriptor.chunk_type(0).dtype, values.data(),
                   slabs_.strides(slab.shape)}));
      held_[number] = {values, descriptor.grid.CountTouched(slab)};
    }
    Held& held = held_[number];
    Buffer values = held.values;
    if (--held.chunks_left == 0) held_.erase(number);
    return values;
  }

  const StoredArray& array_;
  ChunkGrid slabs_;
  std::mutex mutex_;
  absl::flat_hash_map<uint64_t, Held> held_;
};

}  // namespace

ChunkValues StoredValues(const StoredArray& array,
                         const Descriptor& descriptor) {
  std::shared_ptr<Slabs> slabs;
  const ArrayInfo& info = descriptor.info;
  // These two sample chunks for repeated rows, which would leave slabs held.
  // A delta does not.
  const Codec::Kind kind = descriptor.codec.kind;
  if (info.delta ||
      (kind != Codec::Kind::kAuto && kind != Codec::Kind::kFast)) {
    if (const auto shape = SlabShape(array.info().chunk_shape, descriptor)) {
      slabs = std::make_shared<Slabs>(
          array, ChunkGrid(info.shape, info.strides, *shape));
    }
  }
  return
      [&array, slabs](const Descriptor& descriptor, uint64_t chunk,
                      std::span<std::byte> room) -> absl::StatusOr<ByteSpan> {
        const Box box = descriptor.grid.box(chunk);
        NDWIRE_RETURN_IF_ERROR(
            slabs ? slabs->Gather(descriptor, box, room.data())
                  : ReadBox({&array, box, descriptor.chunk_type(chunk).dtype,
                             room.data(), descriptor.grid.strides(box.shape)}));
        return room;
      };
}

}  // namespace ndwire
