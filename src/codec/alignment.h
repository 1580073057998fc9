// Choosing which bits of a value share a byte plane.

#ifndef NDWIRE_SRC_CODEC_ALIGNMENT_H_
#define NDWIRE_SRC_CODEC_ALIGNMENT_H_

#include "ndwire/dtype.h"
#include "src/codec/sample.h"
#include "src/scalar/planes.h"

namespace ndwire {

struct FloatAlignment {
  Alignment alignment;
  // How many of the top plane's bits are sign and exponent.
  int leading_bits;
};

// Puts the exponent in the top plane, followed by at least `mantissa_bits` of
// the mantissa if the exponents of `sample` are close enough to make room. If
// one sign is much the commoner, the sign goes there too, in their place.
FloatAlignment AlignFloats(const Values& sample, const DTypeInfo& type,
                           int mantissa_bits);

// Makes the values small and not negative, and puts the highest eight of the
// bits that most of them use in one plane.
Alignment AlignIntegers(const Values& sample);

}  // namespace ndwire

#endif  // NDWIRE_SRC_CODEC_ALIGNMENT_H_
