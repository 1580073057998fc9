#ifndef NDWIRE_SRC_IO_NDW_ARRAY_H_
#define NDWIRE_SRC_IO_NDW_ARRAY_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <string_view>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "src/format/descriptor.h"
#include "src/format/index.h"
#include "src/io/coded_array.h"
#include "src/io/source.h"

namespace ndwire {

// DataLoss, naming the chunk, unless its two checksums are equal.
absl::Status CheckChunk(uint64_t chunk, uint64_t computed, uint64_t stored);

// The DataLoss for a tie to what is missing, or itself a tie.
absl::Status BrokenTie(std::string_view name, std::string_view target);

// Checks a framed chunk's `stored` bytes, and decodes them into `out`. Files
// and streams both come through here.
absl::Status DecodeStored(const Descriptor& descriptor, uint64_t chunk,
                          ByteSpan stored, uint64_t checksum,
                          std::span<std::byte> out, Stores stores);

// An array of an .ndw file or message.
class NdwArray final : public CodedArray {
 public:
  // Its chunks must lie before `end`. `source` and `index` must outlive it.
  static absl::StatusOr<std::unique_ptr<NdwArray>> Open(const Source& source,
                                                        uint64_t end,
                                                        const Index& index,
                                                        size_t number);

  const ArrayInfo& info() const override { return descriptor_.info; }
  absl::Status ReadChunk(uint64_t chunk, std::span<std::byte> out,
                         Stores stores) const override;
  void Prefetch(uint64_t chunk) const override;
  uint64_t held_bytes() const override {
    return descriptor_.dictionary.count * descriptor_.row_bytes();
  }
  std::span<const uint64_t> text_ends() const override {
    return descriptor_.text_ends;
  }
  absl::StatusOr<InPlace> in_place() const override;
  absl::Status CheckInPlace(uint64_t chunk, ByteSpan elements) const override {
    return Check(chunk, elements);
  }

  // The rest serves also an array that is too new to read.
  const Descriptor& descriptor() const { return descriptor_; }
  const Index::Array& entry() const { return entry_; }
  const Codec& codec() const override { return descriptor_.codec; }
  // These two take the extra chunks too.
  size_t stored_size(uint64_t chunk) const override {
    return entry_.chunk_sizes[chunk];
  }
  absl::Status ReadStored(uint64_t chunk,
                          std::span<std::byte> out) const override;
  // The same bytes in place if they are in memory, else in `scratch`.
  absl::StatusOr<ByteSpan> ViewStored(uint64_t chunk, Scratch& scratch) const;

  // Puts `path` before its name, and before that of the array it is tied to.
  void Prefix(std::string_view path);

 private:
  // A chunk of the row dictionary, decoded when it is first needed.
  struct DictionaryChunk {
    std::once_flag once;
    absl::Status status;
    Buffer rows;
  };

  explicit NdwArray(const Source& source) : source_(source) {}

  absl::Status Parse(const Index& index, size_t number);
  absl::Status FollowTie(const Index& index);
  absl::Status LocateChunks(uint64_t end);
  absl::Status ReadError();
  absl::Status Check(uint64_t chunk, ByteSpan stored) const;
  absl::Status ReadRaw(uint64_t chunk, std::span<std::byte> out,
                       Stores stores) const;
  absl::Status Decode(uint64_t chunk, std::span<std::byte> out,
                      Stores stores) const;
  absl::Status ReadRows(uint64_t chunk, std::span<std::byte> out,
                        Stores stores) const;
  absl::StatusOr<const std::byte*> DictionaryRows(size_t part) const;

  const Source& source_;
  Descriptor descriptor_;
  Index::Array entry_ = {};
  // Of each chunk's own bytes.
  absl::InlinedVector<uint64_t, 2> offsets_;
  mutable std::vector<DictionaryChunk> dictionary_;
};

}  // namespace ndwire

#endif  // NDWIRE_SRC_IO_NDW_ARRAY_H_
