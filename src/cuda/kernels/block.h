// All that the kernels use of a GPU. A kernel is a function of a Block. What it
// computes outside ForEach and ExclusiveSum is the same in every thread, and
// must not read what the next of those writes. The tests define these names for
// the CPU (tests/cuda/stand_in), and so run the same kernels.

#ifndef NDWIRE_SRC_CUDA_KERNELS_BLOCK_H_
#define NDWIRE_SRC_CUDA_KERNELS_BLOCK_H_

#ifndef __CUDACC__
#include "host_block.h"  // IWYU pragma: export
#else

#include <cuda_runtime.h>

#include <bit>
#include <cstddef>
#include <cstdint>

#include "src/cuda/jobs.h"

static_assert(CUDART_VERSION >= 13000, "ndwire needs CUDA 13.0 or later");

#define NDWIRE_DEVICE __device__ __forceinline__
// A register array needs constant indices, and so unrolled loops.
#define NDWIRE_UNROLL _Pragma("unroll")
#define NDWIRE_ROLLED _Pragma("unroll 1")

namespace ndwire::cuda {

// A variable of each thread, which only that thread may index.
template <typename T>
struct PerThread {
  NDWIRE_DEVICE T& operator[](int /*thread*/) { return value; }
  T value;
};

class Block {
 public:
  NDWIRE_DEVICE uint32_t index() const { return blockIdx.x; }

  // Not initialized.
  template <typename T>
  NDWIRE_DEVICE T& shared() const {
    extern __shared__ __align__(16) std::byte memory[];
    return *reinterpret_cast<T*>(memory);
  }

  // Runs `work(thread)` in each thread, and waits for all.
  template <typename Work>
  NDWIRE_DEVICE void ForEach(Work work) const {
    work(static_cast<int>(threadIdx.x));
    __syncthreads();
  }

  // The same without waiting, for work whose results no other thread reads.
  template <typename Work>
  NDWIRE_DEVICE void Privately(Work work) const {
    work(static_cast<int>(threadIdx.x));
  }

  // ForEach, where `work` returns a count. Gives each thread the sum of the
  // counts of those before it, and returns the sum of all.
  template <typename Work>
  NDWIRE_DEVICE uint32_t ExclusiveSum(PerThread<uint32_t>& before, Work work) {
    constexpr uint32_t kWarps = kThreads / 32;
    constexpr uint32_t kAll = ~0U;
    // Two sets in turn, so that one barrier is enough.
    __shared__ uint32_t totals[2][kWarps];
    const uint32_t lane = threadIdx.x % 32;
    const uint32_t warp = threadIdx.x / 32;
    const uint32_t own = work(static_cast<int>(threadIdx.x));
    uint32_t sum = own;
    NDWIRE_UNROLL
    for (uint32_t distance = 1; distance < 32; distance *= 2) {
      const uint32_t earlier = __shfl_up_sync(kAll, sum, distance);
      if (lane >= distance) sum += earlier;
    }
    turn_ ^= 1;
    if (lane == 31) totals[turn_][warp] = sum;
    __syncthreads();
    const uint32_t total = lane < kWarps ? totals[turn_][lane] : 0;
    before.value = sum - own + __reduce_add_sync(kAll, lane < warp ? total : 0);
    return __reduce_add_sync(kAll, total);
  }

 private:
  uint32_t turn_ = 0;
};

// Global memory is reached through these alone, at the alignment of T.
template <typename T>
NDWIRE_DEVICE T Read(const void* from) {
  __builtin_assume(__isGlobal(from));
  return *static_cast<const T*>(from);
}

template <typename T>
NDWIRE_DEVICE void Write(const T& value, void* to) {
  __builtin_assume(__isGlobal(to));
  *static_cast<T*>(to) = value;
}

// `size` bytes of global memory, for the arithmetic of src/scalar to read.
NDWIRE_DEVICE const uint8_t* View(const std::byte* bytes, size_t /*size*/) {
  __builtin_assume(__isGlobal(bytes));
  return reinterpret_cast<const uint8_t*>(bytes);
}

NDWIRE_DEVICE void Prefetch(const void* line) {
  asm volatile(
      "prefetch.global.L2 [%0];" ::"l"(__cvta_generic_to_global(line)));
}

NDWIRE_DEVICE void AtomicOr(uint32_t& shared, uint32_t bits) {
  atomicOr(&shared, bits);
}

NDWIRE_DEVICE int CountOnes(uint32_t bits) { return __popc(bits); }
// Of 0 it is -1, which BitAt turns back into 0.
NDWIRE_DEVICE int HighestBit(uint32_t bits) { return 31 - __clz(bits); }
NDWIRE_DEVICE uint32_t BitAt(int bit) { return __funnelshift_lc(0, 1, bit); }

// The low word of high:low shifted right, or the high word of it shifted left,
// by `count % 32`.
NDWIRE_DEVICE uint32_t FunnelRight(uint32_t low, uint32_t high,
                                   uint32_t count) {
  return __funnelshift_r(low, high, count);
}
NDWIRE_DEVICE uint32_t FunnelLeft(uint32_t low, uint32_t high, uint32_t count) {
  return __funnelshift_l(low, high, count);
}

// Each hexadecimal digit of `choice` names one of the eight bytes of high:low.
NDWIRE_DEVICE uint32_t Permute(uint32_t low, uint32_t high, uint32_t choice) {
  return __byte_perm(low, high, choice);
}

// DecodeFloat16 and EncodeFloat16, for all but NaN.
NDWIRE_DEVICE float WidenHalf(uint16_t code) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(code));
  return value;
}
NDWIRE_DEVICE uint16_t NarrowHalf(float value) {
  uint16_t code;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(code) : "f"(value));
  return code;
}

template <auto kKernel, int kResident, typename Job>
__global__ void __launch_bounds__(kThreads, kResident)
    Run(const __grid_constant__ Job job) {
  Block block;
  kKernel(job, block);
}

// Registers are rationed so that `kResident` blocks share a multiprocessor.
template <auto kKernel, int kResident, typename Job>
Error Start(const Job& job, Grid grid, size_t shared_bytes = 0) {
  void* arguments[] = {const_cast<Job*>(&job)};
  return static_cast<Error>(cudaLaunchKernel(
      Run<kKernel, kResident, Job>, grid.blocks, kThreads, arguments,
      shared_bytes, static_cast<cudaStream_t>(grid.stream)));
}

}  // namespace ndwire::cuda

#endif  // __CUDACC__
#endif  // NDWIRE_SRC_CUDA_KERNELS_BLOCK_H_
