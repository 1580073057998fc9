// DecodeViews: a tree whose raw arrays stay in their message.

#include <cstdint>
#include <utility>
#include <vector>

#include "ndwire/message.h"
#include "src/core/status.h"
#include "src/core/threads.h"
#include "src/format/descriptor.h"
#include "src/io/delta_array.h"
#include "src/io/ndw_archive.h"
#include "src/io/read_arrays.h"
#include "src/io/read_boxes.h"
#include "src/io/source.h"

namespace ndwire {
namespace {

// The elements of the part, if a tensor can view them. Else null.
const std::byte* Viewable(const ArrayPart& part, const ReadOptions& options) {
  const ArrayInfo& info = part.array->info();
  const DType dtype = info.dtype.value_or(DType());
  if (IsText(dtype) || info.decoded_bytes == 0 || options.device.gpu() ||
      (part.cast && CastType(dtype, options.dtype) != dtype)) {
    return nullptr;
  }
  const absl::StatusOr<InPlace> place = part.array->in_place();
  if (!place.ok() || place->source->memory() == nullptr) return nullptr;
  const std::byte* data = place->source->memory() + place->offset;
  const size_t alignment = DTypeSize(Info(dtype).component);
  return reinterpret_cast<uintptr_t>(data) % alignment == 0 ? data : nullptr;
}

absl::StatusOr<Tensor> CheckedView(const StoredArray& array,
                                   const std::byte* data,
                                   const std::shared_ptr<const void>& owner,
                                   int threads) {
  const ArrayInfo& info = array.info();
  const DType dtype = info.dtype.value_or(DType());
  const ChunkGrid grid = GridOf(info);
  NDWIRE_RETURN_IF_ERROR(InArray(
      ParallelFor(grid.size(), threads,
                  [&](size_t chunk, int) {
                    return array.CheckInPlace(
                        chunk,
                        {data + grid.first_element(chunk) * DTypeSize(dtype),
                         grid.elements(chunk) * DTypeSize(dtype)});
                  }),
      info.name));
  NDWIRE_ASSIGN_OR_RETURN(const Tensor view,
                          Tensor::Wrap(dtype, info.shape, info.strides,
                                       static_cast<const void*>(data), owner));
  return view.WithParams(info.params);
}

}  // namespace

absl::StatusOr<Tree> DecodeViews(ByteSpan message,
                                 const std::shared_ptr<const void>& owner,
                                 const ReadOptions& options) {
  const auto read =
      [&](std::span<const ArrayPart> parts,
          const ReadOptions&) -> absl::StatusOr<std::vector<Tensor>> {
    std::vector<Tensor> tensors(parts.size());
    std::vector<ArrayPart> others;
    std::vector<size_t> places;
    for (size_t i = 0; i < parts.size(); ++i) {
      if (const std::byte* data = Viewable(parts[i], options)) {
        NDWIRE_ASSIGN_OR_RETURN(
            tensors[i],
            CheckedView(*parts[i].array, data, owner, options.threads));
      } else {
        others.push_back(parts[i]);
        places.push_back(i);
      }
    }
    NDWIRE_ASSIGN_OR_RETURN(std::vector<Tensor> decoded,
                            ReadParts(others, options));
    for (size_t i = 0; i < places.size(); ++i) {
      tensors[places[i]] = std::move(decoded[i]);
    }
    return tensors;
  };
  NDWIRE_ASSIGN_OR_RETURN(std::shared_ptr<const Archive> archive,
                          OpenNdw(Source::FromMemory(message)));
  archive = BindBase(std::move(archive), options.base);
  absl::StatusOr<Tree> tree = ReadTree(*archive, options, read);
  NDWIRE_RETURN_IF_ERROR(Annotate(tree.status(), archive->name()));
  return tree;
}

}  // namespace ndwire
