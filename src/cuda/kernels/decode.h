// The kernel that decodes a block of the plane coder. Its bytes are untrusted.

#ifndef NDWIRE_SRC_CUDA_KERNELS_DECODE_H_
#define NDWIRE_SRC_CUDA_KERNELS_DECODE_H_

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "src/cuda/jobs.h"
#include "src/cuda/kernels/block.h"
#include "src/cuda/kernels/decode_levels.h"
#include "src/cuda/kernels/plane_rows.h"
#include "src/scalar/planes.h"

namespace ndwire::cuda {

struct DecodeShared {
  static constexpr size_t Size(int coded_planes) {
    return offsetof(DecodeShared, planes) + coded_planes * sizeof(PlaneRows);
  }

  DecodeChunkJob chunk;
  // The position of each plane's fields.
  uint32_t fields[kMaxWidth];
  LevelTables tables;
  PlaneRows planes[kMaxCodedPlanes];
};

// Four fields, from the low bits of `packed`, each in its place in a byte.
NDWIRE_DEVICE uint32_t PlaceFields(uint32_t packed, PlaneForm form) {
  constexpr uint32_t kOnes = 0x01010101;
  const uint32_t halves =
      Permute(packed, packed << (16 - 2 * form.bits), 0x7610);
  const uint32_t bytes = Permute(halves, halves << (8 - form.bits), 0x7250) &
                         kOnes * ((1U << form.bits) - 1);
  const uint32_t wrapped = kOnes * ((1U << form.shift) - 1);
  return (bytes << form.shift & ~wrapped) |
         (bytes >> (8 - form.shift) & wrapped);
}

// Alignment::Undo for all the values in a word at once.
template <typename T>
NDWIRE_DEVICE uint32_t UndoEach(const Alignment& alignment, uint32_t word) {
  constexpr int kBits = 8 * sizeof(T);
  constexpr uint32_t kMax = (1U << kBits) - 1;
  constexpr uint32_t kOnes = ~0U / kMax;
  constexpr uint32_t kTops = kOnes << (kBits - 1);
  const uint32_t low = kOnes * (kMax >> alignment.rotation);
  word = (word >> alignment.rotation & low) |
         (word << (kBits - alignment.rotation) & ~low);
  const uint32_t bias = kOnes * static_cast<uint32_t>(alignment.bias);
  if ((alignment.sign_drop | bias) == 0) return word;
  const uint32_t differ = (word ^ word << alignment.sign_drop) & kTops;
  word ^= differ ^ differ >> alignment.sign_drop;
  return ((word & ~kTops) + (bias & ~kTops)) ^ ((word ^ bias) & kTops);
}

// From four bytes of each of four planes, a word for each of the values.
NDWIRE_DEVICE Words4 Transpose(uint32_t a, uint32_t b, uint32_t c, uint32_t d) {
  const uint32_t low[] = {Permute(a, b, 0x5140), Permute(a, b, 0x7362)};
  const uint32_t high[] = {Permute(c, d, 0x5140), Permute(c, d, 0x7362)};
  return {{Permute(low[0], high[0], 0x5410), Permute(low[0], high[0], 0x7632),
           Permute(low[1], high[1], 0x5410), Permute(low[1], high[1], 0x7632)}};
}

// Joins the planes into values of T. A warp stores 512 adjacent bytes at once.
template <typename T>
class Joiner {
 public:
  NDWIRE_DEVICE Joiner(const DecodeShared& shared, const CodedBlock& in)
      : shared_(shared), in_(in), alignment_(shared.chunk.form.alignment) {}

  NDWIRE_DEVICE void Join(const DecodeBlockJob& job, int thread) const {
    const bool aligned = reinterpret_cast<uintptr_t>(job.out) % 16 == 0;
    for (uint32_t i = thread * kStep; i < job.count; i += kThreads * kStep) {
      uint32_t bytes[kWidth][kQuads];
      NDWIRE_UNROLL
      for (int p = 0; p < kWidth; ++p) Gather(p, i, bytes[p]);
      Words4 vectors[kVectors];
      Interleave(bytes, vectors);
      std::byte* const out = job.out + i * kWidth;
      if (aligned && i + kStep <= job.count) {
        NDWIRE_UNROLL
        for (int v = 0; v < kVectors; ++v) Write(vectors[v], out + 16 * v);
        continue;
      }
      using Part = std::conditional_t<kWidth == 8, uint32_t, T>;
      NDWIRE_UNROLL
      for (uint32_t at = 0; at < kStep * kWidth; at += sizeof(Part)) {
        const uint32_t word = vectors[at / 16].words[at / 4 % 4];
        if (i + at / kWidth < job.count) {
          Write(static_cast<Part>(word >> 8 * (at % 4)), out + at);
        }
      }
    }
  }

 private:
  static constexpr int kWidth = sizeof(T);
  static constexpr int kQuads = kWidth < 4 ? 4 / kWidth : 1;
  static constexpr uint32_t kStep = 4 * kQuads;
  static constexpr int kVectors = kStep * kWidth / 16;

