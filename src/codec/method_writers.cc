#include "src/codec/method_writers.h"

#include <algorithm>
#include <cstring>

#include "src/codec/cursor.h"
#include "src/codec/planes.h"
#include "src/codec/zstd.h"
#include "src/core/allocator.h"
#include "src/core/status.h"
#include "src/scalar/little_endian.h"
#include "src/simd/planes.h"
#include "src/simd/predict.h"
#include "src/simd/sparse.h"

namespace ndwire {
namespace {

// The bytes of one chunk. Its cursor fails on reaching the size of the values;
// the rest of `out` is room for the overshoot of kernels and inner chunks.
class Output {
 public:
  Output(const Chunk& chunk, Method method, std::span<uint8_t> out)
      : chunk_(chunk), out_(out), cursor_(out.first(chunk.size())) {
    cursor_.Put(static_cast<uint8_t>(method), 1);
  }

  OutCursor& cursor() { return cursor_; }
  size_t size() const {
    return cursor_.ok() ? cursor_.rest().data() - out_.data() : kTooLarge;
  }

  // Appends a chunk, with its size before it unless `last`.
  absl::Status Append(Values values, ChunkType type, bool last,
                      bool residuals = false) {
    uint8_t* const prefix = cursor_.Take(last ? 0 : sizeof(uint32_t));
    size_t written = kTooLarge;
    if (size() + WriterRoom(values.bytes.size()) <= out_.size()) {
      const Chunk inner = {values, type, chunk_.effort, chunk_.depth + 1,
                           chunk_.residuals || residuals};
      NDWIRE_ASSIGN_OR_RETURN(written, WriteChunk(inner, out_.subspan(size())));
      if (!last) StoreLittle<uint32_t>(written, prefix);
    }
    cursor_.Take(written);
    return absl::OkStatus();
  }

