#include "src/simd/cells.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "src/simd/cells.cc"
#include "hwy/foreach_target.h"  // Must precede highway.h.
#include "hwy/highway.h"
#include "src/simd/cells-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ndwire::simd::HWY_NAMESPACE {

// Cells and stacks take turns at this many values, so that the constants and
// the state of each fit in the registers of AVX2.
[[maybe_unused]] constexpr size_t kTurn = 256;

template <typename T>
BitStacks EncodeAs(const Cells cells, const uint8_t* old, const uint8_t* values,
                   size_t count, uint8_t* symbols, uint8_t* spilled) {
  BitStacks stacks;
  const size_t vectors = NDWIRE_VECTOR_BYTES ? count / kStacks * kStacks : 0;
  for (size_t end = count; end > vectors;) {
    const size_t begin = (end - 1) / kStacks * kStacks;
    for (size_t i = begin; i < end; ++i) {
      const Cells::Code code =
          cells.Encode(LoadLittle<T>(old + i * sizeof(T)),
                       LoadLittle<T>(values + i * sizeof(T)));
      symbols[i] = code.symbol;
      stacks.Push(i - begin, code.raw, code.raw_bits, spilled);
    }
    end = begin;
  }
#if NDWIRE_VECTOR_BYTES
  const VectorCells coder(cells);
  VectorStacks pusher(stacks);
  alignas(64) uint32_t raws[kTurn];
  alignas(64) uint32_t bits[kTurn];
  for (size_t end = vectors; end > 0;) {
    const size_t size = std::min(kTurn, end);
    end -= size;
    for (size_t j = 0; j < size; j += kWordLanes) {
      const size_t at = (end + j) * sizeof(T);
      Fetch(values, at - kAhead);
      const VectorCells::Code code = coder.Encode<T>(
          LoadWidened<T>(old + at), LoadWidened<T>(values + at));
      StoreNarrowed<uint8_t>(code.symbol, symbols + end + j);
      hn::Store(code.raw, kWords, raws + j);
      hn::Store(code.raw_bits, kWords, bits + j);
    }
    for (size_t group_end = size; group_end > 0; group_end -= kStacks) {
      Fetch(spilled, 4 * pusher.words() + kAhead);
      HWY_UNROLL(4)
      for (size_t part = 0; part < kParts; ++part) {
        const size_t j = group_end - kStacks + part * kWordLanes;
        pusher.Push(part, hn::Load(kWords, raws + j),
                    hn::Load(kWords, bits + j), spilled);
      }
    }
  }
  pusher.Save(stacks, true);
#endif
  return stacks;
}

// Without kWrites, all that serves only the values is compiled away.
template <typename T, bool kWrites>
bool DecodeAs(const Cells cells, const uint8_t* old, const uint8_t* symbols,
              size_t count, BitStacks& stacks, const uint8_t* spilled,
              uint8_t* values, [[maybe_unused]] Stores stores) {
  size_t begin = 0;
#if NDWIRE_VECTOR_BYTES
  const bool streams = stores == Stores::kStreaming &&
                       reinterpret_cast<uintptr_t>(values) % kLanes == 0;
  const VectorCells coder(cells);
  VectorStacks popper(stacks);
  alignas(64) uint32_t highs[kTurn];
  alignas(64) uint32_t bits[kTurn];
  for (const size_t vectors = count / kStacks * kStacks; begin < vectors;) {
    const size_t size = std::min(kTurn, vectors - begin);
    for (size_t j = 0; j < size; j += kWordLanes) {
      const size_t at = (begin + j) * sizeof(T);
      Fetch(old, at + kAhead);
      const VectorCells::Known known = coder.Decode<T>(
          LoadWidened<T>(old + at), LoadWidened<uint8_t>(symbols + begin + j));
      if (kWrites) hn::Store(known.high, kWords, highs + j);
      hn::Store(known.raw_bits, kWords, bits + j);
    }
    for (size_t group = 0; group < size; group += kStacks) {
      if (kWrites) Fetch(spilled, 4 * popper.words() - kAhead);
      HWY_UNROLL(4)
      for (size_t done = 0; done < kParts; ++done) {
        const size_t part = kParts - 1 - done;
        const size_t j = group + part * kWordLanes;
        Words raw = All(0);
        if (!popper.Pop(part, hn::Load(kWords, bits + j), spilled, raw)) {
          return false;
        }
        if (!kWrites) continue;
        StoreNarrowed<T>(coder.Join(hn::Load(kWords, highs + j), raw),
                         values + (begin + j) * sizeof(T), streams);
      }
    }
    begin += size;
  }
  popper.Save(stacks, kWrites);
#endif
  for (; begin < count; begin += kStacks) {
    for (size_t i = std::min(begin + kStacks, count); i-- > begin;) {
      const Cells::Known known =
          cells.Decode(LoadLittle<T>(old + i * sizeof(T)), symbols[i]);
      uint32_t raw = 0;
      if (!stacks.Pop(i - begin, known.raw_bits, spilled, raw)) return false;
      if (!kWrites) continue;
      StoreLittle(static_cast<T>(known.high | raw << cells.dead_bits),
                  values + i * sizeof(T));
    }
  }
  return stacks.total_bits() == 0;
}

BitStacks EncodeCells(const Cells& cells, const std::byte* old,
                      const std::byte* values, size_t count, uint8_t* symbols,
                      uint8_t* spilled) {
  return (cells.width == 2
              ? &EncodeAs<uint16_t>
              : &EncodeAs<uint32_t>)(cells,
                                     reinterpret_cast<const uint8_t*>(old),
                                     reinterpret_cast<const uint8_t*>(values),
                                     count, symbols, spilled);
}

bool DecodeCells(const Cells& cells, const std::byte* old,
                 const uint8_t* symbols, size_t count, BitStacks stacks,
                 const uint8_t* spilled, std::byte* values, Stores stores) {
  const auto pick = [&]<typename T>(T) {
    return values != nullptr ? &DecodeAs<T, true> : &DecodeAs<T, false>;
  };
  return (cells.width == 2 ? pick(uint16_t{}) : pick(uint32_t{}))(
      cells, reinterpret_cast<const uint8_t*>(old), symbols, count, stacks,
      spilled, reinterpret_cast<uint8_t*>(values), stores);
}

}  // namespace ndwire::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ndwire::simd {

HWY_EXPORT(EncodeCells);
HWY_EXPORT(DecodeCells);

BitStacks EncodeCells(const Cells& cells, const std::byte* old,
                      const std::byte* values, size_t count, uint8_t* symbols,
                      uint8_t* spilled) {
  return HWY_DYNAMIC_DISPATCH(EncodeCells)(cells, old, values, count, symbols,
                                           spilled);
}

bool DecodeCells(const Cells& cells, const std::byte* old,
                 const uint8_t* symbols, size_t count, BitStacks stacks,
                 const uint8_t* spilled, std::byte* values, Stores stores) {
  return HWY_DYNAMIC_DISPATCH(DecodeCells)(cells, old, symbols, count, stacks,
                                           spilled, values, stores);
}

}  // namespace ndwire::simd
#endif
