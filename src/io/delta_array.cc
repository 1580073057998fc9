#include "src/io/delta_array.h"

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "ndwire/delta.h"
#include "src/codec/delta.h"
#include "src/core/status.h"
#include "src/core/threads.h"
#include "src/format/wrong_base.h"
#include "src/io/pipeline.h"
#include "src/io/read_boxes.h"
#include "src/io/wrapped_archive.h"

namespace ndwire {
namespace {

absl::Status WrongBase(const std::string& cause) {
  return WrongBaseError("it was made against another base: " + cause);
}

absl::Status InChunk(const absl::Status& status, uint64_t chunk) {
  return status.ok() ? status : Annotate(status, absl::StrCat("chunk ", chunk));
}

class BoundArchive final : public WrappedArchive {
 public:
  BoundArchive(std::shared_ptr<const Archive> delta, Base base)
      : WrappedArchive(std::move(delta)), base_(std::move(base)) {}

  absl::StatusOr<std::unique_ptr<StoredArray>> Array(
      size_t index) const override {
    NDWIRE_ASSIGN_OR_RETURN(auto array, inner().Array(index));
    if (!array->info().delta ||
        dynamic_cast<const NdwArray*>(array.get()) == nullptr) {
      return array;
    }
    return std::make_unique<DeltaArray>(
        std::unique_ptr<NdwArray>(static_cast<NdwArray*>(array.release())),
        base_);
  }

  bool Needs(const FileId& file) const override {
    return base_.arrays().Needs(file);
  }

 private:
  Base base_;
};

}  // namespace

absl::StatusOr<DeltaDecoder> DeltaDecoder::Create(
    const Base& base, const Descriptor& descriptor) {
  const ArrayInfo& info = descriptor.info;
  if (!base || !IsWrongBase(info.readable)) {
    NDWIRE_RETURN_IF_ERROR(info.readable);
  }
  NDWIRE_ASSIGN_OR_RETURN(
      BaseArray array,
      base.arrays().Find(info.tied_to.value_or(info.name), descriptor));
  if (!array.values) return WrongBase(array.mismatch);
  return DeltaDecoder(descriptor, std::move(array));
}

absl::Status DeltaDecoder::Run(uint64_t chunk, ByteSpan stored, bool hashes,
                               std::span<std::byte> room,
                               std::span<std::byte> out, Stores stores) const {
  const DType dtype = descriptor_->chunk_type(chunk).dtype;
  NDWIRE_ASSIGN_OR_RETURN(const ByteSpan base,
                          base_.values(*descriptor_, chunk, room));
  const auto check_base = [&]() -> absl::Status {
    const absl::StatusOr<bool> right = IsBaseOf(stored, dtype, base);
    if (!right.ok() || *right) return InChunk(right.status(), chunk);
    return WrongBase(absl::StrFormat(
        "the base's elements in chunk %d have another hash than the one that "
        "the delta names",
        chunk));
  };
  const bool hashes_last = base.data() != out.data() && IsDenseDelta(stored);
  if (hashes && !hashes_last) NDWIRE_RETURN_IF_ERROR(check_base());
  const absl::Status status = DecodeDelta(dtype, stored, base, out, stores);
  if (hashes && hashes_last) NDWIRE_RETURN_IF_ERROR(check_base());
  return InChunk(status, chunk);
}

absl::Status DeltaDecoder::Decode(uint64_t chunk, ByteSpan stored,
                                  std::span<std::byte> out,
                                  Stores stores) const {
  return Run(chunk, stored, /*hashes=*/true, out, out, stores);
}

absl::Status DeltaDecoder::Check(uint64_t chunk, ByteSpan stored) const {
  LoanedScratch scratch;
  NDWIRE_ASSIGN_OR_RETURN(const std::span<std::byte> room,
                          scratch->Get(descriptor_->decoded_size(chunk)));
  return Run(chunk, stored, /*hashes=*/true, room, {}, Stores::kCached);
}

absl::Status DeltaDecoder::DecodeChecked(uint64_t chunk, ByteSpan stored,
                                         std::span<std::byte> out,
                                         Stores stores) const {
  return Run(chunk, stored, /*hashes=*/false, out, out, stores);
}

DeltaArray::DeltaArray(std::unique_ptr<NdwArray> stored, const Base& base)
    : stored_(std::move(stored)),
      decoder_(DeltaDecoder::Create(base, stored_->descriptor())),
      info_(stored_->info()) {
  info_.readable = decoder_.status();
}

absl::Status DeltaArray::ReadChunk(uint64_t chunk, std::span<std::byte> out,
                                   Stores stores) const {
  LoanedScratch scratch;
  NDWIRE_ASSIGN_OR_RETURN(const ByteSpan stored,
                          stored_->ViewStored(chunk, *scratch));
  return decoder_->Decode(chunk, stored, out, stores);
}

absl::Status DeltaArray::Check(uint64_t chunk) const {
  LoanedScratch scratch;
  NDWIRE_ASSIGN_OR_RETURN(const ByteSpan stored,
                          stored_->ViewStored(chunk, *scratch));
  return decoder_->Check(chunk, stored);
}

absl::Status DeltaArray::ReadChecked(uint64_t chunk, std::span<std::byte> out,
                                     Stores stores) const {
  LoanedScratch scratch;
  NDWIRE_ASSIGN_OR_RETURN(const ByteSpan stored,
                          stored_->ViewStored(chunk, *scratch));
  return decoder_->DecodeChecked(chunk, stored, out, stores);
}

std::shared_ptr<const Archive> BindBase(std::shared_ptr<const Archive> archive,
                                        const Base& base) {
  if (!base) return archive;
  return std::make_shared<BoundArchive>(std::move(archive), base);
}

absl::Status CheckIsBaseOf(std::shared_ptr<const Archive> archive,
                           const Base& base, int threads) {
  archive = BindBase(std::move(archive), base);
  for (size_t i = 0; i < archive->size(); ++i) {
    NDWIRE_ASSIGN_OR_RETURN(const auto array, archive->Array(i));
    const auto* delta = dynamic_cast<const DeltaArray*>(array.get());
    if (delta == nullptr || delta->info().tied_to) continue;
    const ArrayInfo& info = delta->info();
    NDWIRE_RETURN_IF_ERROR(InArray(info.readable, info.name));
    NDWIRE_RETURN_IF_ERROR(InArray(
        ParallelFor(GridOf(info).size(), threads,
                    [&](size_t chunk, int) { return delta->Check(chunk); }),
        info.name));
  }
  return absl::OkStatus();
}

Reader WithBase(const Reader& delta, const Base& base) {
  if (!base) return delta;
  return Reader(
      BindBase({std::make_shared<Reader>(delta), &delta.archive()}, base));
}

absl::StatusOr<bool> NeedsBase(const Reader& reader) {
  for (size_t i = 0; reader.format() == "ndw" && i < reader.size(); ++i) {
    NDWIRE_ASSIGN_OR_RETURN(const ArrayInfo info, reader.Info(i));
    if (IsWrongBase(info.readable)) return true;
  }
  return false;
}

}  // namespace ndwire