 private:
  const Chunk& chunk_;
  std::span<uint8_t> out_;
  OutCursor cursor_;
};

}  // namespace

absl::StatusOr<std::span<std::byte>> Chunk::Room(Use use, size_t size) const {
  thread_local std::array<std::array<Scratch, 4>, kMaxNesting> scratch;
  return scratch[depth][static_cast<size_t>(use)].Get(size);
}

size_t WriterRoom(size_t size) { return 1 + ZstdBound(size) + simd::kSlack; }

size_t WriteVerbatim(Method method, std::span<const std::byte> bytes,
                     std::span<uint8_t> out) {
  out[0] = static_cast<uint8_t>(method);
  std::memcpy(&out[1], bytes.data(), bytes.size());
  return 1 + bytes.size();
}

Written WriteZstd(const Chunk& chunk, int level, std::span<uint8_t> out) {
  out[0] = static_cast<uint8_t>(Method::kZstd);
  NDWIRE_ASSIGN_OR_RETURN(const size_t size,
                          ZstdEncode(chunk.values.bytes, level,
                                     std::as_writable_bytes(out.subspan(1))));
  return size < chunk.size() ? 1 + size : kTooLarge;
}

bool Misled(const PlanePlan& plan, size_t count, size_t misses, size_t size) {
  return misses > count / 512 &&
         8.0F * size > (plan.bits * 1.01F + 0.05F) * count;
}

Written WritePlanes(const Chunk& chunk, const PlanePlan& plan,
                    std::span<uint8_t> out) {
  const size_t count = chunk.values.count();
  if (plan.bits >= 8 * chunk.values.width) return kTooLarge;
  Output first(chunk, Method::kPlanes, out);
  NDWIRE_ASSIGN_OR_RETURN(
      const size_t misses,
      EncodePlanes(plan.code, chunk.values.bytes, first.cursor()));
  if (first.cursor().ok() && !Misled(plan, count, misses, first.size())) {
    return first.size();
  }

  // The sample left out too much, so all values are the sample.
  NDWIRE_ASSIGN_OR_RETURN(
      const PlanePlan exact,
      PlanPlanes(chunk.values, count, chunk.type.dtype, *chunk.effort));
  Output second(chunk, Method::kPlanes, out);
  NDWIRE_RETURN_IF_ERROR(
      EncodePlanes(exact.code, chunk.values.bytes, second.cursor()).status());
  return second.size();
}

absl::StatusOr<SparseParts> GatherSparse(const Chunk& chunk,
                                         const Values& values,
                                         uint64_t common) {
  const size_t bitmap_size = PackedSize(values.count(), 1);
  NDWIRE_ASSIGN_OR_RETURN(
      const std::span room,
      chunk.Room(Chunk::Use::kInner,
                 bitmap_size + values.bytes.size() + 2 * simd::kSlack));
  const std::span others = room.subspan(bitmap_size + simd::kSlack);
  const size_t count = simd::GatherOthers(
      values.bytes.data(), values.count(), values.width, common,
      AsOctets(room).data(), AsOctets(others).data());
  return SparseParts{{room.first(bitmap_size), 1},
                     {others.first(count * values.width), values.width}};
}

Written WriteSparse(const Chunk& chunk, uint64_t common,
                    std::span<uint8_t> out) {
  NDWIRE_ASSIGN_OR_RETURN(const SparseParts parts,
                          GatherSparse(chunk, chunk.values, common));
  Output output(chunk, Method::kSparse, out);
  output.cursor().Put(common, chunk.values.width);
  const size_t row = chunk.type.row % 8 == 0 ? chunk.type.row / 8 : 0;
  NDWIRE_RETURN_IF_ERROR(output.Append(parts.bitmap, {kIntegers, row}, false));
  NDWIRE_RETURN_IF_ERROR(output.Append(parts.others, {chunk.type.dtype}, true));
  return output.size();
}

Written WritePredicted(const Chunk& chunk, Predictor predictor,
                       std::span<uint8_t> out) {
  const Values& values = chunk.values;
  NDWIRE_ASSIGN_OR_RETURN(const std::span residuals,
                          chunk.Room(Chunk::Use::kInner, chunk.size()));
  simd::Predict(values.bytes.data(), 0, values.count(), values.width, predictor,
                residuals.data());
  Output output(chunk, Method::kPredicted, out);
  output.cursor().Put(predictor.near, sizeof(uint32_t));
  output.cursor().Put(predictor.far, sizeof(uint32_t));
  NDWIRE_RETURN_IF_ERROR(
      output.Append({residuals, values.width}, {kIntegers}, true, true));
  return output.size();
}

absl::StatusOr<BytePlanes> SplitBytes(const Chunk& chunk) {
  const auto& [bytes, width] = chunk.values;
  const size_t count = chunk.values.count();
  const size_t stride = count + simd::kSlack;
  NDWIRE_ASSIGN_OR_RETURN(const std::span room,
                          chunk.Room(Chunk::Use::kInner, stride * width));
  BytePlanes planes;
  uint8_t* starts[kMaxWidth];
  for (int p = 0; p < width; ++p) {
    planes[p] = {room.subspan(p * stride, count), 1};
    starts[p] = &AsOctets(room)[p * stride];
  }
  simd::SplitPlanes(bytes.data(), count, {.width = width}, starts);
  return planes;
}

Written WriteSplit(const Chunk& chunk, std::span<uint8_t> out) {
  NDWIRE_ASSIGN_OR_RETURN(const BytePlanes planes, SplitBytes(chunk));
  Output output(chunk, Method::kSplit, out);
  const ChunkType type = {kIntegers, chunk.type.row, chunk.type.sheet};
  for (int p = 0; p < chunk.values.width; ++p) {
    NDWIRE_RETURN_IF_ERROR(
        output.Append(planes[p], type, p + 1 == chunk.values.width));
  }
  return output.size();
}

Written WritePieces(const Chunk& chunk, std::span<uint8_t> out) {
  Output output(chunk, Method::kPieces, out);
  for (std::span rest = chunk.values.bytes; !rest.empty();) {
    const std::span piece = rest.first(std::min(rest.size(), kPieceBytes));
    rest = rest.subspan(piece.size());
    NDWIRE_RETURN_IF_ERROR(
        output.Append({piece, chunk.values.width}, chunk.type, rest.empty()));
  }
  return output.size();
}

}  // namespace ndwire
