// The kernel that turns the codes of a lossy chunk into values. Any codes are
// safe, since the host has checked their number.

#ifndef NDWIRE_SRC_CUDA_KERNELS_DEQUANTIZE_H_
#define NDWIRE_SRC_CUDA_KERNELS_DEQUANTIZE_H_

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "src/cuda/jobs.h"
#include "src/cuda/kernels/block.h"
#include "src/cuda/kernels/lanes.h"
#include "src/scalar/dequantize.h"
#include "src/scalar/grid.h"
#include "src/scalar/predict.h"
#include "src/scalar/trellis.h"

namespace ndwire::cuda {

// Of float16 or bfloat16.
NDWIRE_DEVICE uint16_t Narrow(float value, FloatType type) {
  if (type == FloatType::kBfloat16) return EncodeBfloat16(value);
  return value == value ? NarrowHalf(value) : EncodeFloat16(value);
}

// Writes as many of the four as are `left`.
template <typename E>
NDWIRE_DEVICE void StoreQuad(const Quad<E>& quad, uint32_t left,
                             std::byte* out) {
  if (left >= 4 && reinterpret_cast<uintptr_t>(out) % sizeof(quad) == 0) {
    return Write(quad, out);
  }
  NDWIRE_UNROLL
  for (uint32_t i = 0; i < 4; ++i) {
    if (i < left) Write(quad.elements[i], out + i * sizeof(E));
  }
}

// Makes the values from `index` on by `value(0)` to `value(3)`.
template <typename Value>
NDWIRE_DEVICE void StoreValues(const DequantizeBlockJob& job, uint32_t index,
                               uint32_t left, Value value) {
  const Quad<float> floats = {{value(0), value(1), value(2), value(3)}};
  if (job.type == FloatType::kFloat32) {
    return StoreQuad(floats, left, job.out + 4 * index);
  }
  const auto narrow = [&](FloatType type) -> Quad<uint16_t> {
    return {{Narrow(floats.elements[0], type), Narrow(floats.elements[1], type),
             Narrow(floats.elements[2], type),
             Narrow(floats.elements[3], type)}};
  };
  StoreQuad(job.type == FloatType::kBfloat16 ? narrow(FloatType::kBfloat16)
                                             : narrow(FloatType::kFloat16),
            left, job.out + 2 * index);
}

// The levels of a format that looks them up, in shared memory.
struct LevelTable {
  template <typename F>
  NDWIRE_DEVICE void Fill(Block& block) {
    if constexpr (requires { requires F::kHasTable; }) {
      block.ForEach([&](int thread) {
        if (thread != 0) return;
        NDWIRE_UNROLL
        for (int8_t code = 0; code < 16; ++code) levels[code] = F::Level(code);
      });
    }
  }

  // As blocks::BlockValue, for value `lane` of a group.
  template <typename F>
  NDWIRE_DEVICE float Value(const uint8_t* bytes, int group, int lane,
                            float tensor_scale) const {
    const blocks::LoadHalf half;
    const int8_t code = F::Code(bytes, group, lane);
    const float value = (F::kHasTable ? levels[code] : code) *
                        blocks::FullScale<F>(bytes, group, tensor_scale, half);
    if constexpr (F::kHasOffset) return value + F::Offset(bytes, group, half);
    return value;
  }

