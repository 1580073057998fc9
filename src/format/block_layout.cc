#include "src/format/block_layout.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/str_format.h"

namespace ndwire {

using Scope = BlockFormatInfo::Scope;

size_t FirstRowAxis(BlockFormat format, const Dims& shape) {
  const BlockFormatInfo& info = Info(format);
  if (info.scope == Scope::kTensor || shape.size() < 2) return 0;
  if (info.scope == Scope::kChannel) return 1;
  size_t axis = shape.size() - 1;
  for (int64_t row = shape[axis]; axis > 0 && row < info.values;) {
    row *= shape[--axis];
  }
  return axis;
}

int64_t RowLength(BlockFormat format, const Dims& shape,
                  const Dims& box_shape) {
  int64_t length = 1;
  for (size_t i = FirstRowAxis(format, shape); i < shape.size(); ++i) {
    length *= box_shape[i];
  }
  return length;
}

Dims AlignToBlocks(BlockFormat format, const Dims& shape, Dims chunk_shape) {
  const int64_t block = Info(format).values;
  if (block == 1 || shape.empty()) return chunk_shape;
  const size_t first = FirstRowAxis(format, shape);
  int64_t inner = 1;
  for (size_t i = first + 1; i < shape.size(); ++i) {
    inner *= chunk_shape[i] = shape[i];
  }
  const int64_t step = block / std::gcd(block, inner);
  int64_t& extent = chunk_shape[first];
  extent += std::min((step - extent % step) % step, shape[first] - extent);
  return chunk_shape;
}

absl::Status CheckBlockLayout(BlockFormat format, const ArrayInfo& info) {
  const BlockFormatInfo& blocks = Info(format);
  if (blocks.scope != Scope::kTensor &&
      !IsContiguous(info.shape, info.strides, Order::kC)) {
    return absl::InvalidArgumentError(
        absl::StrFormat("%s needs C order", blocks.name));
  }
  if (AlignToBlocks(format, info.shape, info.chunk_shape) != info.chunk_shape) {
    return absl::InvalidArgumentError(
        absl::StrFormat("chunks of %s cut the blocks of %s",
                        DimsToString(info.chunk_shape), blocks.name));
  }
  const int64_t row = RowLength(format, info.shape, info.shape);
  if (blocks.writable() || row % blocks.values == 0) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrFormat("its rows have %d values, but %s needs a multiple of %d",
                      row, blocks.name, blocks.values));
}

}  // namespace ndwire
