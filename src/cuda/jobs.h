// What the host tells the kernels: plain structs, and a launch for each.

#ifndef NDWIRE_SRC_CUDA_JOBS_H_
#define NDWIRE_SRC_CUDA_JOBS_H_

#include <cstddef>
#include <cstdint>

#include "src/scalar/arithmetic.h"
#include "src/scalar/block_format.h"
#include "src/scalar/narrow_float.h"
#include "src/scalar/planes.h"
#include "src/scalar/trellis.h"

namespace ndwire::cuda {

// Of every block.
inline constexpr int kThreadsLog = 8;
inline constexpr int kThreads = 1 << kThreadsLog;

struct Grid {
  uint32_t blocks;
  void* stream;
};

// A cudaError_t, for Check.
enum class [[nodiscard]] Error : int {};

// Ops.

// A real element type, as values that a kernel can read.
struct Format {
  enum class Kind : uint8_t {
    kBool,
    kSigned,
    kUnsigned,
    kFloat16,
    kBfloat16,
    kFloat32,
    kFloat64,
    kByteFloat,
    kByteFloatUnsignedZero,
    kE8m0,
  };

  Kind kind;
  uint8_t size;
  uint8_t bits;
  FloatFormat byte_float;
};

// What a kernel computes in. One kernel of each serves all element types.
enum class Domain : uint8_t { kFloat, kDouble, kInt32, kInt64, kUint64 };

// A thread holds this many groups of four neighbours.
constexpr int QuadsOf(size_t value_size) { return value_size == 4 ? 4 : 2; }

inline constexpr int kMaxLoops = 6;

struct Array {
  // If null, every element has the bits `constant`.
  std::byte* data;
  uint64_t constant;
  Format format;
  // Whether every quad along the first loop is contiguous and aligned.
  bool vectors;
  int64_t strides[kMaxLoops];  // In bytes.
};

enum class MapOp : uint8_t {
  // The first six are those of Arithmetic.
  kCopy = static_cast<uint8_t>(Arithmetic::kMaximum) + 1,
  kSwap,
  kEither,  // Whether a or b is not 0.
  // These two read `first` and `second`.
  kClip,
  kRamp,
  // For these two, `b` is an array of Affine.
  kQuantize,
  kDequantize,
};

// out = op(a, b). Blocks take tiles of the first two loops.
struct MapJob {
  MapOp op;
  // Of the threads that lie along a row.
  uint8_t across_log;
  // Whether a thread's quads follow one another along a row, or else down.
  bool along;
  uint8_t loops;
  uint32_t tiles_across;
  uint32_t tiles_down;
  int64_t extents[kMaxLoops];
  // The bits of two numbers of the domain.
  uint64_t first;
  uint64_t second;
  Array out;
  Array a;
  Array b;
};

Error Launch(const MapJob& job, Domain domain, Grid grid);
// Multiplies or divides. The domain is that of the parts, and no array is
// constant.
Error LaunchComplex(const MapJob& job, Domain domain, Grid grid);

// Loop 0 of `in` is reduced, in segments, and loops 1 and 2 are kept. The
// results are dense: a value of the domain for each segment of each output.
struct ReduceJob {
  Arithmetic op;
  // Of the threads that share a segment.
  uint8_t team_log;
  // Whether those are neighbours, or else the threads of neighbouring outputs.
  bool by_rows;
  uint32_t segments;
  int64_t segment;  // Its terms, a multiple of 4.
  int64_t extents[3];
  Array in;
  std::byte* out;
};

// For a domain of 8 bytes.
Error Launch(const ReduceJob& job, Domain domain, Grid grid);
// The same with Moments for results.
Error LaunchMoments(const ReduceJob& job, Grid grid);

// The plane coder. A block of threads takes a block of values.

// Each takes 17 KiB of shared memory.
inline constexpr int kMaxCodedPlanes = 2;
// A kernel may read this far past the end of a coded block.
inline constexpr size_t kReadSlack = 64;

struct PlaneForm {
  uint8_t bits;  // Of the field.
  uint8_t shift;
  uint8_t fill;
  int8_t code;  // Which of the chunk's, or -1.
};

struct ChunkForm {
  Alignment alignment;
  PlaneForm planes[kMaxWidth];
};

struct LevelForm {
  uint8_t bits;
  bool one_parent;
  uint16_t leaves;
};

struct DecodeCode {
  uint32_t depth;
  LevelForm levels[15];
  // By rank, and shifted above the field.
  uint8_t symbols[256];
};

struct DecodeChunkJob {
  ChunkForm form;
  DecodeCode codes[kMaxCodedPlanes];
};

struct alignas(16) DecodeBlockJob {
  const std::byte* coded;
  std::byte* out;  // Aligned to the width.
  uint32_t size;
  uint16_t count;
  uint16_t chunk_job;
  // Set to 1 if the block is damaged, or is of a kind left to the host.
  uint8_t* refused;
};

struct DecodeJob {
  const DecodeChunkJob* chunks;
  const DecodeBlockJob* blocks;
  // The most that any of the chunks has.
  int coded_planes;
};

Error Launch(const DecodeJob& job, Grid grid);

struct EncodeCode {
  // In `levels`, of a symbol that the code lacks.
  static constexpr uint8_t kMiss = 0x80;

