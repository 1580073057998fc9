// Canonical prefix codes, cut into levels.

#ifndef NDWIRE_SRC_CODEC_PREFIX_CODE_H_
#define NDWIRE_SRC_CODEC_PREFIX_CODE_H_

#include <array>
#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "src/scalar/planes.h"

namespace ndwire {

inline constexpr int kMaxLevels = 15;
inline constexpr int kMaxDigitBits = 7;
inline constexpr int kMaxNodes = 256;

struct PrefixCode {
  // The last may have fewer leaves than nodes; no value reaches the rest.
  absl::InlinedVector<Level, kMaxLevels> levels;
  // By rank: the leaves of each level in turn, each in ascending order.
  absl::InlinedVector<uint8_t, kMaxNodes> symbols;
};

// What a code is charged beside its digits, in bits. Charges for time make it
// shallower than a Huffman code, which is the answer when they are 0.
struct CodeCharges {
  // For each value that reaches a level after the first.
  float visit = 0;
  // More for such a value if the level has several parent nodes.
  float parents = 0;
  // For each level, and each value of all.
  float level = 0;
  // For each value whose symbol is left out of the code.
  float miss = 0;
};

// The cheapest code for symbols with these `weights`, of which at least two are
// positive. `bits` is set to its mean cost without the charges for time.
PrefixCode BuildPrefixCode(const std::array<float, 256>& weights,
                           CodeCharges charges, float& bits);

}  // namespace ndwire

#endif  // NDWIRE_SRC_CODEC_PREFIX_CODE_H_
