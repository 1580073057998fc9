#include <algorithm>
#include <array>
#include <cstring>
#include <optional>

#include "src/codec/entropy.h"
#include "src/codec/lossless.h"
#include "src/codec/plane_planner.h"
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

// Codes one chunk, outer or inner. Each Write* starts `out` anew, and fails it
// if the method takes more room than the values do as they are.
class Encoder {
 public:
  Encoder(Values values, ChunkType type, const Effort& effort, int depth)
      : values_(values),
        width_(values.width),
        count_(values.count()),
        type_(type),
        effort_(effort),
        depth_(depth),
        scratch_(ScratchAt(depth)) {}

  // Returns how much it took of `out`, which holds LosslessBound bytes.
  absl::StatusOr<size_t> Encode(std::span<uint8_t> out) {
    const std::span bytes = values_.bytes;
    if (std::memcmp(bytes.data(), bytes.data() + width_,
                    bytes.size() - width_) == 0) {
      return Verbatim(Method::kConstant, bytes.first(width_), out);
    }
    size_t size = kTooLarge;
    if (IsText(type_.dtype)) {
      NDWIRE_ASSIGN_OR_RETURN(size, WriteZstd(out));
    } else if (bytes.size() >= kLeastCoded) {
      NDWIRE_ASSIGN_OR_RETURN(size, WriteNumbers(out));
    }
    return size <= bytes.size() ? size : Verbatim(Method::kStored, bytes, out);
  }

 private:
  static constexpr size_t kTooLarge = SIZE_MAX / 256;
  static constexpr size_t kLeastCoded = 32;
  // Of a chunk, zstd is tried on at most this much before it gets all.
  static constexpr size_t kTrialBytes = 32768;

  struct Scratches {
    Scratch sample, residuals, inner, rival;
  };
  static Scratches& ScratchAt(int depth) {
    thread_local std::array<Scratches, kMaxNesting> scratches;
    return scratches[depth];
  }

  static size_t Verbatim(Method method, std::span<const std::byte> bytes,
                         std::span<uint8_t> out) {
    out[0] = static_cast<uint8_t>(method);
    std::memcpy(&out[1], bytes.data(), bytes.size());
    return 1 + bytes.size();
  }

  bool can_nest() const { return depth_ + 1 < kMaxNesting; }

  absl::StatusOr<size_t> WriteNumbers(std::span<uint8_t> out) {
    NDWIRE_ASSIGN_OR_RETURN(const std::span room,
                            scratch_.sample.Get(kMaxSampleBytes));
    const Values sample =
        TakeSample(values_, effort_.sample_bytes, room.data());
    NDWIRE_ASSIGN_OR_RETURN(const PlanePlan plan,
                            PlanPlanes(sample, count_, type_.dtype, effort_));
    const bool repeats = HasRepeatedRuns(sample);
    if (!repeats && LooksLikeWeights(sample)) return WritePlanes(plan, out);
    NDWIRE_ASSIGN_OR_RETURN(const size_t size,
                            WriteByEstimate(sample, plan, out));
    return TryZstd(size, repeats, out);
  }

  // Floats that are neither smooth nor often zero. They are most of all data,
  // and no other method is worth the time to try.
  bool LooksLikeWeights(const Values& sample) const {
    return IsWholeFloat(type_.dtype) &&
           ShareLikeNeighbour(sample, Info(type_.dtype).exponent_bits + 3) <
               0.25F &&
           ShareOf(sample, 0) < 0.03F;
  }

