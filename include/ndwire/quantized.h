// The fixed-rate formats, for programs that compute on their codes.

#ifndef NDWIRE_QUANTIZED_H_
#define NDWIRE_QUANTIZED_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "ndwire/options.h"
#include "ndwire/reader.h"
#include "ndwire/tensor.h"

namespace ndwire {

// A quantized array, taken apart. Its rows are its last axes: those that
// `scales` lacks, and one more. Value number i of a row is, in float32,
//
//   level * (tensor_scale * scales[..., i / block]) + offsets[..., i / block]
//
// where the level is `levels[code]`, or without `levels` the code itself.
struct Codes {
  std::string codec;
  // Of the array's shape, one to an element: uint8 if there are `levels`, else
  // int8 or float8_e4m3fn.
  Tensor codes;
  // Both are float32.
  Tensor scales;
  std::optional<Tensor> offsets;
  // The values that share a scale. A row's last block may be shorter.
  int64_t block = 0;
  // 16 of them, or none.
  std::vector<float> levels;
  // 1, but for nvfp4.
  float tensor_scale = 1;
};

// Reads an array of an .ndw or GGUF file without dequantizing it. `dtype` and
// `device` of the options do not apply.
//
// Errors, beside those of Reader::Read:
//   InvalidArgument     The array is not in a fixed-rate format.
//   FailedPrecondition  Its format has one scale for the tensor, but it was
//                       written in parts, which each have their own.
absl::StatusOr<Codes> ReadCodes(const Reader& reader, std::string_view name,
                                const ReadOptions& options = {});

// The quantized buffers of libnd4j: the least and the greatest value as
// little-endian float32, then a signed byte for each value. A value comes back
// within 1/254 of the largest magnitude.
constexpr size_t MinMax8Size(size_t count) { return 8 + count; }

// The buffer must have exactly the size that suits the values. InvalidArgument
// if `out` has another or a value is not finite; DataLoss if `buffer` has
// another or its first two values are no finite range.
absl::Status EncodeMinMax8(std::span<const float> values,
                           std::span<std::byte> out);
absl::Status EncodeMinMax8(std::span<const double> values,
                           std::span<std::byte> out);
absl::Status DecodeMinMax8(std::span<const std::byte> buffer,
                           std::span<float> values);
absl::Status DecodeMinMax8(std::span<const std::byte> buffer,
                           std::span<double> values);

}  // namespace ndwire

#endif  // NDWIRE_QUANTIZED_H_
