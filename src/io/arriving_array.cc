#include "src/io/arriving_array.h"

#include <algorithm>
#include <limits>
#include <memory>

#include "src/core/status.h"
#include "src/io/ndw_array.h"
#include "src/io/read_arrays.h"
#include "src/io/read_boxes.h"
#include "src/simd/checksum.h"
#include "src/simd/copy.h"

namespace ndwire {
namespace {

// An array of which only the chunk at hand is read.
template <typename Fill>
class OneChunk final : public StoredArray {
 public:
  OneChunk(const ArrayInfo& info, Fill fill) : info_(info), fill_(fill) {}

  const ArrayInfo& info() const override { return info_; }
  absl::Status ReadChunk(uint64_t /*chunk*/, std::span<std::byte> out,
                         Stores stores) const override {
    return fill_(out, stores);
  }

 private:
  const ArrayInfo& info_;
  Fill fill_;
};

}  // namespace

ArrivingArray::ArrivingArray(Descriptor descriptor, const ReadOptions& options)
    : descriptor_(std::move(descriptor)),
      options_(options),
      converted_(!descriptor_.info.shape.empty()),
      dtype_(CastType(descriptor_.info.dtype.value_or(DType()),
                      converted_ ? options.dtype : std::nullopt)) {}

uint64_t ArrivingArray::decoded_bytes() const {
  const ArrayInfo& info = descriptor_.info;
  if (info.tied_to || dtype_ == info.dtype) return info.decoded_bytes;
  const absl::StatusOr<int64_t> count =
      CountElements(info.shape, DTypeSize(dtype_));
  return count.ok() ? *count * DTypeSize(dtype_)
                    : std::numeric_limits<uint64_t>::max();
}

bool ArrivingArray::piecewise() const {
  return !IsText(dtype_) && descriptor_.dictionary.length == 0 &&
         !(converted_ && options_.device.gpu());
}

absl::Status ArrivingArray::Start(GrowingBatch& batch) {
  const ArrayInfo& info = descriptor_.info;
  if (info.delta) {
    absl::StatusOr<DeltaDecoder> delta =
        DeltaDecoder::Create(options_.base, descriptor_);
    NDWIRE_RETURN_IF_ERROR(InArray(delta.status(), info.name));
    delta_ = *std::move(delta);
  } else {
    NDWIRE_RETURN_IF_ERROR(InArray(info.readable, info.name));
  }
  if (info.tied_to || !piecewise()) return absl::OkStatus();
  const absl::StatusOr<Buffer> buffer = batch.Add(decoded_bytes());
  NDWIRE_RETURN_IF_ERROR(InArray(buffer.status(), info.name));
  NDWIRE_ASSIGN_OR_RETURN(
      tensor_, Tensor::Wrap(dtype_, info.shape, info.strides, buffer->data(),
                            buffer->owner()));
  NDWIRE_ASSIGN_OR_RETURN(tensor_, tensor_.WithParams(info.params));
  return absl::OkStatus();
}

std::span<std::byte> ArrivingArray::Place(uint64_t chunk) const {
  if (chunk >= descriptor_.raw_chunks() || dtype_ != descriptor_.info.dtype) {
    return {};
  }
  return {tensor_.mutable_data() +
              descriptor_.grid.first_element(chunk) * descriptor_.item_size,
          descriptor_.decoded_size(chunk)};
}

absl::Status ArrivingArray::AddRaw(uint64_t chunk, ByteSpan stored) {
  raw_checksums_.push_back(simd::Checksum(stored, chunk));
  const auto fill = [&](std::span<std::byte> out, Stores stores) {
    if (const size_t width = descriptor_.swap_width(); width != 0) {
      simd::SwapBytes(stored.data(), out.data(), out.size() / width, width);
    } else if (out.data() != stored.data()) {
      simd::CopyBytes(stored.data(), out.data(), out.size(), stores);
    }
    return absl::OkStatus();
  };
  const std::span<std::byte> place = Place(chunk);
  return place.empty() ? Put(chunk, fill) : fill(place, Stores::kCached);
}

absl::Status ArrivingArray::CheckRaw(uint64_t chunk, uint64_t checksum) const {
  return InArray(CheckChunk(chunk, raw_checksums_[chunk], checksum),
                 descriptor_.info.name);
}

absl::Status ArrivingArray::AddFramed(uint64_t chunk, ByteSpan stored,
                                      uint64_t checksum) const {
  const auto check = [&] {
    return CheckChunk(chunk, simd::Checksum(stored, chunk), checksum);
  };
  // The errors of a lossy array, which a tree has no place for.
  if (chunk >= descriptor_.grid.size()) {
    return InArray(stored.size() == kErrorChunkBytes
                       ? check()
                       : absl::DataLossError("its chunk of errors is damaged"),
                   descriptor_.info.name);
  }
  return Put(chunk, [&](std::span<std::byte> out, Stores stores) {
    if (!delta_) {
      return DecodeStored(descriptor_, chunk, stored, checksum, out, stores);
    }
    NDWIRE_RETURN_IF_ERROR(check());
    return delta_->Decode(chunk, stored, out, stores);
  });
}

absl::Status ArrivingArray::Put(uint64_t chunk, Fill fill) const {
  const ArrayInfo& info = descriptor_.info;
  const OneChunk<Fill> array(info, fill);
  Box box = descriptor_.grid.box(chunk);
  std::byte* const out =
      tensor_.mutable_data() +
      Box::Whole(info.shape).Offset(box.origin, info.strides) *
          DTypeSize(dtype_);
  return ReadBox({&array, std::move(box), dtype_, out, info.strides});
}

absl::Status ArrivingArray::AddWhole(ByteSpan bytes,
                                     const Index::Array& entry) {
  Index index;
  NDWIRE_RETURN_IF_ERROR(index.AddArray(entry.payload, entry.descriptor,
                                        entry.chunk_sizes.size()));
  for (size_t i = 0; i < entry.chunk_sizes.size(); ++i) {
    index.AddChunk(entry.chunk_sizes[i], entry.chunk_checksums[i]);
  }
  const auto source = Source::FromMemory(bytes);
  NDWIRE_ASSIGN_OR_RETURN(std::unique_ptr<NdwArray> stored,
                          NdwArray::Open(*source, bytes.size(), index, 0));
  std::unique_ptr<StoredArray> array;
  if (delta_) {
    array = std::make_unique<DeltaArray>(std::move(stored), options_.base);
  } else {
    array = std::move(stored);
  }
  ReadOptions options = converted_ ? options_ : ReadOptions();
  options.progress = nullptr;
  const ArrayPart part = {array.get(), Box::Whole(descriptor_.info.shape)};
  NDWIRE_ASSIGN_OR_RETURN(std::vector<Tensor> tensors,
                          ReadParts({&part, 1}, options));
  tensor_ = std::move(tensors[0]);
  return absl::OkStatus();
}

}  // namespace ndwire