  // The bytes of plane `p` from value `i` on.
  NDWIRE_DEVICE void Gather(int p, uint32_t i, uint32_t* quads) const {
    const PlaneForm form = shared_.chunk.form.planes[p];
    const uint32_t position = shared_.fields[p] + i * form.bits;
    if (form.bits == 8) return in_.ReadWords<kQuads>(position, quads);
    NDWIRE_UNROLL
    for (int q = 0; q < kQuads; ++q) {
      quads[q] = form.code >= 0 ? shared_.planes[form.code].quad(i + 4 * q)
                                : form.fill * 0x01010101U;
    }
    if (form.bits == 0) return;
    NDWIRE_UNROLL
    for (int q = 0; q < kQuads; ++q) {
      quads[q] |= PlaceFields(in_.WordAt(position + 4 * q * form.bits), form);
    }
  }

  NDWIRE_DEVICE void Interleave(const uint32_t (&b)[kWidth][kQuads],
                                Words4* out) const {
    if constexpr (kWidth >= 4) {
      const Words4 low = Transpose(b[0][0], b[1][0], b[2][0], b[3][0]);
      const Words4 high = Transpose(b[kWidth - 4][0], b[kWidth - 3][0],
                                    b[kWidth - 2][0], b[kWidth - 1][0]);
      NDWIRE_UNROLL
      for (int i = 0; i < 4; ++i) {
        const uint64_t value = alignment_.Undo(
            static_cast<T>(uint64_t{high.words[i]} << 32 | low.words[i]));
        NDWIRE_UNROLL
        for (int part = 0; part < kVectors; ++part) {
          const int at = i * kVectors + part;
          out[at / 4].words[at % 4] = static_cast<uint32_t>(value >> 32 * part);
        }
      }
    } else {
      NDWIRE_UNROLL
      for (int i = 0; i < 4; ++i) {
        const uint32_t word = kWidth == 1
                                  ? b[0][i % kQuads]
                                  : Permute(b[0][i / 2], b[kWidth - 1][i / 2],
                                            i % 2 == 0 ? 0x5140 : 0x7362);
        out->words[i] = UndoEach<T>(alignment_, word);
      }
    }
  }

  const DecodeShared& shared_;
  const CodedBlock& in_;
  const Alignment alignment_;
};

// Threads apply them at once, so their positions must ascend, as the encoder's
// do. The host takes any others.
NDWIRE_DEVICE void ApplyMisses(const DecodeBlockJob& job, int width,
                               CodedBlock in, int thread) {
  const uint32_t bytes = sizeof(uint16_t) + width;
  const uint32_t count = in.bytes_left() / bytes;
  bool sound = count * bytes == in.bytes_left();
  const uint32_t start = in.Take(0, 0);
  for (uint32_t miss = thread; miss < count; miss += kThreads) {
    const uint32_t at = start + 8 * miss * bytes;
    const uint32_t i = in.WordAt(at) & 0xFFFF;
    sound = sound && i < job.count &&
            (miss == 0 || (in.WordAt(at - 8 * bytes) & 0xFFFF) < i);
    NDWIRE_ROLLED
    for (int p = 0; sound && p < width; ++p) {
      Write<uint8_t>(in.WordAt(at + 16 + 8 * p), job.out + i * width + p);
    }
  }
  if (!sound) Write<uint8_t>(1, job.refused);
}

NDWIRE_DEVICE void DecodeBlock(const DecodeJob& all, Block& block) {
  auto& shared = block.shared<DecodeShared>();
  const auto job = Read<DecodeBlockJob>(all.blocks + block.index());
  block.ForEach([&](int thread) {
    // Each level's place depends on the last, so its bytes must be near by
    // then.
    for (uint32_t at = 128 * thread; at < job.size; at += 128 * kThreads) {
      Prefetch(job.coded + at);
    }
    const auto* const words =
        reinterpret_cast<const uint32_t*>(all.chunks + job.chunk_job);
    CopyWords(
        thread, [&](uint32_t i) { return Read<uint32_t>(words + i); },
        shared.chunk);
  });

  const ChunkForm& form = shared.chunk.form;
  const int width = form.alignment.width;
  CodedBlock in(job.coded, job.size);
  // Whole planes come first. Thread p keeps the position of plane p.
  PerThread<uint32_t> fields;
  NDWIRE_ROLLED
  for (int turn = 0; turn < 2 * width && in.ok(); ++turn) {
    const int p = turn & (width - 1);
    const PlaneForm plane = form.planes[p];
    if ((plane.bits == 8) != (turn < width)) continue;
    const uint32_t position = in.Take(job.count, plane.bits);
    block.Privately([&](int thread) {
      if (thread == p) fields[thread] = position;
    });
    if (plane.code < 0) continue;
    LevelDecoder(shared.chunk.codes[plane.code], shared.tables,
                 shared.planes[plane.code])
        .Decode(job.count, in, block);
  }
  if (!in.ok()) {
    block.Privately([&](int thread) {
      if (thread == 0) Write<uint8_t>(1, job.refused);
    });
    return;
  }
  block.ForEach([&](int thread) {
    if (thread < width) shared.fields[thread] = fields[thread];
  });
  block.ForEach([&](int thread) {
    if (width == 2) return Joiner<uint16_t>(shared, in).Join(job, thread);
    if (width == 4) return Joiner<uint32_t>(shared, in).Join(job, thread);
    if (width == 1) return Joiner<uint8_t>(shared, in).Join(job, thread);
    Joiner<uint64_t>(shared, in).Join(job, thread);
  });
  if (in.bytes_left() == 0) return;
  block.Privately([&](int thread) { ApplyMisses(job, width, in, thread); });
}

}  // namespace ndwire::cuda

#endif  // NDWIRE_SRC_CUDA_KERNELS_DECODE_H_