  // Takes the method that the sample favours. The slower ones must gain more.
  absl::StatusOr<size_t> WriteByEstimate(const Values& sample,
                                         const PlanePlan& plan,
                                         std::span<uint8_t> out) {
    if (!can_nest()) return WritePlanes(plan, out);
    const Common common = FindCommon(sample);
    NDWIRE_ASSIGN_OR_RETURN(const float sparse,
                            SparseBits(sample, common, type_.dtype));
    float best = std::min(plan.bits, sparse) * 0.96F - 0.01F;
    std::optional<Predictor> best_predictor;
    for (const Predictor predictor : Predictors()) {
      NDWIRE_ASSIGN_OR_RETURN(const float bits, PredictedBits(predictor));
      if (bits >= best) continue;
      best = bits * 0.98F;
      best_predictor = predictor;
    }
    if (best_predictor) return WritePredicted(*best_predictor, out);
    return sparse < plan.bits * 0.98F || common.share > 0.99F
               ? WriteSparse(common.value, out)
               : WritePlanes(plan, out);
  }

  absl::InlinedVector<Predictor, 5> Predictors() const {
    absl::InlinedVector<Predictor, 5> predictors;
    if (predicted_) return predictors;
    predictors.push_back({.left = true});
    for (const size_t above : {type_.row, type_.sheet}) {
      if (above < 2 || above > count_ / 4) continue;
      predictors.push_back({.above = static_cast<uint32_t>(above)});
      predictors.push_back(
          {.left = true, .above = static_cast<uint32_t>(above)});
    }
    return predictors;
  }

  absl::StatusOr<float> SparseBits(const Values& sample, const Common& common,
                                   DType dtype) {
    if (common.share < 0.03F) return 8.0F * kMaxWidth;
    NDWIRE_ASSIGN_OR_RETURN(const Sparse sparse, Gather(sample, common.value));
    const float share = 1 - common.share;
    // The bitmap's own code is a little worse than ideal.
    float bits = 1.03F * (Surprise(common.share) + Surprise(share));
    if (sparse.others.count() == 0) return bits;
    const auto others =
        std::max(sparse.others.count(), static_cast<size_t>(count_ * share));
    NDWIRE_ASSIGN_OR_RETURN(const PlanePlan plan,
                            PlanPlanes(sparse.others, others, dtype, effort_));
    return bits + share * plan.bits;
  }

  absl::StatusOr<float> PredictedBits(Predictor predictor) {
    NDWIRE_ASSIGN_OR_RETURN(const std::span room,
                            scratch_.residuals.Get(kMaxSampleBytes));
    const Values sample =
        TakeSample(values_, effort_.sample_bytes, predictor, room.data());
    NDWIRE_ASSIGN_OR_RETURN(const PlanePlan plan,
                            PlanPlanes(sample, count_, kIntegers, effort_));
    NDWIRE_ASSIGN_OR_RETURN(const float sparse,
                            SparseBits(sample, FindCommon(sample), kIntegers));
    return std::min(plan.bits, sparse);
  }

  // Matches with earlier bytes cannot be estimated from a sample, so they are
  // tried. They replace the `size` bytes in `out` if they gain enough to pay
  // for slower decoding.
  absl::StatusOr<size_t> TryZstd(size_t size, bool repeats,
                                 std::span<uint8_t> out) {
    size = std::min(size, values_.bytes.size() + 1);
    NDWIRE_ASSIGN_OR_RETURN(
        const std::span room,
        scratch_.rival.Get(LosslessBound(values_.bytes.size())));
    const std::span rival = AsOctets(room);
    for (const auto write : {&Encoder::WriteZstd, &Encoder::WriteSplit}) {
      const bool splits = write == &Encoder::WriteSplit;
      if (splits && (width_ == 1 || !can_nest())) continue;
      if (!repeats && values_.bytes.size() > 2 * kTrialBytes) {
        Encoder trial(
            {values_.bytes.subspan(count_ / 2 * width_, kTrialBytes), width_},
            type_, effort_, depth_);
        NDWIRE_ASSIGN_OR_RETURN(
            const size_t tried,
            splits ? trial.SplitZstdSize(rival) : trial.WriteZstd(rival));
        // More history gives more matches, if there were any.
        const double promise =
            static_cast<double>(tried) / kTrialBytes * values_.bytes.size();
        if (promise > (tried < kTrialBytes / 16 ? 4 : 1.0) * size) continue;
      }
      NDWIRE_ASSIGN_OR_RETURN(const size_t rival_size, (this->*write)(rival));
      if (rival_size + size / 40 >= size) continue;
      size = rival_size;
      std::memcpy(out.data(), rival.data(), size);
    }
    return size;
  }

