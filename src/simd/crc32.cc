#include "src/simd/crc32.h"

#include <cstdint>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "src/simd/crc32.cc"
#include "hwy/foreach_target.h"  // Must precede highway.h.
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace ndwire::simd::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3_DL

// x to that power modulo the polynomial, as a carry-less product of reflected
// bits needs it.
constexpr uint64_t Power(size_t exponent) {
  uint32_t power = 0x80000000;
  for (size_t i = 0; i < exponent; ++i) {
    power = power >> 1 ^ ((power & 1) != 0 ? 0xEDB88320 : 0);
  }
  return uint64_t{power} << 1;
}

size_t FoldForCrc32(std::span<const std::byte> bytes, FoldedBytes& folded) {
  constexpr size_t kStep = sizeof(FoldedBytes);
  if (bytes.size() < 4 * kStep) return 0;
  const hn::ScalableTag<uint64_t> d;
  const hn::ScalableTag<uint8_t> d8;
  const auto load = [&](size_t at) HWY_ATTR {
    return BitCast(d, LoadU(d8, reinterpret_cast<const uint8_t*>(&bytes[at])));
  };
  // These move the two halves of each 128 bits on by one step.
  alignas(16) static constexpr uint64_t kShifts[] = {Power(8 * kStep + 32),
                                                     Power(8 * kStep - 32)};
  const auto shifts = LoadDup128(d, kShifts);
  // A CRC starts as if the first 32 bits were inverted.
  const auto inverted = IfThenElseZero(FirstN(d, 1), Set(d, 0xFFFFFFFF));

  hn::Vec<decltype(d)> sums[] = {Xor(load(0), inverted), load(64), load(128),
                                 load(192)};
  size_t done = kStep;
  for (; bytes.size() - done >= kStep; done += kStep) {
    for (size_t i = 0; i < 4; ++i) {
      sums[i] = Xor(Xor(CLMulLower(sums[i], shifts), load(done + 64 * i)),
                    CLMulUpper(sums[i], shifts));
    }
  }
  sums[0] = Xor(sums[0], inverted);
  for (size_t i = 0; i < 4; ++i) {
    StoreU(BitCast(d8, sums[i]), d8,
           reinterpret_cast<uint8_t*>(&folded[64 * i]));
  }
  return done;
}

#else

size_t FoldForCrc32(std::span<const std::byte> /*bytes*/,
                    FoldedBytes& /*folded*/) {
  return 0;
}

#endif

}  // namespace ndwire::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ndwire::simd {

HWY_EXPORT(FoldForCrc32);

size_t FoldForCrc32(std::span<const std::byte> bytes, FoldedBytes& folded) {
  return HWY_DYNAMIC_DISPATCH(FoldForCrc32)(bytes, folded);
}

}  // namespace ndwire::simd
#endif
