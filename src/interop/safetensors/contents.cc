#include "src/interop/safetensors/contents.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/strings/str_format.h"
#include "src/core/status.h"
#include "src/format/descriptor.h"
#include "src/interop/contents.h"
#include "src/interop/packed.h"

namespace ndwire::safetensors {
namespace {

bool Holds(DType dtype) {
  return dtype == DType::kFloat4E2m1fnX2 ||
         std::ranges::count(kTypes, dtype, &Type::dtype) > 0;
}

constexpr Target kTarget = {.name = kFormat, .holds = Holds, .metadata = true};

absl::StatusOr<Entry> MakeEntry(const Contents::Array& array) {
  if (array.name == kMetadataKey) {
    return CannotHold(kTarget, "an array of this name");
  }
  Entry entry = {.name = array.name, .shape = array.shape};
  DType dtype = array.dtype;
  // F4 counts single values, so safetensors doubles the last axis of pairs.
  if (dtype == DType::kFloat4E2m1fnX2) {
    dtype = DType::kFloat4E2m1fn;
    if (entry.shape.empty()) entry.shape = {1};
    if (entry.shape.back() >> 62) return CannotHold(kTarget, "so long an axis");
    entry.shape.back() *= 2;
  }
  NDWIRE_ASSIGN_OR_RETURN(const uint64_t count, CountElements(entry.shape));
  if (count % 8 * Info(dtype).bits % 8 != 0) {
    return CannotHold(
        kTarget, absl::StrFormat("%d values of %s, which end within a byte",
                                 count, DTypeName(dtype)));
  }
  entry.type = std::ranges::find(kTypes, dtype, &Type::dtype);
  entry.size = PackedBytes(dtype, count);
  return entry;
}

}  // namespace

absl::StatusOr<Header> ListContents(const Archive& archive,
                                    const ConvertOptions& options) {
  NDWIRE_ASSIGN_OR_RETURN(Contents contents,
                          FitContents(archive, kTarget, options));
  Header header{.metadata = std::move(contents.metadata)};
  bool paired = false;
  for (const Contents::Array& array : contents.arrays) {
    absl::StatusOr<Entry> entry = MakeEntry(array);
    if (!entry.ok()) {
      return Annotate(InArray(entry.status(), array.name), archive.name());
    }
    if (array.dtype == DType::kFloat4E2m1fnX2) paired = true;
    header.entries.push_back(*std::move(entry));
  }
  if (paired) {
    NDWIRE_RETURN_IF_ERROR(ReportLoss(
        kTarget,
        "the type float4_e2m1fn_x2; written as float4_e2m1fn, with the last "
        "axis twice as long",
        options));
  }
  return header;
}

}  // namespace ndwire::safetensors
