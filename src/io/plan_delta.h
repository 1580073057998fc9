// Writing an array as a delta.

#ifndef NDWIRE_SRC_IO_PLAN_DELTA_H_
#define NDWIRE_SRC_IO_PLAN_DELTA_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/status/statusor.h"
#include "ndwire/base.h"
#include "src/io/plan.h"

namespace ndwire {

// Makes a described job a delta, if `base` has a counterpart of its array. Text
// needs its `text_ends` first. Errors name the array.
absl::Status PlanDelta(const Base& base, ArrayJob& job);

// InvalidArgument for a codec that cannot go with a base.
absl::Status CheckExact(const Codec& codec);

// EncodeChunk for a job that has a base.
absl::StatusOr<size_t> EncodeAgainstBase(const ArrayJob& job, uint64_t chunk,
                                         ByteSpan values,
                                         std::span<std::byte> out);

}  // namespace ndwire

#endif  // NDWIRE_SRC_IO_PLAN_DELTA_H_
