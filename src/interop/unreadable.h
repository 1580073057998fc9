#ifndef NDWIRE_SRC_INTEROP_UNREADABLE_H_
#define NDWIRE_SRC_INTEROP_UNREADABLE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>

#include "absl/status/status.h"
#include "src/interop/list_archive.h"

namespace ndwire {

// An array that is only listed, so that the rest of its file can be read.
class UnreadableArray final : public StoredArray {
 public:
  // `why` is Unimplemented.
  static ListArchive::Opener Opener(absl::Status why, Dims shape = {}) {
    return [why = std::move(why), shape = std::move(shape)](ArrayInfo info) {
      auto array = std::make_unique<UnreadableArray>();
      info.shape = info.chunk_shape = shape;
      info.strides = DenseStrides(shape);
      info.codec = "unknown";
      info.readable = why;
      array->info_ = std::move(info);
      return array;
    };
  }

  const ArrayInfo& info() const override { return info_; }
  absl::Status ReadChunk(uint64_t /*chunk*/, std::span<std::byte> /*out*/,
                         Stores /*stores*/) const override {
    return info_.readable;
  }

 private:
  ArrayInfo info_;
};

}  // namespace ndwire

#endif  // NDWIRE_SRC_INTEROP_UNREADABLE_H_
