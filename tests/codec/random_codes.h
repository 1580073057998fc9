// Codes of the plane coder that its planner would never choose.

#ifndef NDWIRE_TESTS_CODEC_RANDOM_CODES_H_
#define NDWIRE_TESTS_CODEC_RANDOM_CODES_H_

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include "src/codec/plane_code.h"
#include "tests/codec/samples.h"

namespace ndwire {

using SymbolWeights = std::array<float, 256>;

inline SymbolWeights RandomWeights(Random& random, size_t symbols) {
  SymbolWeights weights{};
  const size_t spread = 1 + random() % 12;
  const size_t used = 1 + random() % 4;
  for (size_t i = 0; i < symbols; ++i) {
    if (i >= 2 && random() % used != 0) continue;
    weights[i] = std::ldexp(8.0F + random() % 8, random() % spread);
  }
  return weights;
}

inline void Randomize(PlaneCode& plane, Random& random) {
  const int kind = random() % 4;
  if (kind == 0) return;
  plane.field.bits = random() % 8;
  if (kind == 1) {
    plane.field.shift = random() % 8;
    plane.fill = random() & ~plane.field.mask();
    return;
  }
  if (kind == 2) plane.field.bits = 0;
  plane.fill.reset();
  float bits = 0;
  const CodeCharges charges = {.visit = random() % 3 / 4.0F,
                               .parents = random() % 2 * 1.0F,
                               .miss = 100};
  plane.code = BuildPrefixCode(RandomWeights(random, 256 >> plane.field.bits),
                               charges, bits);
}

inline ChunkCode RandomCode(int width, Random& random) {
  ChunkCode code;
  code.alignment = {width, static_cast<int>(random() % (8 * width)),
                    random() >> (64 - 8 * width),
                    static_cast<int>(random() % 2 * (random() % 8))};
  for (int p = 0; p < width; ++p) Randomize(code.planes[p], random);
  return code;
}

// Nearly all are values that `code` can express.
inline Numbers RandomValues(const ChunkCode& code, size_t count,
                            Random& random) {
  const Alignment& alignment = code.alignment;
  Numbers values(count);
  for (uint64_t& value : values) {
    for (int p = 0; p < alignment.width; ++p) {
      const auto& [field, fill, prefix] = code.planes[p];
      const uint64_t rest =
          fill ? *fill
               : prefix.symbols[random() % prefix.symbols.size()] << field.bits;
      value |= (rest | (random() & field.mask())) << 8 * p;
    }
    if (random() % 100 == 0) value = random();
    value = alignment.width == 1   ? alignment.Undo<uint8_t>(value)
            : alignment.width == 2 ? alignment.Undo<uint16_t>(value)
            : alignment.width == 4 ? alignment.Undo<uint32_t>(value)
                                   : alignment.Undo<uint64_t>(value);
  }
  return values;
}

}  // namespace ndwire

#endif  // NDWIRE_TESTS_CODEC_RANDOM_CODES_H_
