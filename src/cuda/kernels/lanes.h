// The values that one thread holds, to and from memory of any real type. The
// type is chosen at run time, once for all of them.

#ifndef NDWIRE_SRC_CUDA_KERNELS_LANES_H_
#define NDWIRE_SRC_CUDA_KERNELS_LANES_H_

#include <algorithm>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "src/cuda/jobs.h"
#include "src/cuda/kernels/block.h"
#include "src/scalar/convert.h"
#include "src/scalar/narrow_float.h"

namespace ndwire::cuda {

template <typename T>
using WordOf = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;

template <typename T>
struct Lanes {
  static constexpr int kQuads = QuadsOf(sizeof(T));
  static constexpr int kCount = 4 * kQuads;

  // Sets lane i to `make(i)`.
  template <typename Make>
  NDWIRE_DEVICE void Set(Make make) {
    NDWIRE_UNROLL
    for (int i = 0; i < kCount; ++i) values[i] = make(i);
  }
  template <typename Test>
  static NDWIRE_DEVICE bool Any(Test test) {
    bool any = false;
    NDWIRE_UNROLL
    for (int i = 0; i < kCount; ++i) any |= test(i);
    return any;
  }
  NDWIRE_DEVICE T operator[](int i) const { return values[i]; }

  T values[kCount];
};

// Where a thread's elements lie in an array, in bytes.
struct Place {
  NDWIRE_DEVICE bool has(int lane) const { return (live >> lane & 1) != 0; }

