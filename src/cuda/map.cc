#include "src/cuda/map.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <span>
#include <utility>

#include "src/core/status.h"
#include "src/simd/loop_nest.h"

namespace ndwire::cuda {
namespace {

constexpr int64_t kMaxBlocks = INT32_MAX;

using Arrays = std::array<const Strided*, 3>;

int CeilLog(int64_t count) { return std::bit_width<uint64_t>(count - 1); }
int64_t Pieces(int64_t count, int64_t piece) { return (count - 1) / piece + 1; }

// Orders the loops, and cuts the first two into tiles.
LoopNest PlanTiles(const Arrays& arrays, int quads, MapJob& job) {
  LoopNest nest;
  for (size_t axis = arrays[0]->shape.size(); axis-- > 0;) {
    Loop loop{arrays[0]->shape[axis]};
    for (size_t k = 0; k < arrays.size(); ++k) {
      if (arrays[k] != nullptr) loop.strides[k] = arrays[k]->strides[axis];
    }
    AddLoop(nest, loop);
  }
  JoinLoops(nest);
  const bool transposes = ChoosePlane(nest, 1) || ChoosePlane(nest, 2);
  if (nest[0].extent * nest[1].extent < 4 * kThreads) {
    std::swap(nest[1], *std::ranges::max_element(nest.begin() + 1, nest.end(),
                                                 {}, &Loop::extent));
  }
  // A warp lies along a row. In a transposition it takes four shorter rows, and
  // the first-level cache keeps the input's lines for the rows below.
  int across = std::min(CeilLog(Pieces(nest[0].extent, 4)), transposes ? 3 : 5);
  job.along = nest[1].extent < int64_t{quads} << (kThreadsLog - across);
  if (job.along)
    across = std::max(across, kThreadsLog - CeilLog(nest[1].extent));
  job.across_log = across;
  job.tiles_across =
      Pieces(nest[0].extent, (job.along ? quads : 1) * 4 << across);
  job.tiles_down =
      Pieces(nest[1].extent, (job.along ? 1 : quads) * kThreads >> across);
  return nest;
}

Array Describe(const Strided& array, std::span<const Loop> loops, size_t k,
               int64_t offset) {
  const auto size = static_cast<int64_t>(DTypeSize(array.dtype));
  Array described = {.format = KernelFormat(array.dtype)};
  if (array.on_host) {
    std::memcpy(&described.constant, array.data, size);
    return described;
  }
  described.data = array.data + offset * size;
  auto low_bits = reinterpret_cast<uintptr_t>(described.data);
  for (size_t i = 0; i < loops.size(); ++i) {
    described.strides[i] = loops[i].strides[k] * size;
    if (i > 0) low_bits |= described.strides[i];
  }
  described.vectors = loops[0].strides[k] == 1 &&
                      low_bits % std::min<int64_t>(4 * size, 16) == 0;
  return described;
}

}  // namespace

Strided Strided::Split(DType part) const {
  const auto parts = static_cast<int64_t>(DTypeSize(dtype) / DTypeSize(part));
  Strided split = Part(part, 0);
  split.shape.push_back(parts);
  split.strides.push_back(1);
  return split;
}

Strided Strided::Part(DType part, int index) const {
  Strided one = {part, data + index * DTypeSize(part), shape, strides, on_host};
  for (int64_t& stride : one.strides) {
    stride *= static_cast<int64_t>(DTypeSize(dtype) / DTypeSize(part));
  }
  return one;
}

absl::StatusOr<Strided> MakeTemporary(Queue& queue, DType dtype,
                                      const Dims& shape, Dims strides) {
  NDWIRE_ASSIGN_OR_RETURN(const size_t count,
                          CountElements(shape, DTypeSize(dtype)));
  NDWIRE_ASSIGN_OR_RETURN(std::byte* const data,
                          queue.Temporary(count * DTypeSize(dtype)));
  return Strided{dtype, data, shape,
                 strides.empty() ? DenseStrides(shape) : std::move(strides)};
}

absl::StatusOr<Strided> OnDevice(Queue& queue, const Strided& array) {
  if (!array.on_host) return array;
  NDWIRE_ASSIGN_OR_RETURN(const Strided one,
                          MakeTemporary(queue, array.dtype, {}));
  // On the stack it is pageable, and so is read at once.
  std::byte value[32];
  std::memcpy(value, array.data, DTypeSize(array.dtype));
  NDWIRE_RETURN_IF_ERROR(queue.Copy(value, one.data, DTypeSize(array.dtype)));
  return Strided{array.dtype, one.data, array.shape, Dims(array.shape.size())};
}

Format KernelFormat(DType dtype) {
  using enum Format::Kind;
  const DTypeInfo& info = Info(dtype);
  Format format = {kUnsigned, info.size, static_cast<uint8_t>(info.bits)};
  if (dtype == DType::kBool) format.kind = kBool;
  if (info.kind == DTypeKind::kSigned) format.kind = kSigned;
  if (!IsFloat(dtype)) return format;
  if (info.size > 1) {
    format.kind = info.size == 8             ? kFloat64
                  : info.size == 4           ? kFloat32
                  : dtype == DType::kFloat16 ? kFloat16
                                             : kBfloat16;
  } else if (dtype == DType::kFloat8E8m0fnu) {
    format.kind = kE8m0;
  } else {
    format.byte_float = FormatOf(dtype);
    format.kind =
        format.byte_float.unsigned_zero ? kByteFloatUnsignedZero : kByteFloat;
  }
  return format;
}

DType TypeOf(Domain domain) {
  using enum DType;
  constexpr DType kTypes[] = {kFloat32, kFloat64, kInt32, kInt64, kUint64};
  return kTypes[static_cast<size_t>(domain)];
}

absl::Status Map(Queue& queue, const MapCall& call, const Strided& out) {
  const Arrays arrays = {&out, call.a, call.b};
  const DType domain = TypeOf(call.domain);
  MapJob job = {.op = call.op, .first = call.first, .second = call.second};
  job.a.format = KernelFormat(domain);
  const LoopNest nest = PlanTiles(arrays, QuadsOf(DTypeSize(domain)), job);

  // The loops that one launch cannot take are run here.
  int64_t blocks = int64_t{job.tiles_across} * job.tiles_down;
  size_t inner = 2;
  while (inner < std::min<size_t>(nest.size(), kMaxLoops) &&
         nest[inner].extent <= kMaxBlocks / blocks) {
    blocks *= nest[inner++].extent;
  }
  const std::span loops = std::span(nest).first(inner);
  const std::span outer = std::span(nest).subspan(inner);
  job.loops = inner == 2 && nest[1].extent == 1 ? 1 : inner;
  for (size_t i = 0; i < inner; ++i) job.extents[i] = nest[i].extent;
  for (int64_t step = 0; step < CountSteps(outer); ++step) {
    const Offsets offsets = OffsetsAt(outer, step);
    Array* const described[] = {&job.out, &job.a, &job.b};
    for (size_t k = 0; k < arrays.size(); ++k) {
      if (arrays[k] == nullptr) continue;
      *described[k] = Describe(*arrays[k], loops, k, offsets[k]);
    }
    const Grid grid = queue.grid(blocks);
    NDWIRE_RETURN_IF_ERROR(Check(IsComplex(out.dtype)
                                     ? LaunchComplex(job, call.domain, grid)
                                     : Launch(job, call.domain, grid),
                                 "launch an elementwise kernel"));
  }
  return absl::OkStatus();
}

}  // namespace ndwire::cuda
