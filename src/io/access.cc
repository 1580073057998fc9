// Names and views.

#include "ndwire/access.h"

#include <algorithm>
#include <bit>
#include <optional>

#include "absl/strings/str_format.h"
#include "src/core/status.h"
#include "src/core/threads.h"
#include "src/format/descriptor.h"
#include "src/io/find_array.h"
#include "src/io/pipeline.h"
#include "src/io/read_boxes.h"
#include "src/io/source.h"

namespace ndwire {
namespace {

absl::Status CheckMapped(const StoredArray& array, const Buffer& elements,
                         size_t width, const ReadOptions& options) {
  const ChunkGrid grid = GridOf(array.info());
  ProgressMeter meter(options.progress, elements.size());
  NDWIRE_RETURN_IF_ERROR(
      ParallelFor(grid.size(), options.threads, [&](size_t chunk, int worker) {
        const size_t size = grid.elements(chunk) * width;
        NDWIRE_RETURN_IF_ERROR(array.CheckInPlace(
            chunk,
            elements.span().subspan(grid.first_element(chunk) * width, size)));
        return meter.Add(size, worker);
      }));
  return meter.Add(0, 0);
}

absl::StatusOr<Tensor> Map(const StoredArray& array, bool writable,
                           const ReadOptions& options) {
  const ArrayInfo& info = array.info();
  if (info.delta) return absl::FailedPreconditionError("it is a delta");
  NDWIRE_RETURN_IF_ERROR(info.readable);
  const DType dtype = info.dtype.value_or(DType());
  if (CastType(dtype, options.dtype) != dtype || options.device.gpu()) {
    return absl::FailedPreconditionError("a cast or a GPU takes a copy");
  }
  if (IsText(dtype)) return absl::FailedPreconditionError("it is text");
  if (info.decoded_bytes == 0) {
    NDWIRE_ASSIGN_OR_RETURN(const Tensor empty,
                            Tensor::Allocate(dtype, info.shape));
    return empty.WithParams(info.params);
  }
  NDWIRE_ASSIGN_OR_RETURN(const InPlace place, array.in_place());
  NDWIRE_ASSIGN_OR_RETURN(
      const Buffer elements,
      place.source->Map(place.offset, info.decoded_bytes, writable));
  const size_t unit = std::bit_floor(DTypeSize(Info(dtype).component));
  if (reinterpret_cast<uintptr_t>(elements.data()) % unit != 0) {
    return absl::FailedPreconditionError(
        absl::StrFormat("its elements are not aligned to %d bytes", unit));
  }
  NDWIRE_RETURN_IF_ERROR(
      CheckMapped(array, elements, DTypeSize(dtype), options));
  NDWIRE_ASSIGN_OR_RETURN(
      const Tensor view,
      writable ? Tensor::Wrap(dtype, info.shape, info.strides, elements.data(),
                              elements.owner())
               : Tensor::Wrap(dtype, info.shape, info.strides,
                              static_cast<const void*>(elements.data()),
                              elements.owner()));
  return view.WithParams(info.params);
}

}  // namespace

absl::StatusOr<std::vector<std::string>> Names(const Reader& reader) {
  const Archive& archive = reader.archive();
  std::vector<std::string> names;
  names.reserve(archive.size());
  for (size_t i = 0; i < archive.size(); ++i) {
    absl::StatusOr<std::string> name = archive.NameOf(i);
    if (!name.ok()) return Annotate(name.status(), archive.name());
    names.push_back(*std::move(name));
  }
  return names;
}

absl::StatusOr<bool> Contains(const Reader& reader, std::string_view name) {
  const absl::StatusOr<std::optional<size_t>> index =
      reader.archive().Find(name);
  if (!index.ok()) return Annotate(index.status(), reader.archive().name());
  return index->has_value();
}

absl::Status NoSuchArray(const Reader& reader, std::string_view name) {
  return Annotate(Missing(reader.archive(), name), reader.archive().name());
}

absl::StatusOr<Tensor> View(const Reader& reader, std::string_view name,
                            Mapping mapping, const ReadOptions& options) {
  const Archive& archive = reader.archive();
  const auto array = FindArray(archive, name);
  if (!array.ok()) return Annotate(array.status(), archive.name());
  absl::StatusOr<Tensor> view =
      Map(**array, mapping == Mapping::kCopyOnWrite, options);
  if (view.ok()) return view;
  absl::Status error = view.status();
  if (absl::IsFailedPrecondition(error)) {
    error = Annotate(error, "it can be read, but not viewed");
  }
  return Annotate(InArray(error, name), archive.name());
}

}  // namespace ndwire