  uint32_t depth;
  uint8_t bits[16];
  // By symbol: its digits, the first lowest, and how many they are.
  uint32_t paths[256];
  uint8_t levels[256];
};

// Block i goes to `out + i * room`, which is aligned to 16.
struct EncodeJob {
  struct Result {
    uint32_t size;  // 0 if it does not fit.
    uint32_t misses;
  };

  const std::byte* values;
  uint32_t count;
  uint32_t room;
  std::byte* out;
  Result* results;
  ChunkForm form;
  EncodeCode codes[kMaxCodedPlanes];
};

Error Launch(const EncodeJob& job, Grid grid);

// Copies lines of kLineBytes, which are aligned to the width of their values.
struct SampleJob {
  static constexpr uint32_t kLineBytes = 64;

  const std::byte* values;
  const uint32_t* starts;
  uint32_t lines;
  std::byte* out;
};

Error Launch(const SampleJob& job, Grid grid);

// The lossy codecs.

// The types whose lossy chunks a GPU codes.
enum class FloatType : uint8_t { kFloat16, kBfloat16, kFloat32 };

// The values of a chunk of a fixed-rate format, taken in rows.
struct BlockRows {
  BlockFormat format = BlockFormat::kQ80;
  uint32_t rows;
  uint32_t columns;
  uint32_t row_bytes;
};

// A block of threads turns codes into the values of a part of a chunk.
struct alignas(16) DequantizeBlockJob {
  enum class Kind : uint8_t { kBlocks, kUniform, kTrellis };

  // Quads of values. A row of kBlocks starts a new one.
  static constexpr uint32_t QuadsOf(Kind kind) {
    return kind == Kind::kTrellis ? kThreads * kTrellisStrip / kTrellisLanes
                                  : 16 * kThreads;
  }

  // Of the whole chunk. Codes of a grid are aligned to 16.
  const std::byte* codes;
  std::byte* out;
  uint32_t count;
  uint32_t first_quad;
  Kind kind;
  FloatType type;
  uint8_t code_width;
  // Of kBlocks.
  BlockRows layout;
  // Of a grid. The part's kept values replace those at distinct positions.
  float centre;
  float step;
  uint32_t kept;
  const uint32_t* kept_positions;
  const std::byte* kept_values;
};

struct DequantizeJob {
  const DequantizeBlockJob* blocks;
};

Error Launch(const DequantizeJob& job, Grid grid);

// A thread takes a block of the format or, if it has none, kRunValues of a row.
// The heads of rows and of the chunk are left to the host.
struct QuantizeJob {
  static constexpr uint32_t kRunValues = 16;

  // Of a block of threads. Not finite if the format cannot hold a value.
  struct Errors {
    double max;
    double squares;
  };

  const std::byte* values;
  FloatType type;
  BlockRows layout;
  // Of each row, or of nvfp4's chunk.
  const float* scales;
  std::byte* out;
  Errors* errors;
};

Error Launch(const QuantizeJob& job, Grid grid);

}  // namespace ndwire::cuda

#endif  // NDWIRE_SRC_CUDA_JOBS_H_
