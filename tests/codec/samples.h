// Seeded data of each kind that the lossless codecs tell apart.

#ifndef NDWIRE_TESTS_CODEC_SAMPLES_H_
#define NDWIRE_TESTS_CODEC_SAMPLES_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <random>
#include <span>
#include <string_view>
#include <vector>

#include "ndwire/dtype.h"
#include "src/codec/lossless.h"

namespace ndwire {

using Random = std::mt19937_64;
using Numbers = std::vector<uint64_t>;
using ByteVector = std::vector<std::byte>;

// The length of the rows of every kind.
inline constexpr size_t kSampleRow = 384;

struct Kind {
  std::string_view name;
  DType dtype;
  // What `auto` should choose for 1 MiB of it, and the most bits a value.
  Method method;
  double bits;
  std::function<uint64_t(size_t index, Random& random)> value;

  Numbers Make(size_t count) const;
};

const std::vector<Kind>& Kinds();

ByteVector LittleEndianBytes(const Numbers& values, int width);

}  // namespace ndwire

#endif  // NDWIRE_TESTS_CODEC_SAMPLES_H_
