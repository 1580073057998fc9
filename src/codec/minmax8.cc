// A buffer of libnd4j is what a chunk of minmax8 is.

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "ndwire/quantized.h"
#include "src/codec/blocks.h"
#include "src/codec/cursor.h"
#include "src/scalar/dequantize.h"

namespace ndwire {
namespace {

constexpr BlockFormat kFormat = BlockFormat::kMinMax8;

std::string WrongSize(size_t size, size_t count) {
  return absl::StrFormat(
      "the buffer holds %d bytes, but %d values of minmax8 need %d", size,
      count, MinMax8Size(count));
}

template <typename T>
absl::Status Encode(std::span<const T> values, std::span<std::byte> out) {
  if (out.size() != MinMax8Size(values.size())) {
    return absl::InvalidArgumentError(WrongSize(out.size(), values.size()));
  }
  if (values.empty()) {
    std::ranges::fill(out, std::byte{0});
    return absl::OkStatus();
  }
  const std::optional<size_t> refused =
      EncodeBlocks(kFormat, {DTypeOf<T>(), values.size()}, {},
                   std::as_bytes(values), out)
          .refused;
  if (!refused) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrFormat("minmax8 cannot hold the value %g at index %d",
                      values[*refused], *refused));
}

template <typename T>
absl::Status Decode(std::span<const std::byte> buffer, std::span<T> values) {
  if (buffer.size() != MinMax8Size(values.size())) {
    return absl::DataLossError(WrongSize(buffer.size(), values.size()));
  }
  const float low = blocks::LoadFloat(AsOctets(buffer).data());
  const float high = blocks::LoadFloat(&AsOctets(buffer)[sizeof(float)]);
  if (!std::isfinite(low) || !std::isfinite(high) || low > high) {
    return absl::DataLossError(absl::StrFormat(
        "the buffer's values are from %g to %g, but need a finite range", low,
        high));
  }
  if (values.empty()) return absl::OkStatus();
  return DecodeBlocks(kFormat, {DTypeOf<T>(), values.size()}, buffer,
                      std::as_writable_bytes(values),
                      StoresFor(values.size_bytes()));
}

}  // namespace

absl::Status EncodeMinMax8(std::span<const float> values,
                           std::span<std::byte> out) {
  return Encode(values, out);
}
absl::Status EncodeMinMax8(std::span<const double> values,
                           std::span<std::byte> out) {
  return Encode(values, out);
}
absl::Status DecodeMinMax8(std::span<const std::byte> buffer,
                           std::span<float> values) {
  return Decode(buffer, values);
}
absl::Status DecodeMinMax8(std::span<const std::byte> buffer,
                           std::span<double> values) {
  return Decode(buffer, values);
}

}  // namespace ndwire
