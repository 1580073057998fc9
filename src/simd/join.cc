#include "src/simd/join.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "src/scalar/little_endian.h"
#include "src/scalar/width.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "src/simd/join.cc"
#include "hwy/foreach_target.h"  // Must precede highway.h.
#include "hwy/highway.h"
#include "src/simd/align-inl.h"
#include "src/simd/bytes-inl.h"
#include "src/simd/digits-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ndwire::simd::HWY_NAMESPACE {

#if NDWIRE_VECTOR_BYTES

// In blocks of 16 bytes, which is as far as other allocators align.
template <typename Tag>
HWY_INLINE void StreamBlocks(Tag d, hn::Vec<Tag> v, uint8_t* to) {
  if constexpr (hn::MaxLanes(d) == 16) {
    hn::Stream(v, d, to);
  } else {
    const hn::Half<Tag> half;
    StreamBlocks(half, hn::LowerHalf(half, v), to);
    StreamBlocks(half, hn::UpperHalf(half, v), to + hn::MaxLanes(half));
  }
}

// Gives one vector of each plane after another, as values.
template <typename T>
class Joiner {
 public:
  using Vectors = std::array<ByteVec, sizeof(T)>;

  Joiner(const JoinInput& input, const Alignment& alignment)
      : aligner_(alignment),
        digits_(std::max(input.field.bits, 1)),
        symbols_(input.symbols
                     ? hn::LoadDup128(kBytes, input.symbols->entries())
                     : hn::Zero(kBytes)),
        leaves_(Splat(input.symbols ? input.symbols->size() : 0)),
        input_(input) {}

  HWY_INLINE Vectors Next(size_t i) {
    Vectors v{};
    HWY_UNROLL(8)
    for (size_t p = 0; p < sizeof(T); ++p)
      v[p] = hn::LoadU(kBytes, input_.planes[p] + i);
    if (input_.symbols != nullptr) {
      const ByteMask went_on = AtLeast(v.back(), leaves_);
      v.back() = Expand(hn::TableLookupBytesOr0(symbols_, v.back()), went_on,
                        input_.deeper);
      input_.deeper += std::popcount(MaskBits(went_on));
    }
    if (input_.packed != nullptr) {
      const ByteVec field = AsBytes(hn::ShiftLeftSame(
          As<uint16_t>(digits_.Unpack(input_.packed)), input_.field.shift));
      input_.packed += digits_.step();
      if (input_.in_top) {
        v.back() = hn::Or(v.back(), field);
      } else {
        v.front() = hn::Or(v.front(), field);
      }
    }
    // Each round is a perfect shuffle.
    HWY_UNROLL(3)
    for (size_t round = 1; round < sizeof(T); round *= 2) {
      const Vectors old = v;
      HWY_UNROLL(4)
      for (size_t p = 0; p < sizeof(T) / 2; ++p) {
        Zip(old[p], old[p + sizeof(T) / 2], v[2 * p], v[2 * p + 1]);
      }
    }
    HWY_UNROLL(8)
    for (size_t p = 0; p < sizeof(T); ++p) v[p] = aligner_.Undo(v[p]);
    return v;
  }

 private:
  Aligner<T> aligner_;
  AnyBits digits_;
  ByteVec symbols_;
  ByteVec leaves_;
  JoinInput input_;
};

template <typename T>
void Join(const JoinInput& input, size_t count, const Alignment& alignment,
          uint8_t* values, Stores stores, ReadAhead& shared) {
  Joiner<T> joiner(input, alignment);
  ReadAhead ahead = shared;
  size_t i = 0;
  const auto run = [&](auto store) HWY_ATTR {
    for (; i + kLanes <= count; i += kLanes) {
      const auto v = joiner.Next(i);
      HWY_UNROLL(8)
      for (size_t p = 0; p < sizeof(T); ++p) {
        ahead.Step(kLanes);
        store(v[p], values + i * sizeof(T) + p * kLanes);
      }
    }
  };
  const auto address = reinterpret_cast<uintptr_t>(values);
  if (stores == Stores::kCached || address % 16 != 0) {
    run([](ByteVec v, uint8_t* to) HWY_ATTR { hn::StoreU(v, kBytes, to); });
  } else if (address % kLanes == 0) {
    run([](ByteVec v, uint8_t* to) HWY_ATTR { hn::Stream(v, kBytes, to); });
  } else {
    run([](ByteVec v, uint8_t* to) HWY_ATTR { StreamBlocks(kBytes, v, to); });
  }
  shared = ahead;
  if (i == count) return;
  const auto rest = joiner.Next(i);
  std::memcpy(values + i * sizeof(T), rest.data(), (count - i) * sizeof(T));
}

#else

template <typename T>
void Join(const JoinInput& shared, size_t count, const Alignment& alignment,
          uint8_t* values, Stores /*stores*/, ReadAhead& /*ahead*/) {
  JoinInput input = shared;
  for (size_t i = 0; i < count; ++i) {
    std::array<uint8_t, sizeof(T)> bytes;
    for (size_t p = 0; p < sizeof(T); ++p) bytes[p] = input.planes[p][i];
    if (input.symbols != nullptr) {
      bytes.back() = SymbolOf(bytes.back(), input.symbols->entries(),
                              input.symbols->size(), input.deeper);
    }
    if (input.packed != nullptr) {
      bytes[input.in_top ? sizeof(T) - 1 : 0] |=
          input.field.Place(ReadDigit(input.packed, i, input.field.bits));
    }
    StoreLittle(alignment.Undo(LoadLittle<T>(bytes.data())),
                values + i * sizeof(T));
  }
}

#endif

void JoinPlanes(const JoinInput& input, size_t count,
                const Alignment& alignment, std::byte* values, Stores stores,
                ReadAhead& ahead) {
  WithUnsigned(alignment.width, []<typename T>(T) { return &Join<T>; })(
      input, count, alignment, reinterpret_cast<uint8_t*>(values), stores,
      ahead);
}

}  // namespace ndwire::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ndwire::simd {

HWY_EXPORT(JoinPlanes);

void JoinPlanes(const JoinInput& input, size_t count,
                const Alignment& alignment, std::byte* values, Stores stores,
                ReadAhead& ahead) {
  HWY_DYNAMIC_DISPATCH(JoinPlanes)(input, count, alignment, values, stores,
                                   ahead);
}

}  // namespace ndwire::simd
#endif
