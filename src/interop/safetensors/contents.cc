#include "src/interop/safetensors/contents.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/strings/str_format.h"
#include "src/core/status.h"
#include "src/format/descriptor.h"
#include "src/interop/contents.h"

namespace ndwire::safetensors {
namespace {

bool Holds(DType dtype) {
  return std::ranges::count(kTypes, dtype, &Type::dtype) > 0;
}

constexpr Target kTarget = {.name = kFormat, .holds = Holds, .metadata = true};

absl::StatusOr<Entry> MakeEntry(const Contents::Array& array) {
  if (array.name == kMetadataKey) {
    return CannotHold(kTarget, "an array of this name");
  }
  const Type* type = std::ranges::find(kTypes, array.dtype, &Type::dtype);
  if (type->packed()) {
    return absl::UnimplementedError(absl::StrFormat(
        "ndwire cannot write safetensors' packed type %s", type->name));
  }
  return Entry{.name = array.name,
               .type = type,
               .shape = array.shape,
               .size = array.bytes()};
}

}  // namespace

absl::StatusOr<Header> ListContents(const Archive& archive,
                                    const ConvertOptions& options) {
  NDWIRE_ASSIGN_OR_RETURN(Contents contents,
                          FitContents(archive, kTarget, options));
  Header header{.metadata = std::move(contents.metadata)};
  for (const Contents::Array& array : contents.arrays) {
    absl::StatusOr<Entry> entry = MakeEntry(array);
    if (!entry.ok()) {
      return Annotate(InArray(entry.status(), array.name), archive.name());
    }
    header.entries.push_back(*std::move(entry));
  }
  return header;
}

}  // namespace ndwire::safetensors