  OutCursor Start(Method method, std::span<uint8_t> out) const {
    OutCursor cursor(out.first(values_.bytes.size()));
    cursor.Put(static_cast<uint8_t>(method), 1);
    return cursor;
  }
  static size_t Finish(const OutCursor& cursor, std::span<uint8_t> out) {
    return cursor.ok() ? cursor.rest().data() - out.data() : kTooLarge;
  }

  absl::StatusOr<size_t> WritePlanes(const PlanePlan& plan,
                                     std::span<uint8_t> out) {
    if (plan.bits >= 8 * width_) return kTooLarge;
    OutCursor cursor = Start(Method::kPlanes, out);
    NDWIRE_ASSIGN_OR_RETURN(const size_t misses,
                            EncodePlanes(plan.code, values_.bytes, cursor));
    const size_t size = Finish(cursor, out);
    const bool misled = 8.0F * size > (plan.bits * 1.01F + 0.05F) * count_ &&
                        misses > count_ / 512;
    if (!misled && cursor.ok()) return size;
    NDWIRE_ASSIGN_OR_RETURN(const PlanePlan exact,
                            PlanPlanes(values_, count_, type_.dtype, effort_));
    cursor = Start(Method::kPlanes, out);
    NDWIRE_RETURN_IF_ERROR(
        EncodePlanes(exact.code, values_.bytes, cursor).status());
    return Finish(cursor, out);
  }

  absl::StatusOr<size_t> WriteZstd(std::span<uint8_t> out) {
    out[0] = static_cast<uint8_t>(Method::kZstd);
    NDWIRE_ASSIGN_OR_RETURN(const size_t size,
                            ZstdEncode(values_.bytes, effort_.zstd_level,
                                       std::as_writable_bytes(out.subspan(1))));
    return 1 + size;
  }

  // Appends a chunk, with its size before it unless `last`.
  absl::Status Append(Values values, ChunkType type, bool last, bool predicted,
                      OutCursor& cursor) {
    uint8_t* const prefix = cursor.Take(last ? 0 : sizeof(uint32_t));
    if (!cursor.ok()) return absl::OkStatus();
    Encoder inner(values, type, effort_, depth_ + 1);
    inner.predicted_ = predicted;
    NDWIRE_ASSIGN_OR_RETURN(const size_t size,
                            inner.Encode({cursor.rest().data(),
                                          LosslessBound(values.bytes.size())}));
    if (!last) StoreLittle<uint32_t>(size, prefix);
    cursor.Take(size);
    return absl::OkStatus();
  }

  struct Sparse {
    Values bitmap;
    Values others;
  };
  absl::StatusOr<Sparse> Gather(const Values& values, uint64_t common) {
    const size_t bitmap_size = PackedSize(values.count(), 1);
    NDWIRE_ASSIGN_OR_RETURN(
        const std::span room,
        scratch_.inner.Get(bitmap_size + values.bytes.size() +
                           2 * simd::kSlack));
    const std::span others = room.subspan(bitmap_size + simd::kSlack);
    const size_t count =
        simd::GatherOthers(values.bytes.data(), values.count(), width_, common,
                           AsOctets(room).data(), AsOctets(others).data());
    return Sparse{{room.first(bitmap_size), 1},
                  {others.first(count * width_), width_}};
  }

