#include "src/io/ndw_array.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "src/core/status.h"
#include "src/format/limits.h"
#include "src/io/pipeline.h"
#include "src/scalar/little_endian.h"
#include "src/simd/checksum.h"
#include "src/simd/copy.h"

namespace ndwire {

absl::Status CheckChunk(uint64_t chunk, uint64_t computed, uint64_t stored) {
  if (computed == stored) return absl::OkStatus();
  return CompareChecksums(absl::StrCat("chunk ", chunk), computed, stored);
}

absl::Status BrokenTie(std::string_view name, std::string_view target) {
  return InArray(
      absl::DataLossError(absl::StrFormat(
          "it is tied to %s, which is missing or itself tied", Quoted(target))),
      name);
}

absl::Status DecodeStored(const Descriptor& descriptor, uint64_t chunk,
                          ByteSpan stored, uint64_t checksum,
                          std::span<std::byte> out, Stores stores) {
  // Decoders take any input, and leave it in the cache for the checksum.
  const absl::Status status = DecodeChunk(
      descriptor.codec, descriptor.chunk_type(chunk), stored, out, stores);
  NDWIRE_RETURN_IF_ERROR(
      CheckChunk(chunk, simd::Checksum(stored, chunk), checksum));
  return status.ok() ? status : Annotate(status, absl::StrCat("chunk ", chunk));
}

absl::StatusOr<std::unique_ptr<NdwArray>> NdwArray::Open(const Source& source,
                                                         uint64_t end,
                                                         const Index& index,
                                                         size_t number) {
  std::unique_ptr<NdwArray> array(new NdwArray(source));
  NDWIRE_RETURN_IF_ERROR(array->Parse(index, number));
  ArrayInfo& info = array->descriptor_.info;
  if (info.tied_to) NDWIRE_RETURN_IF_ERROR(array->FollowTie(index));
  NDWIRE_RETURN_IF_ERROR(InArray(array->LocateChunks(end), info.name));
  NDWIRE_RETURN_IF_ERROR(InArray(array->ReadError(), info.name));
  if (info.tied_to) info.stored_bytes = 0;
  if (array->descriptor_.dictionary.length != 0) {
    array->dictionary_ =
        std::vector<DictionaryChunk>(array->descriptor_.extra_chunks);
  }
  return array;
}

absl::Status NdwArray::Parse(const Index& index, size_t number) {
  entry_ = index[number];
  return ParseDescriptor(entry_.descriptor, descriptor_);
}

absl::Status NdwArray::FollowTie(const Index& index) {
  // Parsing a tie has left the rest of the descriptor as it was.
  std::string name = std::move(descriptor_.info.name);
  const std::string target_name =
      std::exchange(descriptor_.info.tied_to, std::nullopt).value_or("");
  NDWIRE_ASSIGN_OR_RETURN(const std::optional<size_t> target,
                          index.Find(target_name));
  if (target) NDWIRE_RETURN_IF_ERROR(Parse(index, *target));
  ArrayInfo& info = descriptor_.info;
  if (!target || info.tied_to) return BrokenTie(name, target_name);
  info.name = std::move(name);
  info.tied_to = target_name;
  return absl::OkStatus();
}

absl::Status NdwArray::LocateChunks(uint64_t end) {
  const std::span<const uint32_t> sizes = entry_.chunk_sizes;
  if (sizes.size() != descriptor_.chunks()) {
    return absl::DataLossError(
        absl::StrFormat("the index lists %d chunks, but the array has %d",
                        sizes.size(), descriptor_.chunks()));
  }
  if (entry_.payload > end) return CutShort(end, entry_.payload);
  const uint64_t raw_chunks = descriptor_.raw_chunks();
  uint64_t offset = raw_chunks > 0
                        ? AlignUp(entry_.payload, descriptor_.alignment)
                        : entry_.payload;
  offsets_.resize(sizes.size());
  for (size_t chunk = 0; chunk < raw_chunks; ++chunk) {
    if (sizes[chunk] != descriptor_.decoded_size(chunk)) {
      return absl::DataLossError(absl::StrFormat(
          "chunk %d holds %d bytes, but its values need %d", chunk,
          sizes[chunk], descriptor_.decoded_size(chunk)));
    }
    offsets_[chunk] = offset;
    offset += sizes[chunk];
  }
  offset += raw_chunks * kChecksumBytes;
  for (size_t chunk = raw_chunks; chunk < sizes.size(); ++chunk) {
    NDWIRE_RETURN_IF_ERROR(CheckLimit("the stored size of a chunk",
                                      sizes[chunk], kMaxStoredChunkBytes));
    offsets_[chunk] = offset + kChunkHeadBytes;
    offset += sizes[chunk] + kChunkFramingBytes;
  }
  if (offset > end) return CutShort(end, offset);
  for (const uint32_t size : sizes) descriptor_.info.stored_bytes += size;
  return absl::OkStatus();
}

absl::Status NdwArray::ReadError() {
  const uint64_t chunk = descriptor_.grid.size();
  ArrayInfo& info = descriptor_.info;
  if (!info.readable.ok() || !descriptor_.is_error_chunk(chunk)) {
    return absl::OkStatus();
  }
  std::array<std::byte, kErrorChunkBytes> bytes;
  if (stored_size(chunk) != bytes.size()) {
    return absl::DataLossError(
        absl::StrFormat("chunk %d holds %d bytes, but the errors need %d",
                        chunk, stored_size(chunk), bytes.size()));
  }
  NDWIRE_RETURN_IF_ERROR(ReadStored(chunk, bytes));
  info.error = {std::bit_cast<double>(LoadLittle<uint64_t>(bytes.data())),
                std::bit_cast<double>(LoadLittle<uint64_t>(&bytes[8]))};
  info.stored_bytes -= bytes.size();
  return absl::OkStatus();
}

absl::Status NdwArray::Check(uint64_t chunk, ByteSpan stored) const {
  return CheckChunk(chunk, simd::Checksum(stored, chunk),
                    entry_.chunk_checksums[chunk]);
}

absl::Status NdwArray::ReadStored(uint64_t chunk,
                                  std::span<std::byte> out) const {
  NDWIRE_RETURN_IF_ERROR(source_.Read(offsets_[chunk], out));
  return Check(chunk, out);
}

absl::StatusOr<ByteSpan> NdwArray::ViewStored(uint64_t chunk,
                                              Scratch& scratch) const {
  NDWIRE_ASSIGN_OR_RETURN(
      const ByteSpan stored,
      source_.View(offsets_[chunk], entry_.chunk_sizes[chunk], scratch));
  NDWIRE_RETURN_IF_ERROR(Check(chunk, stored));
  return stored;
}

absl::Status NdwArray::ReadRaw(uint64_t chunk, std::span<std::byte> out,
                               Stores stores) const {
  if (source_.memory() == nullptr) {
    NDWIRE_RETURN_IF_ERROR(ReadStored(chunk, out));
  } else {
    const ByteSpan stored(source_.memory() + offsets_[chunk], out.size());
    NDWIRE_RETURN_IF_ERROR(Check(chunk, stored));
    simd::CopyBytes(stored.data(), out.data(), out.size(), stores);
  }
  if (const size_t width = descriptor_.swap_width(); width != 0) {
    simd::SwapBytes(out.data(), out.data(), out.size() / width, width);
  }
  return absl::OkStatus();
}

absl::Status NdwArray::Decode(uint64_t chunk, std::span<std::byte> out,
                              Stores stores) const {
  LoanedScratch scratch;
  NDWIRE_ASSIGN_OR_RETURN(
      const ByteSpan stored,
      source_.View(offsets_[chunk], entry_.chunk_sizes[chunk], *scratch));
  return DecodeStored(descriptor_, chunk, stored, entry_.chunk_checksums[chunk],
                      out, stores);
}

absl::StatusOr<const std::byte*> NdwArray::DictionaryRows(size_t part) const {
  DictionaryChunk& decoded = dictionary_[part];
  std::call_once(decoded.once, [&] {
    const uint64_t chunk = descriptor_.grid.size() + part;
    absl::StatusOr<Buffer> rows =
        Buffer::Allocate(descriptor_.decoded_size(chunk));
    decoded.status = rows.ok() ? Decode(chunk, rows->span(), Stores::kCached)
                               : rows.status();
    decoded.rows = std::move(rows).value_or(Buffer());
  });
  NDWIRE_RETURN_IF_ERROR(decoded.status);
  return decoded.rows.data();
}

absl::Status NdwArray::ReadRows(uint64_t chunk, std::span<std::byte> out,
                                Stores stores) const {
  const size_t row_bytes = descriptor_.row_bytes();
  if (out.size() % row_bytes != 0) {
    return absl::DataLossError(
        absl::StrFormat("chunk %d has %d bytes, which are not whole rows of %d",
                        chunk, out.size(), row_bytes));
  }
  std::vector<uint32_t> numbers(out.size() / row_bytes);
  NDWIRE_RETURN_IF_ERROR(Decode(
      chunk, std::as_writable_bytes(std::span(numbers)), Stores::kCached));
  const auto per_part = static_cast<uint32_t>(descriptor_.rows_per_chunk());
  std::vector<const std::byte*> parts(dictionary_.size());
  for (const uint32_t number : numbers) {
    if (number >= descriptor_.dictionary.count) {
      return absl::DataLossError(
          absl::StrFormat("chunk %d names row %d, but the dictionary has %d",
                          chunk, number, descriptor_.dictionary.count));
    }
    const size_t part = number / per_part;
    if (parts[part] != nullptr) continue;
    NDWIRE_ASSIGN_OR_RETURN(parts[part], DictionaryRows(part));
  }
  // Streaming pays only for whole cache lines.
  const bool streamed = stores == Stores::kStreaming &&
                        (row_bytes % 64 == 0 || row_bytes >= 1024);
  std::byte* to = out.data();
  for (const uint32_t number : numbers) {
    const std::byte* row =
        parts[number / per_part] + number % per_part * row_bytes;
    if (streamed) {
      simd::StreamBytes(row, to, row_bytes);
    } else {
      std::memcpy(to, row, row_bytes);
    }
    to += row_bytes;
  }
  if (streamed) simd::FinishStreaming();
  return absl::OkStatus();
}

absl::Status NdwArray::ReadChunk(uint64_t chunk, std::span<std::byte> out,
                                 Stores stores) const {
  if (chunk < descriptor_.raw_chunks()) return ReadRaw(chunk, out, stores);
  return dictionary_.empty() ? Decode(chunk, out, stores)
                             : ReadRows(chunk, out, stores);
}

void NdwArray::Prefix(std::string_view path) {
  const auto prefix = [&](std::string& name) { name.insert(0, path); };
  prefix(descriptor_.info.name);
  if (descriptor_.info.tied_to) prefix(*descriptor_.info.tied_to);
}

absl::StatusOr<InPlace> NdwArray::in_place() const {
  if (descriptor_.raw_chunks() == 0) {
    return absl::FailedPreconditionError(
        absl::StrCat("its codec is ", info().codec, ", but must be raw"));
  }
  if (descriptor_.swap_width() != 0) {
    return absl::FailedPreconditionError("its byte order is not the host's");
  }
  return InPlace{&source_, offsets_[0]};
}

void NdwArray::Prefetch(uint64_t chunk) const {
  source_.Prefetch(offsets_[chunk], entry_.chunk_sizes[chunk]);
}

}  // namespace ndwire
