// The reductions of ops.h.

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <numeric>
#include <vector>

#include "src/core/status.h"
#include "src/cuda/ops.h"

namespace ndwire::cuda {
namespace {

// Enough to fill any GPU. As a constant, it makes sums the same on all of them.
constexpr int64_t kWantedBlocks = 2048;
// A thread is given at least this many terms, if there are as many.
constexpr int64_t kLeastTerms = 32;

// The arrays that the loops step through, with the slowest axis first.
Strided ArrayOf(const ops::View& view, const LoopNest& loops, size_t k) {
  Strided array = {view.dtype, view.MutableAt(0)};
  for (size_t i = loops.size(); i-- > 0;) {
    array.shape.push_back(loops[i].extent);
    array.strides.push_back(loops[i].strides[k]);
  }
  return array;
}

// The loops that the kernel takes: one reduced, then two kept.
struct Terms {
  int64_t outputs() const { return loops[1].extent * loops[2].extent; }

  DType dtype;
  std::byte* data;
  Loop loops[3];
};

// Copies the input if its loops do not join into so few.
absl::StatusOr<Terms> Arrange(Queue& queue, const Strided& input, LoopNest kept,
                              LoopNest reduced) {
  LoopNest all = reduced;
  all.insert(all.end(), kept.begin(), kept.end());
  for (Loop& loop : kept) loop.strides[1] = 0;
  JoinLoops(kept);
  JoinLoops(reduced);
  if (kept.size() == 2 && reduced.size() == 2 && reduced[1].extent == 1) {
    return Terms{input.dtype, input.data, {reduced[0], kept[0], kept[1]}};
  }
  const Strided from = ArrayOf({input.dtype, input.data}, all, 0);
  NDWIRE_ASSIGN_OR_RETURN(const Strided dense,
                          MakeTemporary(queue, from.dtype, from.shape));
  NDWIRE_RETURN_IF_ERROR(Copy(queue, from, dense));
  const int64_t terms = CountSteps(reduced);
  return Terms{
      dense.dtype, dense.data, {{terms, {1}}, {CountSteps(kept), {terms}}, {}}};
}

// Returns the number of blocks.
int64_t Plan(const Terms& terms, bool whole, ReduceJob& job) {
  const auto size = static_cast<int64_t>(DTypeSize(terms.dtype));
  job.in = {.data = terms.data, .format = KernelFormat(terms.dtype)};
  auto low_bits = reinterpret_cast<uintptr_t>(terms.data);
  for (int i = 0; i < 3; ++i) {
    job.extents[i] = terms.loops[i].extent;
    job.in.strides[i] = terms.loops[i].strides[0] * size;
    if (i > 0) low_bits |= job.in.strides[i];
  }
  job.in.vectors = job.in.strides[0] == size &&
                   low_bits % std::min<int64_t>(4 * size, 16) == 0;
  job.by_rows = job.extents[1] == 1 ||
                std::abs(job.in.strides[0]) <= std::abs(job.in.strides[1]);

  const int64_t count = job.extents[0];
  // Down columns, a warp's threads take neighbouring outputs.
  const int columns_log =
      job.by_rows
          ? 0
          : std::min<int>(std::bit_width<uint64_t>(terms.outputs() - 1), 5);
  job.team_log =
      std::min<int>(std::bit_width<uint64_t>((count - 1) / kLeastTerms),
                    kThreadsLog - columns_log);
  const int64_t groups =
      ((terms.outputs() - 1) >> (kThreadsLog - job.team_log)) + 1;
  const int64_t segments =
      whole ? 1
            : std::max<int64_t>(std::min(kWantedBlocks / groups,
                                         count / kLeastTerms >> job.team_log),
                                1);
  job.segment = ((count - 1) / segments / 4 + 1) * 4;
  job.segments = (count - 1) / job.segment + 1;
  return groups * job.segments;
}

// A dense array of one value of the domain for each output.
absl::StatusOr<std::byte*> Fold(Queue& queue, Arithmetic op, Domain domain,
                                const Terms& terms, bool whole) {
  ReduceJob job = {.op = op};
  const int64_t blocks = Plan(terms, whole, job);
  NDWIRE_ASSIGN_OR_RETURN(job.out,
                          queue.Temporary(terms.outputs() * job.segments * 8));
  NDWIRE_RETURN_IF_ERROR(
      Check(Launch(job, domain, queue.grid(blocks)), "launch a reduction"));
  if (job.segments == 1) return job.out;
  return Fold(queue, op, domain,
              {TypeOf(domain),
               job.out,
               {{job.segments, {1}}, {terms.outputs(), {job.segments}}, {}}},
              /*whole=*/true);
}

}  // namespace

absl::Status Reduce(Queue& queue, Arithmetic op, bool mean, DType partial,
                    const ops::View& input, const LoopNest& kept,
                    const LoopNest& reduced, const ops::View& out) {
  if (IsComplex(input.dtype)) {
    // The two parts are one more axis to keep.
    LoopNest nests[] = {kept, reduced};
    for (LoopNest& nest : nests) {
      for (Loop& loop : nest) {
        for (int64_t& stride : loop.strides) stride *= 2;
      }
    }
    nests[0].insert(nests[0].begin(), Loop{2, {1, 1}});
    return Reduce(queue, op, mean, partial,
                  input.As(Info(input.dtype).component), nests[0], nests[1],
                  out.As(Info(out.dtype).component));
  }
  const Domain domain = IsFloat(partial)            ? Domain::kDouble
                        : partial == DType::kUint64 ? Domain::kUint64
                                                    : Domain::kInt64;
  NDWIRE_ASSIGN_OR_RETURN(
      const Terms terms,
      Arrange(queue, {input.dtype, input.MutableAt(0)}, kept, reduced));
  NDWIRE_ASSIGN_OR_RETURN(std::byte* const data,
                          Fold(queue, op, domain, terms, /*whole=*/false));
  const Strided to = ArrayOf(out, kept, 1);
  const Strided results = {partial, data, to.shape, DenseStrides(to.shape)};
  if (!mean) return Cast(queue, results, to);
  auto count = static_cast<double>(CountSteps(reduced));
  const Strided divisor = {DType::kFloat64,
                           reinterpret_cast<std::byte*>(&count), to.shape,
                           Dims(to.shape.size()), /*on_host=*/true};
  return Map(queue,
             {static_cast<MapOp>(Arithmetic::kDivide), Domain::kDouble,
              &results, &divisor},
             to);
}

absl::Status Summarize(Queue& queue, const ops::View& input,
                       const LoopNest& kept, const LoopNest& reduced,
                       std::span<Moments> moments) {
  NDWIRE_ASSIGN_OR_RETURN(
      const Terms terms,
      Arrange(queue, {input.dtype, input.MutableAt(0)}, kept, reduced));
  ReduceJob job = {};
  const int64_t blocks = Plan(terms, /*whole=*/false, job);
  std::vector<Moments> parts(moments.size() * job.segments);
  const size_t size = parts.size() * sizeof(Moments);
  NDWIRE_ASSIGN_OR_RETURN(job.out, queue.Temporary(size));
  NDWIRE_RETURN_IF_ERROR(
      Check(LaunchMoments(job, queue.grid(blocks)), "launch a reduction"));
  NDWIRE_RETURN_IF_ERROR(queue.Copy(job.out, parts.data(), size));
  NDWIRE_RETURN_IF_ERROR(queue.Synchronize());
  for (size_t i = 0; i < moments.size(); ++i) {
    const Moments* const first = &parts[i * job.segments];
    moments[i] = std::accumulate(first, first + job.segments, Moments(), Merge);
  }
  return absl::OkStatus();
}

}  // namespace ndwire::cuda