  float levels[16];
};

// A quad that passes the end of a row reads up to three bytes beyond it.
template <typename F>
NDWIRE_DEVICE void DequantizeBlocks(const DequantizeBlockJob& job,
                                    Block& block) {
  auto& table = block.shared<LevelTable>();
  table.Fill<F>(block);
  const BlockRows& layout = job.layout;
  constexpr uint32_t kHead = F::kFormat == BlockFormat::kNvfp4 ? 4 : 0;
  const uint8_t* const chunk =
      View(job.codes, kHead + layout.rows * layout.row_bytes + 3);
  const float tensor_scale = kHead != 0 ? blocks::LoadFloat(chunk) : 1;
  const uint32_t row_quads = (layout.columns + 3) / 4;
  const uint32_t end =
      std::min(job.first_quad + job.QuadsOf(job.kind), layout.rows * row_quads);
  const auto start_of = [&](uint32_t row, uint32_t column) {
    if constexpr (F::kValues > 1) column = column / F::kValues * F::kBytes;
    return kHead + row * layout.row_bytes + column;
  };
  block.Privately([&](int thread) {
    // A thread's loads follow one another, so the first brings all near.
    if (const uint32_t quad = job.first_quad + 16 * thread; quad < end) {
      Prefetch(job.codes + start_of(quad / row_quads, quad % row_quads * 4));
    }
    NDWIRE_ROLLED
    for (uint32_t quad = job.first_quad + thread; quad < end;
         quad += kThreads) {
      const uint32_t row = layout.rows == 1 ? 0 : quad / row_quads;
      const uint32_t column = 4 * (quad - row * row_quads);
      StoreValues(job, row * layout.columns + column, layout.columns - column,
                  [&](int i) {
                    if constexpr (F::kValues == 1) {
                      return blocks::DequantizeAt<F>(chunk, layout.row_bytes,
                                                     row, column + i);
                    } else {
                      return table.Value<F>(
                          chunk + start_of(row, column),
                          column % F::kValues / blocks::kGroup,
                          column % blocks::kGroup + i, tensor_scale);
                    }
                  });
    }
  });
}

template <typename Code>
NDWIRE_DEVICE void DequantizeUniform(const DequantizeBlockJob& job,
                                     int thread) {
  const uint32_t end =
      std::min(4 * (job.first_quad + job.QuadsOf(job.kind)), job.count);
  for (uint32_t i = 4 * (job.first_quad + thread); i < end; i += 4 * kThreads) {
    const auto codes = Read<Quad<Code>>(job.codes + i * sizeof(Code));
    StoreValues(job, i, end - i, [&](int lane) {
      return GridValue(UnZigZag<uint32_t>(codes.elements[lane]), job.centre,
                       job.step);
    });
  }
}

// A thread follows four columns of a strip.
NDWIRE_DEVICE void DequantizeTrellis(const DequantizeBlockJob& job,
                                     int thread) {
  constexpr uint32_t kTeam = kTrellisLanes / 4;
  constexpr uint32_t kAhead = 4;
  const uint32_t strip = 4 * job.first_quad + thread / kTeam * kTrellisStrip;
  const uint32_t end = std::min<uint32_t>(strip + kTrellisStrip, job.count);
  int32_t states[4] = {};
  for (uint32_t first = strip + thread % kTeam * 4; first < end;
       first += kAhead * kTrellisLanes) {
    Quad<uint16_t> codes[kAhead] = {};
    NDWIRE_UNROLL
    for (uint32_t k = 0, i = first; k < kAhead; ++k, i += kTrellisLanes) {
      if (i < end) codes[k] = Read<Quad<uint16_t>>(job.codes + 2 * i);
    }
    NDWIRE_UNROLL
    for (uint32_t k = 0, i = first; k < kAhead; ++k, i += kTrellisLanes) {
      if (i >= end) continue;
      StoreValues(job, i, end - i, [&](int lane) {
        const int32_t point =
            TrellisPoint(codes[k].elements[lane], states[lane]);
        states[lane] = NextTrellisState(states[lane], point);
        return TrellisValue(point, job.centre, job.step);
      });
    }
  }
}

NDWIRE_DEVICE void Dequantize(const DequantizeJob& all, Block& block) {
  using Kind = DequantizeBlockJob::Kind;
  const auto job = Read<DequantizeBlockJob>(all.blocks + block.index());
  if (job.kind == Kind::kBlocks) {
    return blocks::VisitFormat(job.layout.format, [&](auto format) {
      DequantizeBlocks<decltype(format)>(job, block);
    });
  }
  block.ForEach([&](int thread) {
    if (job.kind == Kind::kTrellis) return DequantizeTrellis(job, thread);
    WithElement<uint32_t>(job.code_width, [&](auto code) {
      DequantizeUniform<decltype(code)>(job, thread);
    });
  });
  block.Privately([&](int thread) {
    const uint32_t halves = job.type == FloatType::kFloat32 ? 2 : 1;
    for (uint32_t i = thread; i < job.kept * halves; i += kThreads) {
      const auto position = Read<uint32_t>(job.kept_positions + i / halves);
      Write(Read<uint16_t>(job.kept_values + 2 * i),
            job.out + 2 * (position * halves + i % halves));
    }
  });
}

}  // namespace ndwire::cuda

#endif  // NDWIRE_SRC_CUDA_KERNELS_DEQUANTIZE_H_
