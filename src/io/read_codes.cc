#include <algorithm>
#include <cstring>
#include <deque>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "ndwire/quantized.h"
#include "src/codec/block_parts.h"
#include "src/codec/blocks.h"
#include "src/core/status.h"
#include "src/format/block_layout.h"
#include "src/format/descriptor.h"
#include "src/io/coded_array.h"
#include "src/io/find_array.h"
#include "src/io/read_arrays.h"
#include "src/io/read_boxes.h"

namespace ndwire {
namespace {

// One part of a quantized array, as an array whose chunks are numbered alike.
class PartArray final : public StoredArray {
 public:
  PartArray(const CodedArray& array, BlockPart part, const PartsInfo& parts)
      : array_(array),
        part_(part),
        format_(array.codec().format),
        grid_(GridOf(array.info())),
        info_(array.info()) {
    info_.dtype = parts.code_type;
    if (part != BlockPart::kCodes) DescribeFactors(parts.per_scale);
    info_.decoded_bytes = Box{{}, info_.shape}.elements() *
                          DTypeSize(info_.dtype.value_or(DType()));
  }

  const ArrayInfo& info() const override { return info_; }

  absl::Status ReadChunk(uint64_t chunk, std::span<std::byte> out,
                         Stores /*stores*/) const override {
    const Box box = grid_.box(chunk);
    const size_t row = RowLength(format_, array_.info().shape, box.shape);
    const size_t size = array_.stored_size(chunk);
    NDWIRE_RETURN_IF_ERROR(
        Annotate(CheckBlocksSize(format_, box.elements(), row, size),
                 absl::StrCat("chunk ", chunk)));
    LoanedScratch scratch;
    NDWIRE_ASSIGN_OR_RETURN(const std::span<std::byte> coded,
                            scratch->Get(size));
    NDWIRE_RETURN_IF_ERROR(array_.ReadStored(chunk, coded));
    ExtractPart(format_, part_, row, coded, out);
    return absl::OkStatus();
  }

 private:
  // A scale for a whole row or tensor is in every chunk of it, and so comes out
  // repeated along the last axis.
  void DescribeFactors(int64_t per_scale) {
    const ArrayInfo& from = array_.info();
    const bool of_tensor = part_ == BlockPart::kTensorScale;
    const size_t outer = of_tensor ? 0 : FirstRowAxis(format_, from.shape);
    const auto count = [&](const Dims& box) {
      return (RowLength(format_, from.shape, box) + per_scale - 1) / per_scale;
    };
    info_.dtype = DType::kFloat32;
    info_.shape.resize(outer);
    info_.chunk_shape.resize(outer);
    if (of_tensor || per_scale == 0) {
      Box row = Box::Whole(from.shape);
      std::fill_n(row.shape.begin(), outer, 1);
      info_.shape.push_back(
          grid_.size() == 0 ? 0
                            : static_cast<int64_t>(grid_.CountTouched(row)));
      info_.chunk_shape.push_back(1);
    } else {
      info_.shape.push_back(count(from.shape));
      info_.chunk_shape.push_back(count(from.chunk_shape));
    }
    info_.strides = DenseStrides(info_.shape);
  }

  const CodedArray& array_;
  BlockPart part_;
  BlockFormat format_;
  ChunkGrid grid_;
  ArrayInfo info_;
};

// The first of each run of repeated scales.
absl::StatusOr<Tensor> WithoutRepeats(const Tensor& scales) {
  const int64_t repeats = scales.shape().back();
  const auto* const bits = reinterpret_cast<const uint32_t*>(scales.data());
  for (int64_t i = 0; i < scales.size(); ++i) {
    if (bits[i] == bits[i - i % repeats]) continue;
    return absl::FailedPreconditionError(
        "it was written in parts, which each have their own scale; write it "
        "whole to get one");
  }
  return scales.Slice(-1, {0, 1});
}

absl::StatusOr<Codes> ReadCodesOf(const StoredArray& stored,
                                  const ReadOptions& options) {
  const ArrayInfo& info = stored.info();
  NDWIRE_RETURN_IF_ERROR(InArray(info.readable, info.name));
  const CodedArray* array = AsLossy(stored);
  if (array == nullptr || array->codec().kind != Codec::Kind::kBlocks) {
    return InArray(absl::InvalidArgumentError(absl::StrFormat(
                       "its codec is %s, but only a fixed-rate format such as "
                       "q8_0 has codes and scales",
                       info.codec)),
                   info.name);
  }
  const BlockFormat format = array->codec().format;
  const PartsInfo parts = PartsOf(format);
  std::deque<PartArray> arrays;
  std::vector<ArrayPart> wanted;
  const auto want = [&](BlockPart part) {
    const PartArray& added = arrays.emplace_back(*array, part, parts);
    wanted.push_back({&added, Box::Whole(added.info().shape)});
  };
  want(BlockPart::kCodes);
  want(BlockPart::kScales);
  if (parts.has_offsets) want(BlockPart::kOffsets);
  const bool has_tensor_scale =
      Info(format).chunk_head() != 0 && info.decoded_bytes != 0;
  if (has_tensor_scale) want(BlockPart::kTensorScale);
  NDWIRE_ASSIGN_OR_RETURN(
      const std::vector<Tensor> tensors,
      ReadParts(wanted, {.max_decoded_bytes = options.max_decoded_bytes,
                         .threads = options.threads,
                         .progress = options.progress}));

  Codes codes = {.codec = info.codec,
                 .codes = tensors[0],
                 .scales = tensors[1],
                 .block = parts.per_scale,
                 .levels = parts.levels};
  if (parts.has_offsets) codes.offsets = tensors[2];
  if (!has_tensor_scale && parts.per_scale != 0) return codes;
  const absl::StatusOr<Tensor> scales = WithoutRepeats(tensors.back());
  NDWIRE_RETURN_IF_ERROR(InArray(scales.status(), info.name));
  if (has_tensor_scale) {
    codes.tensor_scale = scales->at<float>({0});
  } else {
    codes.scales = *scales;
    codes.block = RowLength(format, info.shape, info.shape);
  }
  return codes;
}

}  // namespace

absl::StatusOr<Codes> ReadCodes(const Reader& reader, std::string_view name,
                                const ReadOptions& options) {
  const Archive& archive = reader.archive();
  const auto array = FindArray(archive, name);
  NDWIRE_RETURN_IF_ERROR(Annotate(array.status(), archive.name()));
  absl::StatusOr<Codes> codes = ReadCodesOf(**array, options);
  NDWIRE_RETURN_IF_ERROR(Annotate(codes.status(), archive.name()));
  return codes;
}

}  // namespace ndwire
