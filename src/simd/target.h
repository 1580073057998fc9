// Included first in every file of this folder, so that all agree on which
// Highway targets exist. Each one costs compile time and code size.

#ifndef NDWIRE_SRC_SIMD_TARGET_H_
#define NDWIRE_SRC_SIMD_TARGET_H_

#define HWY_DISABLED_TARGETS \
  (~(HWY_AVX3_DL | HWY_AVX2 | HWY_NEON | HWY_EMU128 | HWY_SCALAR))

namespace ndwire::simd {

bool UsePathOfEnvironment();
// Here, so that a program that links any kernel obeys NDWIRE_SIMD.
inline const bool kUsesPathOfEnvironment = UsePathOfEnvironment();

}  // namespace ndwire::simd

// Where NEON is the baseline, Highway would leave the scalar path out.
#ifdef __aarch64__
#define HWY_COMPILE_ALL_ATTAINABLE
#endif

#endif  // NDWIRE_SRC_SIMD_TARGET_H_
