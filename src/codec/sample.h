// A few short runs of a chunk's values, from which the encoder plans.

#ifndef NDWIRE_SRC_CODEC_SAMPLE_H_
#define NDWIRE_SRC_CODEC_SAMPLE_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "src/scalar/predict.h"

namespace ndwire {

// Little-endian values.
struct Values {
  size_t count() const { return bytes.size() / width; }

  std::span<const std::byte> bytes;
  int width = 1;
};

// Copies runs from all over `values` into `room`: at most `most` bytes, which
// is 4096 or more. Of few values the sample is all of them.
Values TakeSample(const Values& values, size_t most, std::byte* room);

// Where TakeSample takes each 64 bytes from, among `size` above 4096.
std::vector<uint32_t> SampleLines(size_t size, size_t most);

// The residuals of the same runs.
Values TakeSample(const Values& values, size_t most, Predictor predictor,
                  std::byte* room);

// This much of a sample is enough to tell what kind of data it is.
inline constexpr size_t kCheckBytes = 8192;

// At most kCheckBytes of `sample`, in `room` if that is not all of it.
Values Thin(const Values& sample, std::byte* room);

// Whether no two values differ.
bool IsConstant(const Values& values);

// The share of values whose top `bits` bits equal those of the value before.
float ShareLikeNeighbour(const Values& sample, int bits);

// Whether several runs occur twice, as they do where rows repeat.
bool HasRepeatedRuns(const Values& sample);

struct Common {
  uint64_t value = 0;
  float share = 0;
};

// The value that fills most of the sample if there is one, or else 0.
Common FindCommon(const Values& sample);
float ShareOf(const Values& sample, uint64_t value);

}  // namespace ndwire

#endif  // NDWIRE_SRC_CODEC_SAMPLE_H_
