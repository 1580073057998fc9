// Writing a lossless chunk by a given method. lossless_encoder.cc chooses
// which.

#ifndef NDWIRE_SRC_CODEC_METHOD_WRITERS_H_
#define NDWIRE_SRC_CODEC_METHOD_WRITERS_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "absl/status/statusor.h"
#include "src/codec/codec.h"
#include "src/codec/effort.h"
#include "src/codec/lossless.h"
#include "src/codec/plane_planner.h"
#include "src/codec/sample.h"

namespace ndwire {

// Stands for any type that is coded as plain integers of the values' width.
inline constexpr DType kIntegers = DType::kUint8;

// A chunk to encode, outer or inner.
struct Chunk {
  // Each depth has its own working memory, valid until the next call for that
  // use.
  enum class Use : uint8_t { kSample, kResidualSample, kInner, kRival };
  absl::StatusOr<std::span<std::byte>> Room(Use use, size_t size) const;

  size_t size() const { return values.bytes.size(); }
  bool can_nest() const { return depth + 1 < kMaxNesting; }

  Values values;
  ChunkType type;
  const Effort* effort;
  int depth = 0;
  // Whether it lies within a predicted chunk.
  bool residuals = false;
};

// Every writer needs this much of `out` for `size` bytes of values.
size_t WriterRoom(size_t size);

// Writers return the size written, or this if they would not make the values
// smaller.
inline constexpr size_t kTooLarge = SIZE_MAX / 256;
using Written = absl::StatusOr<size_t>;

// By the best method. Never kTooLarge.
Written WriteChunk(const Chunk& chunk, std::span<uint8_t> out);

// The method's byte, then `bytes`.
size_t WriteVerbatim(Method method, std::span<const std::byte> bytes,
                     std::span<uint8_t> out);
Written WriteZstd(const Chunk& chunk, int level, std::span<uint8_t> out);
Written WritePlanes(const Chunk& chunk, const PlanePlan& plan,
                    std::span<uint8_t> out);

// For a writer on a GPU, which has `sample`, from TakeSample, but cannot read
// the chunk's values. The plan if WriteChunk would write planes by it at once.
absl::StatusOr<std::optional<PlanePlan>> PlanWeights(const Chunk& chunk,
                                                     const Values& sample);
// Whether WritePlanes plans again after so many misses in `size` bytes.
bool Misled(const PlanePlan& plan, size_t count, size_t misses, size_t size);

// These need can_nest().
Written WriteSparse(const Chunk& chunk, uint64_t common,
                    std::span<uint8_t> out);
Written WritePredicted(const Chunk& chunk, Predictor predictor,
                       std::span<uint8_t> out);
Written WriteSplit(const Chunk& chunk, std::span<uint8_t> out);
Written WritePieces(const Chunk& chunk, std::span<uint8_t> out);

// What the inner chunks would hold, for estimates. Both take Use::kInner.
struct SparseParts {
  Values bitmap;
  Values others;
};
absl::StatusOr<SparseParts> GatherSparse(const Chunk& chunk,
                                         const Values& values, uint64_t common);
using BytePlanes = std::array<Values, kMaxWidth>;
absl::StatusOr<BytePlanes> SplitBytes(const Chunk& chunk);

}  // namespace ndwire

#endif  // NDWIRE_SRC_CODEC_METHOD_WRITERS_H_
