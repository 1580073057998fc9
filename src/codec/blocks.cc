#include "src/codec/blocks.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <optional>

#include "absl/strings/str_format.h"
#include "src/codec/cursor.h"
#include "src/core/status.h"
#include "src/scalar/quantize.h"
#include "src/simd/cast.h"
#include "src/simd/copy.h"
#include "src/simd/dequantize.h"
#include "src/simd/elements.h"
#include "src/simd/quantize.h"

namespace ndwire {
namespace {

using simd::kMostQuantized;

// Whole rows of a chunk, or a part of one row, of at most kMostQuantized values
// even when each row is padded to whole blocks.
struct Piece {
  size_t row = 0;
  size_t rows = 0;
  size_t column = 0;
  size_t columns = 0;

  size_t size() const { return rows * columns; }
};

// Room for a piece's values, as any float.
struct alignas(64) PieceRoom {
  std::byte bytes[kMostQuantized * sizeof(double)];
};

// Moves the values of a chunk to and from float32, a piece at a time. Kernels
// take whole blocks, so rows with a short one pass through padded copies.
class Pieces {
 public:
  Pieces(BlockFormat format, size_t count, size_t row)
      : info_(Info(format)),
        // Rows of whole blocks follow each other as if they were one.
        row_(has_blocks() && row % info_.values == 0 ? count : row),
        rows_(count / row_),
        row_bytes_(info_.row_bytes(row_)) {}

  bool has_blocks() const { return info_.values > 1; }
  bool whole_blocks() const { return has_blocks() && row_ % info_.values == 0; }

  // The piece after `last`, which starts as Piece(). False after the last.
  bool Next(Piece& last) const {
    last.column += last.columns;
    if (last.column == row_) last = {last.row + last.rows};
    last.columns = std::min(row_ - last.column, kMostQuantized);
    last.rows = last.columns < row_
                    ? 1
                    : std::min(rows_ - last.row, kMostQuantized / Padded(row_));
    return last.row < rows_;
  }
  size_t First(const Piece& piece) const {
    return piece.row * row_ + piece.column;
  }
  // Where the head of a row is, if it has one.
  size_t RowOffset(size_t row) const {
    return info_.chunk_head() + row * row_bytes_;
  }
  // Where the piece starts in its row number `i`.
  size_t Offset(const Piece& piece, size_t i) const {
    return RowOffset(piece.row + i) + info_.row_bytes(piece.column);
  }

  // Heads must have been written. False if a value is not finite.
  bool Quantize(const Piece& piece, const std::byte* floats, uint8_t* chunk,
                simd::ReadAhead& ahead) {
    const size_t width = piece.columns * sizeof(float);
    const size_t padded = Padded(piece.columns);
    if (padded == piece.columns) {
      for (size_t i = 0; i < piece.rows; ++i) {
        if (!simd::Quantize(info_.format, floats + i * width, padded,
                            Scale(chunk, piece.row + i),
                            chunk + Offset(piece, i), ahead)) {
          return false;
        }
      }
      return true;
    }
    std::fill_n(padded_values_, piece.rows * padded, 0.0F);
    for (size_t i = 0; i < piece.rows; ++i) {
      std::memcpy(&padded_values_[i * padded], floats + i * width, width);
    }
    if (!simd::Quantize(
            info_.format, reinterpret_cast<std::byte*>(padded_values_),
            piece.rows * padded, Scale(chunk, 0), padded_codes_, ahead)) {
      return false;
    }
    const size_t stride = info_.row_bytes(padded);
    const size_t size = info_.row_bytes(piece.columns);
    for (size_t i = 0; i < piece.rows; ++i) {
      std::memcpy(chunk + Offset(piece, i), &padded_codes_[i * stride], size);
    }
    return true;
  }

