// The kernel of every elementwise op, cast and copy.

#ifndef NDWIRE_SRC_CUDA_KERNELS_MAP_H_
#define NDWIRE_SRC_CUDA_KERNELS_MAP_H_

#include <bit>
#include <concepts>
#include <cstdint>

#include "src/cuda/jobs.h"
#include "src/cuda/kernels/block.h"
#include "src/cuda/kernels/lanes.h"
#include "src/scalar/arithmetic.h"

namespace ndwire::cuda {

// The elements of one thread.
template <int kQuads>
class Spot {
 public:
  NDWIRE_DEVICE Spot(const MapJob& job, uint32_t block, int thread)
      : job_(job) {
    const int wide = 4 << job.across_log;
    const int high = kThreads >> job.across_log;
    uint32_t tile_row = 0;
    if (job.loops > 1) {
      tile_row = block / job.tiles_across;
      block -= tile_row * job.tiles_across;
    }
    if (job.loops > 2) {
      outer_ = tile_row / job.tiles_down;
      tile_row -= outer_ * job.tiles_down;
    }
    step_ = job.along ? wide : high;
    column_ = int64_t{block} * (job.along ? wide * kQuads : wide) +
              (4 * thread & (wide - 1));
    row_ = int64_t{tile_row} * (job.along ? high : high * kQuads) +
           (thread >> job.across_log);
    const int64_t columns = job.extents[0] - column_;
    const int64_t rows = job.extents[1] - row_;
    const int last = (kQuads - 1) * step_;
    if (columns >= (job.along ? last : 0) + 4 &&
        rows > (job.along ? 0 : last)) {
      live_ = (1U << 4 * kQuads) - 1;
      return;
    }
    NDWIRE_UNROLL
    for (int q = 0; q < kQuads; ++q) {
      if (rows <= (job.along ? 0 : q * step_)) break;
      live_ |= LiveLanes(columns - (job.along ? q * step_ : 0)) << 4 * q;
    }
  }

  NDWIRE_DEVICE bool empty() const { return live_ == 0; }
  // In a job of one loop.
  NDWIRE_DEVICE int64_t position(int lane) const {
    return column_ + (lane / 4 * step_ + lane % 4);
  }

  NDWIRE_DEVICE Place In(const Array& array) const {
    int64_t offset = column_ * array.strides[0] + row_ * array.strides[1];
    uint32_t rest = outer_;
    NDWIRE_ROLLED
    for (int loop = 2; rest != 0; ++loop) {
      const auto extent = static_cast<uint32_t>(job_.extents[loop]);
      offset += rest % extent * array.strides[loop];
      rest /= extent;
    }
    return {offset, step_ * array.strides[job_.along ? 0 : 1], live_};
  }

