#include "src/io/plan_delta.h"

#include <bit>
#include <utility>

#include "absl/strings/str_format.h"
#include "src/codec/delta.h"
#include "src/core/status.h"
#include "src/io/base_arrays.h"
#include "src/io/pipeline.h"

namespace ndwire {

absl::Status PlanDelta(const Base& base, ArrayJob& job) {
  Descriptor& descriptor = job.descriptor;
  if (!base || descriptor.grid.size() == 0) return absl::OkStatus();
  const std::string& name = descriptor.info.name;
  descriptor.info.delta = true;
  absl::StatusOr<BaseArray> found = base.arrays().Find(name, descriptor);
  NDWIRE_RETURN_IF_ERROR(InArray(found.status(), name));
  descriptor.info.delta = found->values != nullptr;
  if (!descriptor.info.delta) return absl::OkStatus();
  job.base = std::move(found->values);
  job.base_bytes = found->held_bytes;
  if (descriptor.codec.kind != Codec::Kind::kFast) descriptor.codec = {};
  descriptor.byte_order = std::endian::little;
  descriptor.alignment = Descriptor().alignment;
  return absl::OkStatus();
}

absl::Status CheckExact(const Codec& codec) {
  if (!codec.lossy()) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrFormat(
      "a delta is exact, so the lossy codec %s cannot go with a base",
      CodecSpec(codec)));
}

absl::StatusOr<size_t> EncodeAgainstBase(const ArrayJob& job, uint64_t chunk,
                                         ByteSpan values,
                                         std::span<std::byte> out) {
  const Descriptor& descriptor = job.descriptor;
  LoanedScratch scratch;
  NDWIRE_ASSIGN_OR_RETURN(const std::span<std::byte> room,
                          scratch->Get(values.size()));
  NDWIRE_ASSIGN_OR_RETURN(const ByteSpan base,
                          job.base(descriptor, chunk, room));
  return EncodeDelta(descriptor.chunk_type(chunk),
                     descriptor.codec.kind == Codec::Kind::kFast, base, values,
                     out);
}

}  // namespace ndwire
