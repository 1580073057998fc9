// Choosing the method of a lossless chunk. A method that is slower to decode
// has to gain more.

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>

#include "src/codec/cursor.h"
#include "src/codec/entropy.h"
#include "src/codec/lossless.h"
#include "src/codec/method_writers.h"
#include "src/core/status.h"

namespace ndwire {
namespace {

// Fewer bytes are stored as they are.
constexpr size_t kLeastCoded = 32;
// A value rarer than this is not worth a bitmap.
constexpr float kLeastCommon = 0.03F;
// With more zeros than this no prefix code can compete, so none is planned.
constexpr float kSurelySparse = 0.7F;
// With fewer than this, a prefix code of residual bytes leaves little to gain.
constexpr float kHardlySparse = 0.5F;
// The bytes of a typical bias or norm.
constexpr size_t kLargestVector = 4096;
// The bitmap of the finest pass of a grid.
constexpr size_t kLargestUnsampled = 16384;
// zstd is tried on this much of a chunk before it gets all.
constexpr size_t kTrialBytes = 16384;

// Floats that are neither smooth nor often zero. They are most of all data, and
// for them no other method is worth the time to try.
bool LooksLikeWeights(const Chunk& chunk, const Values& sample) {
  const DType dtype = chunk.type.dtype;
  if (!IsWholeFloat(dtype)) return false;
  // A bias or norm has values alike without being smooth, and little to gain.
  const int alike_bits = chunk.size() <= kLargestVector
                             ? Info(dtype).bits
                             : Info(dtype).exponent_bits + 3;
  return ShareLikeNeighbour(sample, alike_bits) < 0.25F &&
         ShareOf(sample, 0) < kLeastCommon;
}

// Weights whose low bits are worth coding are mostly a mixture of precisions:
// some rows were last written as float16, say. Small pieces part the two.
bool MixesPrecisions(const Chunk& chunk, const PlanePlan& plan) {
  const std::span low =
      std::span(plan.code.planes).first(chunk.values.width - 1);
  return chunk.size() > 2 * kPieceBytes && chunk.can_nest() &&
         std::ranges::any_of(low, &PlaneCode::coded);
}

struct SparseEstimate {
  uint64_t common = 0;
  // For each value.
  float bits = 8 * kMaxWidth;
  // The sample holds one other value at most.
  bool mask = false;
};

absl::StatusOr<SparseEstimate> EstimateSparse(const Chunk& chunk,
                                              const Values& sample,
                                              DType dtype) {
  const Common common = FindCommon(sample);
  if (common.share < kLeastCommon) return SparseEstimate();
  NDWIRE_ASSIGN_OR_RETURN(const SparseParts parts,
                          GatherSparse(chunk, sample, common.value));
  const float share = 1 - common.share;
  // The bitmap's own code is a little worse than ideal.
  const float bitmap = 1.03F * (Surprise(share) + Surprise(common.share));
  if (IsConstant(parts.others))
    return SparseEstimate{common.value, bitmap, true};
  const size_t others =
      std::max<size_t>(parts.others.count(), chunk.values.count() * share);
  NDWIRE_ASSIGN_OR_RETURN(
      const float each,
      EstimatePlanes(parts.others, others, dtype, *chunk.effort));
  return SparseEstimate{common.value, bitmap + share * each};
}

absl::StatusOr<float> PredictedBits(const Chunk& chunk, Predictor predictor) {
  const size_t most = std::min(chunk.effort->sample_bytes, kCheckBytes);
  NDWIRE_ASSIGN_OR_RETURN(const std::span room,
                          chunk.Room(Chunk::Use::kResidualSample, most));
  const Values sample = TakeSample(chunk.values, most, predictor, room.data());
  NDWIRE_ASSIGN_OR_RETURN(
      const float planes,
      EstimatePlanes(sample, chunk.values.count(), kIntegers, *chunk.effort));
  NDWIRE_ASSIGN_OR_RETURN(const SparseEstimate sparse,
                          EstimateSparse(chunk, sample, kIntegers));
  return std::min(planes, sparse.bits);
}

// The best of the likely predictors, if it clearly beats `bits`.
absl::StatusOr<std::optional<Predictor>> ChoosePredictor(const Chunk& chunk,
                                                         float bits) {
  // A distance that cannot be used is 0.
  const auto usable = [&](size_t distance) -> uint32_t {
    return distance > 1 && distance <= chunk.values.count() / 4 ? distance : 0;
  };
  const uint32_t row = usable(chunk.type.row);
  const uint32_t sheet = chunk.type.sheet > row ? usable(chunk.type.sheet) : 0;
  // With three axes, the rows may be an image's pixels.
  const std::array<Predictor, 6> predictors = {{{1, 0},
                                                {1, 1},
                                                {row, 0},
                                                {std::min(row, 1U), row},
                                                {sheet > 0 ? row : 0, sheet},
                                                {std::min(sheet, 1U), sheet}}};
  std::optional<Predictor> best;
  bits = bits * 0.96F - 0.01F;
  for (const Predictor predictor : predictors) {
    if (predictor.near == 0) continue;
    NDWIRE_ASSIGN_OR_RETURN(const float predicted,
                            PredictedBits(chunk, predictor));
    if (predicted >= bits) continue;
    bits = predicted * 0.98F;
    best = predictor;
  }
  return best;
}

// About how small zstd would make the chunk, whole or plane by plane.
absl::StatusOr<double> TryOnSlice(const Chunk& chunk, bool split,
                                  std::span<uint8_t> out) {
  Chunk slice = chunk;
  const int width = chunk.values.width;
  slice.values.bytes =
      chunk.values.bytes.subspan(chunk.values.count() / 2 * width, kTrialBytes);
  BytePlanes parts = {slice.values};
  if (split) {
    NDWIRE_ASSIGN_OR_RETURN(parts, SplitBytes(slice));
  }
  size_t size = 0;
  for (const Values& part : std::span(parts).first(split ? width : 1)) {
    slice.values = part;
    NDWIRE_ASSIGN_OR_RETURN(const size_t written, WriteZstd(slice, 1, out));
    size += std::min(written, slice.size());
  }
  // All of it has more matches, if the slice has any.
  const double share = static_cast<double>(size) / kTrialBytes;
  return share * (share < 1.0 / 16 ? 0.25 : 1) * chunk.size();
}

// Matches with earlier bytes cannot be told from a sample, so they are tried.
// If they gain enough they replace the `size` bytes in `out`.
Written TryMatches(const Chunk& chunk, bool repeats, size_t size,
                   std::span<uint8_t> out) {
  NDWIRE_ASSIGN_OR_RETURN(
      const std::span room,
      chunk.Room(Chunk::Use::kRival, LosslessBound(chunk.size())));
  const std::span rival = AsOctets(room);
  for (const bool split : {false, true}) {
    if (split && (chunk.values.width == 1 || !chunk.can_nest())) break;
    const size_t to_beat = std::min(size, chunk.size()) * 39 / 40;
    if (!repeats && chunk.size() > 2 * kTrialBytes) {
      NDWIRE_ASSIGN_OR_RETURN(const double expected,
                              TryOnSlice(chunk, split, rival));
      // A near miss on the slice is still worth the whole try.
      const size_t near_miss = to_beat + to_beat / 64;
      if (expected >= near_miss) continue;
    }
    NDWIRE_ASSIGN_OR_RETURN(
        const size_t written,
        split ? WriteSplit(chunk, rival)
              : WriteZstd(chunk, chunk.effort->zstd_level, rival));
    if (written >= to_beat) continue;
    size = written;
    std::memcpy(out.data(), rival.data(), size);
  }
  return size;
}

Written WriteNumbers(const Chunk& chunk, std::span<uint8_t> out) {
  const DType dtype = chunk.type.dtype;
  const size_t most = chunk.effort->sample_bytes;
  NDWIRE_ASSIGN_OR_RETURN(const std::span room,
                          chunk.Room(Chunk::Use::kSample, most + kCheckBytes));
  // A bitmap of residuals has many rare bytes. A sample would miss some, and
  // its code would have to be built twice.
  const bool whole = chunk.residuals && chunk.size() <= kLargestUnsampled;
  const Values full =
      whole ? chunk.values : TakeSample(chunk.values, most, room.data());
  const Values sample = Thin(full, &room[most]);
  const float zeros = chunk.residuals ? ShareOf(sample, 0) : 0;
  if (zeros > kSurelySparse && chunk.can_nest()) {
    return WriteSparse(chunk, 0, out);
  }
  NDWIRE_ASSIGN_OR_RETURN(
      const PlanePlan plan,
      PlanPlanes(full, chunk.values.count(), dtype, *chunk.effort));
  const bool repeats = HasRepeatedRuns(sample);
  if (!repeats && LooksLikeWeights(chunk, sample)) {
    return MixesPrecisions(chunk, plan) ? WritePieces(chunk, out)
                                        : WritePlanes(chunk, plan, out);
  }

  SparseEstimate sparse;
  std::optional<Predictor> predictor;
  if (chunk.can_nest() && (!chunk.residuals || chunk.values.width > 1 ||
                           FindCommon(sample).share > kHardlySparse)) {
    NDWIRE_ASSIGN_OR_RETURN(sparse, EstimateSparse(chunk, sample, dtype));
    if (!sparse.mask && !chunk.residuals) {
      NDWIRE_ASSIGN_OR_RETURN(
          predictor, ChoosePredictor(chunk, std::min(plan.bits, sparse.bits)));
    }
  }
  // Whatever order a sparse chunk has is found in its parts, at less cost.
  if (!predictor && (sparse.mask || sparse.bits < plan.bits * 0.98F)) {
    return WriteSparse(chunk, sparse.common, out);
  }
  NDWIRE_ASSIGN_OR_RETURN(const size_t size,
                          predictor ? WritePredicted(chunk, *predictor, out)
                                    : WritePlanes(chunk, plan, out));
  return chunk.residuals && !repeats ? size
                                     : TryMatches(chunk, repeats, size, out);
}

}  // namespace

absl::StatusOr<std::optional<PlanePlan>> PlanWeights(const Chunk& chunk,
                                                     const Values& sample) {
  std::array<std::byte, kCheckBytes> room;
  const Values thin = Thin(sample, room.data());
  if (HasRepeatedRuns(thin) || !LooksLikeWeights(chunk, thin)) {
    return std::nullopt;
  }
  NDWIRE_ASSIGN_OR_RETURN(
      PlanePlan plan, PlanPlanes(sample, chunk.values.count(), chunk.type.dtype,
                                 *chunk.effort));
  if (MixesPrecisions(chunk, plan) || plan.bits >= 8 * chunk.values.width) {
    return std::nullopt;
  }
  return plan;
}

Written WriteChunk(const Chunk& chunk, std::span<uint8_t> out) {
  const auto& [bytes, width] = chunk.values;
  if (IsConstant(chunk.values))
    return WriteVerbatim(Method::kConstant, bytes.first(width), out);
  size_t size = kTooLarge;
  if (bytes.size() >= kLeastCoded) {
    NDWIRE_ASSIGN_OR_RETURN(
        size, IsText(chunk.type.dtype)
                  ? WriteZstd(chunk, chunk.effort->text_level, out)
                  : WriteNumbers(chunk, out));
  }
  return size <= bytes.size() ? size
                              : WriteVerbatim(Method::kStored, bytes, out);
}

// With room for a bitmap before an inner chunk of all the values.
size_t LosslessBound(size_t size) { return WriterRoom(size) + size / 8 + 256; }

absl::StatusOr<size_t> EncodeLossless(const ChunkType& type,
                                      const Effort& effort,
                                      std::span<const std::byte> values,
                                      std::span<std::byte> out) {
  const int width = ValueWidth(type.dtype);
  const size_t parts = IsText(type.dtype) ? 1 : DTypeSize(type.dtype) / width;
  const ChunkType of_parts = {Info(type.dtype).component, type.row * parts,
                              type.sheet * parts};
  return WriteChunk({{values, width}, of_parts, &effort},
                    AsOctets(out.first(LosslessBound(values.size()))));
}

}  // namespace ndwire
