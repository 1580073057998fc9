#include "src/interop/gguf/blocks.h"

#include <algorithm>
#include <span>
#include <utility>

#include "absl/strings/str_format.h"
#include "src/codec/lossy.h"
#include "src/core/status.h"
#include "src/format/block_layout.h"
#include "src/io/coded_array.h"
#include "src/io/read_boxes.h"

namespace ndwire::gguf {
namespace {

// A run of numbers of more than a byte within a block.
struct Numbers {
  BlockFormat format;
  uint16_t offset;
  uint8_t width;
  uint8_t count;
};

using enum BlockFormat;
constexpr Numbers kNumbers[] = {
    {kQ40, 0, 2, 1},     {kQ41, 0, 2, 2},    {kQ50, 0, 2, 1},
    {kQ50, 2, 4, 1},     {kQ51, 0, 2, 2},    {kQ51, 4, 4, 1},
    {kQ80, 0, 2, 1},     {kQ81, 0, 2, 2},    {kQ2K, 80, 2, 2},
    {kQ3K, 108, 2, 1},   {kQ4K, 0, 2, 2},    {kQ5K, 0, 2, 2},
    {kQ6K, 208, 2, 1},   {kQ8K, 0, 4, 1},    {kQ8K, 260, 2, 16},
    {kIq2Xxs, 0, 2, 33}, {kIq2Xs, 0, 2, 33}, {kIq3Xxs, 0, 2, 1},
    {kIq1S, 0, 2, 1},    {kIq1S, 34, 2, 8},  {kIq4Nl, 0, 2, 1},
    {kIq3S, 0, 2, 1},    {kIq2S, 0, 2, 1},   {kIq4Xs, 0, 2, 2},
    {kTq10, 52, 2, 1},   {kTq20, 64, 2, 1},  {kQ10, 0, 2, 1},
    {kQ20, 0, 2, 1},
};

// Between `order` and little-endian, which the codec takes on every host.
void SwapBlocks(BlockFormat format, std::endian order,
                std::span<std::byte> blocks) {
  if (order == std::endian::little) return;
  const size_t step = Info(format).bytes;
  for (const auto& [its_format, offset, width, count] : kNumbers) {
    if (its_format != format) continue;
    for (size_t block = 0; block < blocks.size(); block += step) {
      for (size_t i = 0; i < count; ++i) {
        std::ranges::reverse(blocks.subspan(block + offset + i * width, width));
      }
    }
  }
}

int64_t BytesOf(const BlockFormatInfo& blocks, int64_t values) {
  return values / blocks.values * blocks.bytes;
}

Dims BandsOfBlocks(BlockFormat format, const Dims& shape) {
  return AlignToBlocks(
      format, shape,
      ChunkGrid::Bands(shape, DenseStrides(shape), sizeof(float)));
}

class BlockArray final : public CodedArray {
 public:
  BlockArray(ArrayInfo info, BlockFormat format, const Dims& shape,
             const Source& source, uint64_t offset, std::endian byte_order)
      : blocks_(Info(format)),
        codec_(Codec::Blocks(format)),
        source_(source),
        offset_(offset),
        byte_order_(byte_order),
        info_(std::move(info)) {
    DescribeUncoded(DType::kFloat32, shape, DenseStrides(shape), info_);
    info_.chunk_shape = BandsOfBlocks(format, shape);
    info_.codec = blocks_.name;
    info_.stored_bytes = BytesOf(blocks_, Box{{}, shape}.elements());
    info_.readable = CheckDecodable(codec_);
    grid_ = GridOf(info_);
  }

  const ArrayInfo& info() const override { return info_; }
  const Codec& codec() const override { return codec_; }
  size_t stored_size(uint64_t chunk) const override {
    return BytesOf(blocks_, grid_.elements(chunk));
  }

  absl::Status ReadStored(uint64_t chunk,
                          std::span<std::byte> out) const override {
    NDWIRE_RETURN_IF_ERROR(source_.Read(Start(chunk), out));
    SwapBlocks(blocks_.format, byte_order_, out);
    return absl::OkStatus();
  }

  absl::Status ReadChunk(uint64_t chunk, std::span<std::byte> out,
                         Stores stores) const override {
    NDWIRE_RETURN_IF_ERROR(info_.readable);
    LoanedScratch scratch;
    NDWIRE_ASSIGN_OR_RETURN(const auto stored,
                            scratch->Get(stored_size(chunk)));
    NDWIRE_RETURN_IF_ERROR(ReadStored(chunk, stored));
    const auto row = static_cast<size_t>(grid_.box(chunk).shape.back());
    return DecodeChunk(codec_, {DType::kFloat32, row}, stored, out, stores);
  }

