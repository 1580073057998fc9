// Reading the arrays of a delta, given its base.

#ifndef NDWIRE_SRC_IO_DELTA_ARRAY_H_
#define NDWIRE_SRC_IO_DELTA_ARRAY_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "absl/status/statusor.h"
#include "ndwire/base.h"
#include "src/format/descriptor.h"
#include "src/io/archive.h"
#include "src/io/base_arrays.h"
#include "src/io/ndw_array.h"

namespace ndwire {

// Decodes the chunks of one delta array, wherever they come from. Thread-safe.
// The caller checks their checksums first, so that damage is not taken for a
// wrong base, and adds the array's name to errors.
class DeltaDecoder {
 public:
  // `descriptor` has `info.delta`, and must outlive the result. Fails if the
  // array cannot be read even with a base, or `base` has no counterpart of it.
  static absl::StatusOr<DeltaDecoder> Create(const Base& base,
                                             const Descriptor& descriptor);

  // `out` may be where the base's values for the chunk lie.
  absl::Status Decode(uint64_t chunk, ByteSpan stored, std::span<std::byte> out,
                      Stores stores) const;
  // The errors of Decode, with no output.
  absl::Status Check(uint64_t chunk, ByteSpan stored) const;
  // Decode for a chunk that has passed Check, which saves hashing the base.
  absl::Status DecodeChecked(uint64_t chunk, ByteSpan stored,
                             std::span<std::byte> out, Stores stores) const;

  const BaseArray& base() const { return base_; }

 private:
  DeltaDecoder(const Descriptor& descriptor, BaseArray base)
      : descriptor_(&descriptor), base_(std::move(base)) {}

  // The base's values go to `room` unless they lie ready.
  absl::Status Run(uint64_t chunk, ByteSpan stored, bool hashes,
                   std::span<std::byte> room, std::span<std::byte> out,
                   Stores stores) const;

  const Descriptor* descriptor_;
  BaseArray base_;
};

// If the base does not suit it, `info().readable` says so.
class DeltaArray final : public StoredArray {
 public:
  DeltaArray(std::unique_ptr<NdwArray> stored, const Base& base);

  const ArrayInfo& info() const override { return info_; }
  absl::Status ReadChunk(uint64_t chunk, std::span<std::byte> out,
                         Stores stores) const override;
  void Prefetch(uint64_t chunk) const override { stored_->Prefetch(chunk); }
  uint64_t held_bytes() const override {
    return decoder_.ok() ? decoder_->base().held_bytes : 0;
  }
  std::span<const uint64_t> text_ends() const override {
    return stored_->text_ends();
  }

  // The rest is for a readable array, and as in DeltaDecoder.
  absl::Status Check(uint64_t chunk) const;
  absl::Status ReadChecked(uint64_t chunk, std::span<std::byte> out,
                           Stores stores) const;
  const BaseArray& base() const { return decoder_->base(); }

 private:
  std::unique_ptr<NdwArray> stored_;
  absl::StatusOr<DeltaDecoder> decoder_;
  ArrayInfo info_;
};

// `archive` with its deltas as DeltaArrays, or itself if there is no base.
std::shared_ptr<const Archive> BindBase(std::shared_ptr<const Archive> archive,
                                        const Base& base);
// Fails unless `base` is that of every delta in `archive`.
absl::Status CheckIsBaseOf(std::shared_ptr<const Archive> archive,
                           const Base& base, int threads);

}  // namespace ndwire

#endif  // NDWIRE_SRC_IO_DELTA_ARRAY_H_
