// Included first in every file of this folder, so that all agree on which
// Highway targets exist. Each one costs compile time and code size.

#ifndef NDWIRE_SRC_SIMD_DISABLED_TARGETS_H_
#define NDWIRE_SRC_SIMD_DISABLED_TARGETS_H_

#define HWY_DISABLED_TARGETS \
  (~(HWY_AVX3_DL | HWY_AVX2 | HWY_NEON | HWY_EMU128 | HWY_SCALAR))

#endif  // NDWIRE_SRC_SIMD_DISABLED_TARGETS_H_