 private:
  const MapJob& job_;
  int64_t column_;
  int64_t row_;
  uint32_t outer_ = 0;
  int step_;
  uint32_t live_ = 0;
};

template <typename T>
NDWIRE_DEVICE T NumberOf(uint64_t bits) {
  return std::bit_cast<T>(static_cast<WordOf<T>>(bits));
}

template <Arithmetic kOp, typename T>
NDWIRE_DEVICE void Combine(Lanes<T>& a, const Lanes<T>& b) {
  a.Set([&](int i) {
    // Lanes past the end hold 0.
    constexpr bool kTraps = kOp == Arithmetic::kDivide && std::integral<T>;
    return Apply<kOp, T>(a[i], kTraps && b[i] == 0 ? 1 : b[i]);
  });
}

template <typename T>
NDWIRE_DEVICE void Combine(MapOp op, Lanes<T>& a, const Lanes<T>& b) {
  using enum Arithmetic;
  // clang-format off
  switch (static_cast<Arithmetic>(op)) {
    case kAdd: return Combine<kAdd>(a, b);
    case kSubtract: return Combine<kSubtract>(a, b);
    case kMultiply: return Combine<kMultiply>(a, b);
    case kDivide: return Combine<kDivide>(a, b);
    case kMinimum: return Combine<kMinimum>(a, b);
    case kMaximum: return Combine<kMaximum>(a, b);
  }
  // clang-format on
  a.Set([&](int i) { return a[i] != 0 || b[i] != 0; });
}

template <std::integral T>
NDWIRE_DEVICE T SwapBytes(T value, int size) {
  const auto low = static_cast<uint32_t>(value);
  const auto high = static_cast<uint32_t>(static_cast<uint64_t>(value) >> 32);
  if (sizeof(T) == 4) return Permute(low, 0, 0x0123) >> (32 - 8 * size);
  return uint64_t{Permute(low, 0, 0x0123)} << 32 | Permute(high, 0, 0x0123);
}

NDWIRE_DEVICE void ApplyAffine(const MapJob& job, const Place& place,
                               Lanes<double>& lanes) {
  const auto affine = [&](int i) -> Affine {
    if (job.b.data == nullptr || !place.has(i)) {
      return {NumberOf<double>(job.first), NumberOf<double>(job.second)};
    }
    return Read<Affine>(job.b.data + place.offset + i / 4 * place.step +
                        i % 4 * job.b.strides[0]);
  };
  if (job.op == MapOp::kQuantize) {
    lanes.Set([&](int i) { return QuantizeAffine(lanes[i], affine(i)); });
  } else {
    lanes.Set([&](int i) { return DequantizeAffine(lanes[i], affine(i)); });
  }
}

template <typename T>
NDWIRE_DEVICE void Map(const MapJob& job, Block& block) {
  block.Privately([&](int thread) {
    const Spot<Lanes<T>::kQuads> spot(job, block.index(), thread);
    if (spot.empty()) return;
    const T first = NumberOf<T>(job.first);
    const T second = NumberOf<T>(job.second);
    Lanes<T> lanes = Load<T>(job.a, spot.In(job.a));
    if (job.op < MapOp::kCopy || job.op == MapOp::kEither) {
      Combine(job.op, lanes, Load<T>(job.b, spot.In(job.b)));
    } else if (job.op == MapOp::kClip) {
      lanes.Set([&](int i) { return Clamp(lanes[i], first, second); });
    } else if (sizeof(T) == 8 && job.op == MapOp::kRamp) {
      lanes.Set([&](int i) {
        const auto position = static_cast<T>(spot.position(i));
        return Apply<Arithmetic::kAdd>(
            first, Apply<Arithmetic::kMultiply>(position, second));
      });
    } else if (job.op != MapOp::kCopy) {
      if constexpr (std::integral<T>) {
        lanes.Set(
            [&](int i) { return SwapBytes(lanes[i], job.a.format.size); });
      } else if constexpr (sizeof(T) == 8) {
        ApplyAffine(job, spot.In(job.b), lanes);
      }
    }
    Store(lanes, job.out, spot.In(job.out));
  });
}

template <typename T>
NDWIRE_DEVICE void MapComplex(const MapJob& job, Block& block) {
  block.Privately([&](int thread) {
    const Spot<Lanes<T>::kQuads> spot(job, block.index(), thread);
    const Place places[] = {spot.In(job.out), spot.In(job.a), spot.In(job.b)};
    NDWIRE_ROLLED
    for (int i = 0; i < Lanes<T>::kCount; ++i) {
      if (!places[0].has(i)) continue;
      const auto at = [&](const Array& array, const Place& place) {
        return array.data + place.offset + i / 4 * place.step +
               i % 4 * array.strides[0];
      };
      const auto a = Read<Complex<T>>(at(job.a, places[1]));
      const auto b = Read<Complex<T>>(at(job.b, places[2]));
      Write(static_cast<Arithmetic>(job.op) == Arithmetic::kMultiply
                ? Apply<Arithmetic::kMultiply>(a, b)
                : Apply<Arithmetic::kDivide>(a, b),
            at(job.out, places[0]));
    }
  });
}

}  // namespace ndwire::cuda

#endif  // NDWIRE_SRC_CUDA_KERNELS_MAP_H_