  absl::StatusOr<size_t> WriteSparse(uint64_t common, std::span<uint8_t> out) {
    NDWIRE_ASSIGN_OR_RETURN(const Sparse sparse, Gather(values_, common));
    OutCursor cursor = Start(Method::kSparse, out);
    cursor.Put(common, width_);
    const size_t row = type_.row % 8 == 0 ? type_.row / 8 : 0;
    NDWIRE_RETURN_IF_ERROR(
        Append(sparse.bitmap, {kIntegers, row}, false, predicted_, cursor));
    NDWIRE_RETURN_IF_ERROR(
        Append(sparse.others, {type_.dtype}, true, predicted_, cursor));
    return Finish(cursor, out);
  }

  absl::StatusOr<size_t> WritePredicted(Predictor predictor,
                                        std::span<uint8_t> out) {
    NDWIRE_ASSIGN_OR_RETURN(const std::span residuals,
                            scratch_.inner.Get(values_.bytes.size()));
    simd::Predict(values_.bytes.data(), 0, count_, width_, predictor,
                  residuals.data());
    OutCursor cursor = Start(Method::kPredicted, out);
    cursor.Put(predictor.above << 1 | (predictor.left ? 1 : 0),
               sizeof(uint32_t));
    NDWIRE_RETURN_IF_ERROR(
        Append({residuals, width_}, {kIntegers}, true, true, cursor));
    return Finish(cursor, out);
  }

  // The byte planes, one after another.
  absl::StatusOr<std::span<const std::byte>> Shuffle() {
    const size_t stride = count_ + simd::kSlack;
    NDWIRE_ASSIGN_OR_RETURN(const std::span room,
                            scratch_.inner.Get(stride * width_));
    uint8_t* planes[kMaxWidth];
    for (int p = 0; p < width_; ++p) planes[p] = &AsOctets(room)[p * stride];
    simd::SplitPlanes(values_.bytes.data(), count_, {.width = width_}, planes);
    return room;
  }

  absl::StatusOr<size_t> SplitZstdSize(std::span<uint8_t> out) {
    NDWIRE_ASSIGN_OR_RETURN(const std::span planes, Shuffle());
    size_t size = 0;
    for (int p = 0; p < width_; ++p) {
      NDWIRE_ASSIGN_OR_RETURN(
          const size_t plane,
          ZstdEncode(planes.subspan(p * (count_ + simd::kSlack), count_), 1,
                     std::as_writable_bytes(out)));
      size += plane;
    }
    return size;
  }

  absl::StatusOr<size_t> WriteSplit(std::span<uint8_t> out) {
    NDWIRE_ASSIGN_OR_RETURN(const std::span planes, Shuffle());
    OutCursor cursor = Start(Method::kSplit, out);
    for (int p = 0; p < width_; ++p) {
      const std::span plane =
          planes.subspan(p * (count_ + simd::kSlack), count_);
      NDWIRE_RETURN_IF_ERROR(Append({plane, 1},
                                    {kIntegers, type_.row, type_.sheet},
                                    p + 1 == width_, predicted_, cursor));
    }
    return Finish(cursor, out);
  }

  static constexpr DType kIntegers = DType::kUint8;

  Values values_;
  int width_;
  size_t count_;
  ChunkType type_;
  const Effort& effort_;
  int depth_;
  bool predicted_ = false;
  Scratches& scratch_;
};

}  // namespace

size_t LosslessBound(size_t size) { return ZstdBound(size) + size / 8 + 1024; }

absl::StatusOr<size_t> EncodeLossless(const ChunkType& type,
                                      const Effort& effort,
                                      std::span<const std::byte> values,
                                      std::span<std::byte> out) {
  const int width = ValueWidth(type.dtype);
  const size_t parts = IsText(type.dtype) ? 1 : DTypeSize(type.dtype) / width;
  const ChunkType of_parts = {Info(type.dtype).component, type.row * parts,
                              type.sheet * parts};
  return Encoder({values, width}, of_parts, effort, 0).Encode(AsOctets(out));
}

}  // namespace ndwire