  // `stores` as simd::Dequantize takes them, and only for whole blocks.
  void Dequantize(const Piece& piece, const uint8_t* chunk, std::byte* floats,
                  Stores stores = Stores::kCached) {
    const size_t width = piece.columns * sizeof(float);
    const size_t padded = Padded(piece.columns);
    if (padded == piece.columns) {
      for (size_t i = 0; i < piece.rows; ++i) {
        simd::Dequantize(info_.format, chunk + Offset(piece, i), padded,
                         Scale(chunk, piece.row + i), floats + i * width,
                         stores);
      }
      return;
    }
    const size_t stride = info_.row_bytes(padded);
    const size_t size = info_.row_bytes(piece.columns);
    std::fill_n(padded_codes_, piece.rows * stride, 0);
    for (size_t i = 0; i < piece.rows; ++i) {
      std::memcpy(&padded_codes_[i * stride], chunk + Offset(piece, i), size);
    }
    simd::Dequantize(
        info_.format, padded_codes_, piece.rows * padded, Scale(chunk, 0),
        reinterpret_cast<std::byte*>(padded_values_), Stores::kCached);
    for (size_t i = 0; i < piece.rows; ++i) {
      std::memcpy(floats + i * width, &padded_values_[i * padded], width);
    }
  }

 private:
  size_t Padded(size_t count) const {
    return (count + info_.values - 1) / info_.values * info_.values;
  }
  // What the kernels take as `scale`.
  float Scale(const uint8_t* chunk, size_t row) const {
    if (has_blocks())
      return info_.chunk_head() != 0 ? blocks::LoadFloat(chunk) : 1;
    const uint8_t* const head = chunk + RowOffset(row);
    return info_.format == BlockFormat::kMinMax8 ? blocks::MinMax8::Scale(head)
                                                 : blocks::LoadFloat(head);
  }

