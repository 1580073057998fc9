// The jobs that decode many chunks in two launches. The host reads the heads of
// the chunks, with the codec's own parsers, and the kernels read the rest.

#ifndef NDWIRE_SRC_CUDA_DECODE_BATCH_H_
#define NDWIRE_SRC_CUDA_DECODE_BATCH_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "src/codec/codec.h"
#include "src/codec/cursor.h"
#include "src/codec/plane_code.h"
#include "src/cuda/jobs.h"
#include "src/cuda/runtime.h"

namespace ndwire::cuda {

// Host memory that will be copied to the device before the launches.
struct StagedChunk {
  // The chunk's bytes are the first `size`. Add may append to them.
  std::span<std::byte> room;
  size_t size;
  // Where `room` goes: aligned to 16, and followed by kReadSlack bytes.
  const std::byte* on_device;
  // A byte of pinned memory, which a kernel sets if the host has to decode the
  // chunk after all, or tell what is wrong with it.
  uint8_t* refused;
};

class DecodeBatch {
 public:
  // `codes` is device memory aligned to 16. A chunk of a grid takes 16 bytes of
  // it, and twice those of its values, at most.
  explicit DecodeBatch(std::byte* codes) : codes_(codes) {}

  // As DecodeChunk, into device memory. Adds nothing and returns false for a
  // chunk that is left to the host, which a damaged one may be.
  bool Add(const Codec& codec, const ChunkType& type, StagedChunk& chunk,
           std::span<std::byte> out);
  // For values that are not coded.
  void AddCopy(const StagedChunk& chunk, std::byte* out);

  // The jobs are copied to the device too, aligned to 16.
  size_t table_bytes() const;
  void WriteTables(std::byte* to) const;
  absl::Status Launch(const Queue& queue, const std::byte* tables) const;

 private:
  bool AddLossless(const StagedChunk& chunk, std::span<const uint8_t> coded,
                   int width, std::span<std::byte> out, bool outermost = true);
  bool AddPlanes(const StagedChunk& chunk, InCursor in, int width,
                 std::span<std::byte> out);
  bool AddGrid(DType dtype, StagedChunk& chunk, std::span<std::byte> out);
  bool AddBlocks(BlockFormat format, const ChunkType& type,
                 const StagedChunk& chunk, std::span<std::byte> out);
  // Blocks of `code`, each of the size that `next_size(count, last)` gives.
  template <typename NextSize>
  bool AddRuns(const ChunkCode& code, const StagedChunk& chunk, InCursor& in,
               std::span<std::byte> out, NextSize next_size);

  std::byte* codes_;
  int coded_planes_ = 0;
  std::vector<DecodeBlockJob> blocks_;
  std::vector<DequantizeBlockJob> parts_;
  std::vector<DecodeChunkJob> chunks_;
};

}  // namespace ndwire::cuda

#endif  // NDWIRE_SRC_CUDA_DECODE_BATCH_H_
