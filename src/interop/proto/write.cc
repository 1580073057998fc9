#include "src/interop/proto/write.h"

#include <span>
#include <utility>

#include "src/core/status.h"
#include "src/format/limits.h"
#include "src/interop/packed.h"
#include "src/interop/payloads.h"
#include "src/interop/proto/fields.h"
#include "src/interop/scattered_text.h"
#include "src/io/atomic_file.h"

namespace ndwire::proto {
namespace {

absl::Status CheckSize(uint64_t size) {
  return CheckLimit("the size of the protobuf", size, kMaxMessageBytes);
}

absl::Status WriteStrings(const Archive& archive, const StoredArray& array,
                          const Envelope& envelope, Sink& sink,
                          uint64_t& offset, ProgressMeter& meter) {
  NDWIRE_RETURN_IF_ERROR(
      sink.Write(0, std::as_bytes(std::span(envelope.head))));
  const auto append = [&](std::string_view text, std::string& out) {
    AppendFieldHead(envelope.number, text.size(), out);
    out += text;
    return CheckSize(offset + out.size() + envelope.tail.size());
  };
  return WriteText(archive, array, envelope.utf8, append, sink, offset, meter);
}

}  // namespace

absl::Status WriteTensor(const Archive& archive, const Contents::Array& array,
                         Envelope envelope, const std::filesystem::path& out,
                         const WriteOptions& options) {
  const auto stored = archive.Array(array.index);
  NDWIRE_RETURN_IF_ERROR(Annotate(stored.status(), archive.name()));
  const bool text = IsText(array.dtype);
  uint64_t size = text ? TextBytes(**stored) : array.bytes();
  if (envelope.packed && IsPacked(array.dtype)) {
    size = PackedBytes(array.dtype, size);
  }
  if (!text) AppendFieldHead(envelope.number, size, envelope.head);
  uint64_t offset = envelope.head.size();
  NDWIRE_RETURN_IF_ERROR(
      Annotate(CheckSize(offset + size + envelope.tail.size()),
               Printable(out.native())));

  NDWIRE_ASSIGN_OR_RETURN(const auto file,
                          AtomicFile::Create(out, options.sync));
  file->Reserve(offset + size);
  ProgressMeter meter(options.progress, size);
  if (text) {
    NDWIRE_RETURN_IF_ERROR(
        WriteStrings(archive, **stored, envelope, *file, offset, meter));
  } else {
    const Payload payload = {.index = array.index,
                             .dtype = array.dtype,
                             .prefix = std::move(envelope.head)};
    NDWIRE_RETURN_IF_ERROR((envelope.packed ? WritePacked : WritePayloads)(
        archive, {&payload, 1}, *file, options.threads, meter));
    offset += size;
  }
  NDWIRE_RETURN_IF_ERROR(
      file->Write(offset, std::as_bytes(std::span(envelope.tail))));
  return FinishFile(archive, *file, meter);
}

}  // namespace ndwire::proto
