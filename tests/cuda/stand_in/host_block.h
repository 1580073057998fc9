// src/cuda/kernels/block.h for the CPU. The threads of a block run one after
// another, upward and downward in turn, so that most races change the result.

#ifndef NDWIRE_TESTS_CUDA_STAND_IN_HOST_BLOCK_H_
#define NDWIRE_TESTS_CUDA_STAND_IN_HOST_BLOCK_H_

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>
#include <vector>

#include "src/cuda/jobs.h"
#include "src/scalar/narrow_float.h"
#include "stand_in.h"

#define NDWIRE_DEVICE inline
#define NDWIRE_UNROLL
#define NDWIRE_ROLLED

namespace ndwire::cuda {

template <typename T>
using PerThread = std::array<T, kThreads>;

class Block {
 public:
  Block(uint32_t index, std::byte* shared)
      : index_(index), shared_(shared), downward_(index % 2 != 0) {}

  uint32_t index() const { return index_; }

  template <typename T>
  T& shared() const {
    return *reinterpret_cast<T*>(shared_);
  }

  template <typename Work>
  void ForEach(Work work) {
    downward_ = !downward_;
    for (int i = 0; i < kThreads; ++i) work(downward_ ? kThreads - 1 - i : i);
  }

  template <typename Work>
  void Privately(Work work) {
    ForEach(work);
  }

  template <typename Work>
  uint32_t ExclusiveSum(PerThread<uint32_t>& before, Work work) {
    ForEach([&](int thread) { before[thread] = work(thread); });
    uint32_t sum = 0;
    for (uint32_t& count : before) sum += std::exchange(count, sum);
    return sum;
  }

 private:
  uint32_t index_;
  std::byte* shared_;
  bool downward_;
};

template <typename T>
T Read(const void* from) {
  T value;
  std::memcpy(&value, stand_in::Resolve(from, sizeof(T), alignof(T)),
              sizeof(T));
  return value;
}

template <typename T>
void Write(const T& value, void* to) {
  std::memcpy(stand_in::Resolve(to, sizeof(T), alignof(T)), &value, sizeof(T));
}

inline const uint8_t* View(const std::byte* bytes, size_t size) {
  return reinterpret_cast<const uint8_t*>(stand_in::Resolve(bytes, size, 1));
}

inline void Prefetch(const void* line) { stand_in::Resolve(line, 1, 1); }
inline void AtomicOr(uint32_t& shared, uint32_t bits) { shared |= bits; }
inline int CountOnes(uint32_t bits) { return std::popcount(bits); }
inline int HighestBit(uint32_t bits) { return 31 - std::countl_zero(bits); }
inline uint32_t BitAt(int bit) { return bit < 0 ? 0 : 1U << bit; }

inline uint32_t FunnelRight(uint32_t low, uint32_t high, uint32_t count) {
  return (uint64_t{high} << 32 | low) >> count % 32;
}
inline uint32_t FunnelLeft(uint32_t low, uint32_t high, uint32_t count) {
  return (uint64_t{high} << 32 | low) << count % 32 >> 32;
}

inline uint32_t Permute(uint32_t low, uint32_t high, uint32_t choice) {
  uint32_t word = 0;
  for (int i = 0; i < 4; ++i) {
    word |= ((uint64_t{high} << 32 | low) >> 8 * (choice >> 4 * i & 7) & 0xFF)
            << 8 * i;
  }
  return word;
}

// Like the instructions, these lose the sign and payload of a NaN.
inline float WidenHalf(uint16_t code) {
  return (code & 0x7FFF) > 0x7C00 ? std::bit_cast<float>(0x7FFFFFFF)
                                  : DecodeFloat16(code);
}
inline uint16_t NarrowHalf(float value) {
  return value != value ? 0x7FFF : EncodeFloat16(value);
}

template <auto kKernel, int kResident, typename Job>
Error Start(const Job& job, Grid grid, size_t shared_bytes = 0) {
  static_assert(sizeof(Job) <= 4096,
                "the parameters of a kernel are too large");
  const auto run = [=] {
    for (uint32_t index = grid.blocks; index-- > 0;) {
      // Of the exact size, for AddressSanitizer.
      std::vector<std::byte> shared(shared_bytes, std::byte{0xC3});
      Block block(index, shared.data());
      kKernel(job, block);
    }
  };
  return static_cast<Error>(
      stand_in::Launch(grid.stream, grid.blocks, shared_bytes, run));
}

}  // namespace ndwire::cuda

#endif  // NDWIRE_TESTS_CUDA_STAND_IN_HOST_BLOCK_H_
