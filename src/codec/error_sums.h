#ifndef NDWIRE_SRC_CODEC_ERROR_SUMS_H_
#define NDWIRE_SRC_CODEC_ERROR_SUMS_H_

namespace ndwire {

// How far the values that a lossy chunk decodes to, in their own dtype, lie
// from the originals. A value that is kept exactly, NaN too, adds nothing.
struct ErrorSums {
  double max = 0;
  double squares = 0;
};

}  // namespace ndwire

#endif  // NDWIRE_SRC_CODEC_ERROR_SUMS_H_
