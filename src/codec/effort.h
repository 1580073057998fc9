// How the lossless encoder trades size for time. None of this is part of the
// format.

#ifndef NDWIRE_SRC_CODEC_EFFORT_H_
#define NDWIRE_SRC_CODEC_EFFORT_H_

#include <cstddef>

#include "ndwire/dtype.h"

namespace ndwire {

struct Effort {
  // Sampled from a chunk of 1 MiB.
  size_t sample_bytes;
  // Whether a float's top mantissa bits are coded with its exponent. Without
  // them the code is a plain chain, which decodes with less work.
  bool codes_mantissa;
  // The bits that are worth saving: for each value that goes down a level, for
  // each level in a block, and for each value and symbol in the code.
  float visit_charge;
  float level_charge;
  float symbol_charge;
  int zstd_level;
  // Higher, to make up for text and lengths being coded apart.
  int text_level;
};

inline constexpr Effort kFastEffort = {4096, false, 0.15F, 100, 0.0003F, 1, 1};
inline constexpr Effort kAutoEffort = {8192, true, 0.02F, 20, 0.0003F, 3, 5};

// The top byte of a float16 holds mantissa bits, which any byte-wise Huffman
// coder catches. Only a nearly exact code is smaller than those.
inline constexpr Effort kFloat16FastEffort = {8192,   true, 0.2F, 200,
                                              0.002F, 1,    1};
inline constexpr Effort kFloat16AutoEffort = {65536, true, 0.005F, 8, 0, 3, 5};

// Whether `dtype` has a sign, an exponent and a mantissa that fill its bytes.
constexpr bool IsWholeFloat(DType dtype) {
  const DTypeInfo& type = Info(dtype);
  return type.mantissa_bits > 0 && type.bits == 8 * type.size;
}

constexpr const Effort& EffortFor(DType dtype, bool fast) {
  if (Info(dtype).component == DType::kFloat16) {
    return fast ? kFloat16FastEffort : kFloat16AutoEffort;
  }
  return fast ? kFastEffort : kAutoEffort;
}

}  // namespace ndwire

#endif  // NDWIRE_SRC_CODEC_EFFORT_H_