  void Prefetch(uint64_t chunk) const override {
    source_.Prefetch(Start(chunk), stored_size(chunk));
  }

 private:
  uint64_t Start(uint64_t chunk) const {
    return offset_ + BytesOf(blocks_, grid_.first_element(chunk));
  }

  const BlockFormatInfo& blocks_;
  Codec codec_;
  const Source& source_;
  uint64_t offset_;
  std::endian byte_order_;
  ArrayInfo info_;
  ChunkGrid grid_;
};

// Its chunks are those of the values, with bytes along the last axis.
class ByteArray final : public StoredArray {
 public:
  ByteArray(std::unique_ptr<StoredArray> values, BlockFormat format, bool carry,
            DType dtype, std::endian byte_order)
      : values_(std::move(values)),
        coded_(carry ? AsLossy(*values_) : nullptr),
        blocks_(Info(format)),
        dtype_(dtype),
        byte_order_(byte_order) {
    Dims shape = values_->info().shape;
    Dims chunk = AlignToBlocks(format, shape, values_->info().chunk_shape);
    grid_ = ChunkGrid(shape, DenseStrides(shape), chunk);
    shape.back() = BytesOf(blocks_, shape.back());
    chunk.back() = BytesOf(blocks_, chunk.back());
    DescribeUncoded(DType::kUint8, shape, DenseStrides(shape), info_);
    info_.name = values_->info().name;
    info_.chunk_shape = chunk;
  }

  const ArrayInfo& info() const override { return info_; }
  uint64_t held_bytes() const override { return values_->held_bytes(); }

  absl::Status ReadChunk(uint64_t chunk, std::span<std::byte> out,
                         Stores /*stores*/) const override {
    if (coded_ != nullptr && coded_->stored_size(chunk) != out.size()) {
      return absl::DataLossError(
          absl::StrFormat("chunk %d has %d bytes, but its blocks need %d",
                          chunk, coded_->stored_size(chunk), out.size()));
    }
    NDWIRE_RETURN_IF_ERROR(coded_ ? coded_->ReadStored(chunk, out)
                                  : Quantize(grid_.box(chunk), out));
    SwapBlocks(blocks_.format, byte_order_, out);
    return absl::OkStatus();
  }

 private:
  absl::Status Quantize(const Box& box, std::span<std::byte> out) const {
    const Codec codec = Codec::Blocks(blocks_.format);
    const ChunkType type = {dtype_, static_cast<size_t>(box.shape.back())};
    const size_t size = box.elements() * DTypeSize(dtype_);
    LoanedScratch scratch[2];
    NDWIRE_ASSIGN_OR_RETURN(const auto values, scratch[0]->Get(size));
    NDWIRE_ASSIGN_OR_RETURN(const auto room,
                            scratch[1]->Get(LossyBound(codec, type, size)));
    NDWIRE_RETURN_IF_ERROR(ReadBox(
        {values_.get(), box, dtype_, values.data(), DenseStrides(box.shape)}));
    NDWIRE_ASSIGN_OR_RETURN(const LossyChunk coded,
                            EncodeLossy(codec, type, {}, values, room));
    if (coded.refused) {
      return absl::InvalidArgumentError(absl::StrFormat(
          "it has a NaN, an infinity or a value too large for %s; keep it "
          "exact with a rule",
          blocks_.name));
    }
    std::ranges::copy(room.first(out.size()), out.begin());
    return absl::OkStatus();
  }

  std::unique_ptr<StoredArray> values_;
  const CodedArray* coded_;
  const BlockFormatInfo& blocks_;
  DType dtype_;
  std::endian byte_order_;
  ArrayInfo info_;
  // Of the values.
  ChunkGrid grid_;
};

}  // namespace

ListArchive::Opener ReadBlocks(BlockFormat format, Dims shape,
                               std::shared_ptr<const Source> source,
                               uint64_t offset, std::endian byte_order) {
  return [=, shape = std::move(shape),
          source = std::move(source)](ArrayInfo info) {
    return std::make_unique<BlockArray>(std::move(info), format, shape, *source,
                                        offset, byte_order);
  };
}

ListArchive::Opener BlockBytes(const Archive& archive, size_t index,
                               BlockFormat format, bool carry, DType dtype,
                               std::endian byte_order) {
  return [=, &archive](
             const ArrayInfo&) -> absl::StatusOr<std::unique_ptr<StoredArray>> {
    NDWIRE_ASSIGN_OR_RETURN(auto values, archive.Array(index));
    return std::make_unique<ByteArray>(std::move(values), format, carry, dtype,
                                       byte_order);
  };
}

}  // namespace ndwire::gguf
