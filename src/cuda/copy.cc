// The copies and casts of map.h.

#include <algorithm>
#include <cstdint>

#include "src/core/status.h"
#include "src/cuda/map.h"
#include "src/format/chunk_grid.h"
#include "src/scalar/width.h"
#include "src/simd/copy.h"

namespace ndwire::cuda {
namespace {

size_t BytesOf(const Strided& array) {
  return Box{{}, array.shape}.elements() * DTypeSize(array.dtype);
}

bool LiesAs(const Strided& array, const Dims& strides) {
  return Box{{}, array.shape}.SameLayout(array.strides, strides);
}

// As unsigned words of at most `size` bytes.
Strided AsWords(const Strided& array, size_t size) {
  return array.Split(
      WithUnsigned(std::min<int>(size, 8),
                   []<typename T>(T) -> DType { return DTypeOf<T>(); }));
}

absl::Status MapWords(Queue& queue, MapOp op, const Strided& from,
                      const Strided& to) {
  return Map(
      queue,
      {op, DTypeSize(to.dtype) == 8 ? Domain::kInt64 : Domain::kInt32, &from},
      to);
}

// One that holds every value of `from`, and can be stored as `to`.
Domain CastDomain(DType from, DType to) {
  const size_t size = DTypeSize(from);
  if (!IsFloat(from) && size == 8) {
    return from == DType::kUint64 ? Domain::kUint64 : Domain::kInt64;
  }
  const bool wide = size == 8 || DTypeSize(to) == 8;
  if (!IsFloat(from) && !IsFloat(to)) {
    return wide ? Domain::kInt64 : Domain::kInt32;
  }
  return wide || (IsInteger(from) && size == 4) ? Domain::kDouble
                                                : Domain::kFloat;
}

// Dense memory beside `model`, which lives as long as `host` and the queue.
absl::StatusOr<Strided> DenseBeside(Queue& queue, const Strided& model,
                                    const Dims& strides, Buffer& host) {
  if (!model.on_host) {
    return MakeTemporary(queue, model.dtype, model.shape, strides);
  }
  NDWIRE_ASSIGN_OR_RETURN(host, Buffer::Allocate(BytesOf(model)));
  return Strided{model.dtype, host.data(), model.shape, strides, true};
}

absl::Status CopyBeside(Queue& queue, const Strided& from, const Strided& to) {
  if (from.data == to.data) return absl::OkStatus();
  if (!from.on_host) return Copy(queue, from, to);
  simd::CopyStrided(from.shape, DTypeSize(from.dtype), from.data, from.strides,
                    to.data, to.strides);
  return absl::OkStatus();
}

}  // namespace

absl::Status Copy(Queue& queue, const Strided& from, const Strided& to) {
  if (!from.on_host && IsDense(to.shape, to.strides) &&
      LiesAs(from, to.strides)) {
    return queue.Copy(from.data, to.data, BytesOf(to));
  }
  const size_t size = DTypeSize(to.dtype);
  NDWIRE_ASSIGN_OR_RETURN(
      const Strided source,
      size > 8 ? OnDevice(queue, from) : absl::StatusOr<Strided>(from));
  return MapWords(queue, MapOp::kCopy, AsWords(source, size),
                  AsWords(to, size));
}

absl::Status SwapBytes(Queue& queue, const Strided& from, const Strided& to) {
  const DType part = Info(to.dtype).component;
  const size_t size = DTypeSize(part);
  Strided words = AsWords(from.Split(part), size);
  if (size == 16) {
    // The words change places too, which cannot be done in place.
    NDWIRE_ASSIGN_OR_RETURN(const Strided apart,
                            MakeTemporary(queue, words.dtype, words.shape));
    NDWIRE_RETURN_IF_ERROR(Copy(queue, words, apart));
    words = apart;
    words.data += 8;
    words.strides.back() = -1;
  }
  return MapWords(queue, MapOp::kSwap, words, AsWords(to.Split(part), size));
}

absl::Status Cast(Queue& queue, const Strided& from, const Strided& to) {
  if (from.dtype == to.dtype) return Copy(queue, from, to);
  const DType source = Info(from.dtype).component;
  const DType target = Info(to.dtype).component;
  if (IsComplex(from.dtype) && IsComplex(to.dtype)) {
    return Cast(queue, from.Split(source), to.Split(target));
  }
  if (IsComplex(to.dtype)) {
    NDWIRE_RETURN_IF_ERROR(Cast(queue, from, to.Part(target, 0)));
    return Map(queue, {.domain = CastDomain(target, target)},
               to.Part(target, 1));
  }
  if (!IsComplex(from.dtype)) {
    return Map(queue, {MapOp::kCopy, CastDomain(source, target), &from}, to);
  }
  const Strided real = from.Part(source, 0);
  if (target != DType::kBool) return Cast(queue, real, to);
  const Strided imag = from.Part(source, 1);
  return Map(queue, {MapOp::kEither, CastDomain(source, target), &real, &imag},
             to);
}

absl::Status Transfer(Queue& queue, const Strided& from, const Strided& to) {
  // The bytes cross in the host's layout, since the device is quicker to change
  // it.
  const Strided& host = from.on_host ? from : to;
  const Dims strides =
      DenseStrides(host.shape, StorageAxes(host.shape, host.strides));
  Buffer buffer;
  Strided ends[] = {from, to};
  for (Strided& end : ends) {
    if (LiesAs(end, strides)) continue;
    NDWIRE_ASSIGN_OR_RETURN(end, DenseBeside(queue, end, strides, buffer));
  }
  NDWIRE_RETURN_IF_ERROR(CopyBeside(queue, from, ends[0]));
  NDWIRE_RETURN_IF_ERROR(queue.Copy(ends[0].data, ends[1].data, BytesOf(to)));
  NDWIRE_RETURN_IF_ERROR(queue.Synchronize());
  return CopyBeside(queue, ends[1], to);
}

}  // namespace ndwire::cuda