  int64_t offset;
  int64_t step;   // From quad to quad.
  uint32_t live;  // A bit for each lane.
};

// The bits of `live` for a quad that starts `left` elements before the end.
NDWIRE_DEVICE uint32_t LiveLanes(int64_t left) {
  return left >= 4 ? 15 : left <= 0 ? 0 : (1U << static_cast<int>(left)) - 1;
}

// Whether no quad is cut.
NDWIRE_DEVICE bool HasWholeQuads(const Place& place) {
  return ((place.live ^ place.live >> 3) & 0x1111) == 0;
}

template <typename E>
struct alignas(std::min<size_t>(4 * sizeof(E), 16)) Quad {
  E elements[4];
};

template <typename E, typename Word>
NDWIRE_DEVICE void LoadAs(const Array& array, const Place& place,
                          Lanes<Word>& words) {
  const std::byte* const first = array.data + place.offset;
  if (array.vectors && HasWholeQuads(place)) {
    // All loads are in flight before the first is unpacked.
    Quad<E> quads[Lanes<Word>::kQuads] = {};
    NDWIRE_UNROLL
    for (int q = 0; q < words.kQuads; ++q) {
      if (place.has(4 * q)) quads[q] = Read<Quad<E>>(first + q * place.step);
    }
    words.Set([&](int i) { return quads[i / 4].elements[i % 4]; });
  } else {
    words.Set([&](int i) -> Word {
      if (!place.has(i)) return 0;
      return Read<E>(first + i / 4 * place.step + i % 4 * array.strides[0]);
    });
  }
}

template <typename E, typename Word>
NDWIRE_DEVICE void StoreAs(const Lanes<Word>& words, const Array& array,
                           const Place& place) {
  std::byte* const first = array.data + place.offset;
  if (array.vectors && HasWholeQuads(place)) {
    NDWIRE_UNROLL
    for (int q = 0; q < words.kQuads; ++q) {
      const Quad<E> quad = {
          {static_cast<E>(words[4 * q]), static_cast<E>(words[4 * q + 1]),
           static_cast<E>(words[4 * q + 2]), static_cast<E>(words[4 * q + 3])}};
      if (place.has(4 * q)) Write(quad, first + q * place.step);
    }
  } else {
    NDWIRE_UNROLL
    for (int i = 0; i < words.kCount; ++i) {
      if (!place.has(i)) continue;
      Write(static_cast<E>(words[i]),
            first + i / 4 * place.step + i % 4 * array.strides[0]);
    }
  }
}

// Calls `visit(E{})` with the unsigned type of `size` bytes, at most a Word.
template <typename Word, typename Visit>
NDWIRE_DEVICE void WithElement(int size, Visit visit) {
  if (size == sizeof(Word)) return visit(Word{});
  if (size == 2) return visit(uint16_t{});
  if (sizeof(Word) == 4 || size == 1) return visit(uint8_t{});
  return visit(uint32_t{});
}

// T must hold every value of the format, or be double.
template <typename T>
NDWIRE_DEVICE Lanes<T> Decode(const Lanes<WordOf<T>>& words,
                              const Format& format) {
  using enum Format::Kind;
  using Word = WordOf<T>;
  Lanes<T> lanes;
  const int spare = 8 * sizeof(Word) - format.bits;
  if (format.kind == kBool) {
    lanes.Set([&](int i) { return static_cast<T>(words[i] != 0); });
  } else if (format.kind == kSigned) {
    lanes.Set([&](int i) {
      return static_cast<T>(
          static_cast<std::make_signed_t<Word>>(words[i] << spare) >> spare);
    });
  } else if (std::integral<T> || format.kind == kUnsigned) {
    lanes.Set(
        [&](int i) { return static_cast<T>(words[i] & ~Word{0} >> spare); });
  } else if constexpr (std::floating_point<T>) {
    if (format.size == sizeof(T)) {
      lanes.Set([&](int i) { return std::bit_cast<T>(words[i]); });
    } else if (format.kind == kFloat32) {
      lanes.Set(
          [&](int i) { return std::bit_cast<float, uint32_t>(words[i]); });
    } else if (format.kind == kBfloat16) {
      lanes.Set([&](int i) { return DecodeBfloat16(words[i]); });
    } else if (format.kind == kFloat16) {
      lanes.Set([&](int i) { return WidenHalf(words[i]); });
      if (lanes.Any([&](int i) { return lanes[i] != lanes[i]; })) {
        lanes.Set([&](int i) { return DecodeFloat16(words[i]); });
      }
    } else if (format.kind == kByteFloat) {
      lanes.Set([&](int i) {
        return DecodeFloat<false>(words[i], format.byte_float);
      });
    } else if (format.kind == kByteFloatUnsignedZero) {
      lanes.Set([&](int i) {
        return DecodeFloat<true>(words[i], format.byte_float);
      });
    } else {
      lanes.Set([&](int i) { return DecodeE8m0(words[i]); });
    }
  }
  return lanes;
}

// To a float narrower than float32.
template <typename T>
NDWIRE_DEVICE void EncodeNarrow(const Lanes<T>& lanes, const Format& format,
                                Lanes<WordOf<T>>& words) {
  using enum Format::Kind;
  float floats[Lanes<T>::kCount];
  NDWIRE_UNROLL
  for (int i = 0; i < lanes.kCount; ++i) {
    if constexpr (sizeof(T) == 4) {
      floats[i] = lanes[i];
    } else {
      floats[i] = RoundToOdd(lanes[i]);
    }
  }
  if (format.kind == kBfloat16) {
    words.Set([&](int i) { return EncodeBfloat16(floats[i]); });
  } else if (format.kind == kFloat16) {
    words.Set([&](int i) { return NarrowHalf(floats[i]); });
    if (lanes.Any([&](int i) { return floats[i] != floats[i]; })) {
      words.Set([&](int i) { return EncodeFloat16(floats[i]); });
    }
  } else if (format.kind == kByteFloat) {
    words.Set([&](int i) {
      return EncodeFloat<false>(floats[i], format.byte_float);
    });
  } else if (format.kind == kByteFloatUnsignedZero) {
    words.Set(
        [&](int i) { return EncodeFloat<true>(floats[i], format.byte_float); });
  } else {
    words.Set([&](int i) { return EncodeE8m0(floats[i]); });
  }
}

// As ops::Cast. The format is no wider than T, and of int32_t it is no float.
template <typename T>
NDWIRE_DEVICE Lanes<WordOf<T>> Encode(const Lanes<T>& lanes,
                                      const Format& format) {
  using enum Format::Kind;
  using Word = WordOf<T>;
  using Signed = std::make_signed_t<Word>;
  Lanes<Word> words;
  const Word mask = ~Word{0} >> (8 * sizeof(Word) - format.bits);
  if (format.kind == kBool) {
    words.Set([&](int i) { return lanes[i] != 0; });
  } else if (format.kind <= kUnsigned || std::same_as<T, int32_t>) {
    if constexpr (std::integral<T>) {
      words.Set([&](int i) { return lanes[i] & mask; });
    } else if (format.kind == kUnsigned) {
      words.Set(
          [&](int i) { return std::min(Saturate<Word>(lanes[i]), mask); });
    } else {
      const Signed high = mask >> 1;
      words.Set([&](int i) {
        return Clamp<Signed>(Saturate<Signed>(lanes[i]), ~high, high) & mask;
      });
    }
  } else if (format.kind == kFloat32) {
    words.Set([&](int i) {
      return std::bit_cast<uint32_t>(static_cast<float>(lanes[i]));
    });
  } else if (sizeof(T) == 8 && format.kind == kFloat64) {
    words.Set([&](int i) {
      return std::bit_cast<uint64_t>(static_cast<double>(lanes[i]));
    });
  } else {
    EncodeNarrow(lanes, format, words);
  }
  return words;
}

template <typename T>
NDWIRE_DEVICE Lanes<T> Load(const Array& array, const Place& place) {
  Lanes<WordOf<T>> words;
  if (array.data == nullptr) {
    words.Set([&](int) { return array.constant; });
  } else {
    WithElement<WordOf<T>>(array.format.size, [&](auto element) {
      LoadAs<decltype(element)>(array, place, words);
    });
  }
  return Decode<T>(words, array.format);
}

template <typename T>
NDWIRE_DEVICE void Store(const Lanes<T>& lanes, const Array& array,
                         const Place& place) {
  const Lanes<WordOf<T>> words = Encode(lanes, array.format);
  WithElement<WordOf<T>>(array.format.size, [&](auto element) {
    StoreAs<decltype(element)>(words, array, place);
  });
}

}  // namespace ndwire::cuda

#endif  // NDWIRE_SRC_CUDA_KERNELS_LANES_H_
