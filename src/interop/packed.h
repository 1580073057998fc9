// Types of 2, 4 or 6 bits as safetensors and ONNX store them: one run of bits
// over the whole array, the first element lowest. In memory each takes a byte.

#ifndef NDWIRE_SRC_INTEROP_PACKED_H_
#define NDWIRE_SRC_INTEROP_PACKED_H_

#include <cstdint>
#include <span>
#include <string>

#include "absl/status/status.h"
#include "ndwire/dtype.h"
#include "src/interop/list_archive.h"
#include "src/interop/payloads.h"
#include "src/interop/raw_array.h"

namespace ndwire {

constexpr bool IsPacked(DType dtype) {
  return !IsText(dtype) && Info(dtype).bits < 8;
}

// The bytes that `count` elements of fixed width take, packed if they can be.
constexpr uint64_t PackedBytes(DType dtype, uint64_t count) {
  if (!IsPacked(dtype)) return count * DTypeSize(dtype);
  return count / 8 * Info(dtype).bits + (count % 8 * Info(dtype).bits + 7) / 8;
}

// ListArchive::Add, for a layout in C order whose type may be packed.
absl::Status AddPacked(ListArchive& archive, std::string name,
                       RawLayout layout);

// WritePayloads, for payloads whose types may be packed. The last byte of each
// is padded with zeros.
absl::Status WritePacked(const Archive& archive,
                         std::span<const Payload> payloads, Sink& sink,
                         int threads, ProgressMeter& meter);

}  // namespace ndwire

#endif  // NDWIRE_SRC_INTEROP_PACKED_H_