  const BlockFormatInfo& info_;
  size_t row_;
  size_t rows_;
  size_t row_bytes_;
  alignas(64) float padded_values_[kMostQuantized];
  uint8_t padded_codes_[2 * kMostQuantized];
};

// The first value that is not finite, or else the largest.
size_t FindCulprit(const std::byte* floats, size_t count) {
  size_t largest = 0;
  for (size_t i = 0; i < count; ++i) {
    const float size = std::abs(LoadAt<float>(floats, i));
    if (!std::isfinite(size)) return i;
    if (size > std::abs(LoadAt<float>(floats, largest))) largest = i;
  }
  return largest;
}

}  // namespace

// A value past float32 is refused later.
void WriteBlocksHead(BlockFormat format, const ValueRange& range,
                     uint8_t* head) {
  constexpr double kMost = std::numeric_limits<float>::max();
  const auto narrow = [&](double value) {
    return range.empty() ? 0
                         : static_cast<float>(std::clamp(value, -kMost, kMost));
  };
  const float low = narrow(range.low);
  const float high = narrow(range.high);
  blocks::VisitFormat(format, [&]<typename F>(F) {
    if constexpr (F::kValues == 1) {
      blocks::Quantizer<F>::WriteHead(low, high, head);
    } else if constexpr (F::kFormat == BlockFormat::kNvfp4) {
      blocks::StoreFloat(
          blocks::Quantizer<F>::TensorScale(std::max(-low, high)), head);
    }
  });
}

// Each piece is decoded again while it is in the cache, so the errors are those
// that a reader will see, and a scale that overflows cannot go unnoticed.
LossyChunk EncodeBlocks(BlockFormat format, const ChunkType& type,
                        std::span<const ValueRange> ranges,
                        std::span<const std::byte> values,
                        std::span<std::byte> out) {
  const DType dtype = type.dtype;
  const size_t width = DTypeSize(dtype);
  const size_t count = values.size() / width;
  uint8_t* const chunk = AsOctets(out).data();
  const simd::Caster to_float(dtype, DType::kFloat32);
  const simd::Caster from_float(DType::kFloat32, dtype);
  Pieces pieces(format, count, type.row);
  PieceRoom widened;
  PieceRoom decoded;
  PieceRoom rounded;
  LossyChunk result = {Info(format).chunk_bytes(count, type.row)};
  if (Info(format).chunk_head() != 0) WriteBlocksHead(format, ranges[0], chunk);

  const auto code = [&](const Piece& piece, const std::byte* given,
                        const std::byte* floats) -> simd::Distance {
    const size_t size = piece.size();
    const auto read_ahead = [&](size_t passes) {
      return simd::ReadAhead(given + size * width, size * width,
                             passes * size * sizeof(float));
    };
    if (pieces.whole_blocks()) {
      const std::optional<simd::Distance> distance = simd::QuantizeAndMeasure(
          format, dtype, floats, size, chunk + pieces.Offset(piece, 0),
          read_ahead(1));
      if (distance) return *distance;
    }
    simd::ReadAhead ahead = read_ahead(2);
    if (!pieces.Quantize(piece, floats, chunk, ahead))
      return {std::numeric_limits<double>::infinity()};
    pieces.Dequantize(piece, chunk, decoded.bytes);
    if (dtype != DType::kFloat32)
      from_float(decoded.bytes, rounded.bytes, size);
    if (dtype == DType::kFloat64)
      return simd::MeasureDistance(dtype, given, rounded.bytes, size, ahead);
    if (dtype != DType::kFloat32) to_float(rounded.bytes, decoded.bytes, size);
    return simd::MeasureDistance(DType::kFloat32, floats, decoded.bytes, size,
                                 ahead);
  };

  for (Piece piece; pieces.Next(piece);) {
    const size_t size = piece.size();
    const std::byte* const given = &values[pieces.First(piece) * width];
    for (size_t i = 0;
         !pieces.has_blocks() && piece.column == 0 && i < piece.rows; ++i) {
      WriteBlocksHead(
          format,
          ranges.empty()
              ? simd::FiniteRange(dtype, given + i * type.row * width, type.row)
              : ranges[piece.row + i],
          chunk + pieces.RowOffset(piece.row + i));
    }
    const std::byte* floats = given;
    if (dtype != DType::kFloat32) {
      to_float(given, widened.bytes, size);
      floats = widened.bytes;
    }
    const simd::Distance distance = code(piece, given, floats);
    if (!std::isfinite(distance.max)) {
      return {.refused = pieces.First(piece) + FindCulprit(floats, size)};
    }
    result.errors.max = std::max(result.errors.max, distance.max);
    result.errors.squares += distance.squares;
  }
  return result;
}

absl::Status CheckBlocksSize(BlockFormat format, size_t count, size_t row,
                             size_t size) {
  const size_t needed = Info(format).chunk_bytes(count, row);
  if (size == needed) return absl::OkStatus();
  return absl::DataLossError(
      absl::StrFormat("it holds %d bytes, but %d values of %s need %d", size,
                      count, Info(format).name, needed));
}

absl::Status DecodeBlocks(BlockFormat format, const ChunkType& type,
                          std::span<const std::byte> coded,
                          std::span<std::byte> values, Stores stores) {
  const size_t width = DTypeSize(type.dtype);
  const size_t count = values.size() / width;
  NDWIRE_RETURN_IF_ERROR(
      CheckBlocksSize(format, count, type.row, coded.size()));
  const uint8_t* const chunk = AsOctets(coded).data();
  const simd::Caster from_float(DType::kFloat32, type.dtype);
  Pieces pieces(format, count, type.row);
  const bool streamed = stores == Stores::kStreaming;
  const bool direct =
      type.dtype == DType::kFloat32 &&
      (!streamed || (pieces.whole_blocks() &&
                     reinterpret_cast<uintptr_t>(values.data()) % 64 == 0));
  PieceRoom decoded;
  for (Piece piece; pieces.Next(piece);) {
    std::byte* const to = &values[pieces.First(piece) * width];
    if (direct) {
      pieces.Dequantize(piece, chunk, to, stores);
      continue;
    }
    pieces.Dequantize(piece, chunk, decoded.bytes);
    if (!streamed) {
      from_float(decoded.bytes, to, piece.size());
      continue;
    }
    simd::Stream(to, piece.size(), width,
                 [&](size_t begin, size_t size, std::byte* block) {
                   from_float(decoded.bytes + begin * sizeof(float), block,
                              size);
                 });
  }
  if (streamed) simd::FinishStreaming();
  return absl::OkStatus();
}

}  // namespace ndwire
