#include <cstdint>

#include "src/cuda/jobs.h"
#include "src/cuda/kernels/block.h"
#include "src/cuda/kernels/map.h"
#include "src/cuda/kernels/reduce.h"

namespace ndwire::cuda {
namespace {

template <typename How>
Error StartReduce(const ReduceJob& job, Grid grid) {
  return Start<Reduce<How>, 3>(job, grid,
                               kThreads * sizeof(typename How::Result));
}

}  // namespace

Error Launch(const MapJob& job, Domain domain, Grid grid) {
  // clang-format off
  switch (domain) {
    case Domain::kFloat: return Start<Map<float>, 4>(job, grid);
    case Domain::kDouble: return Start<Map<double>, 3>(job, grid);
    case Domain::kInt32: return Start<Map<int32_t>, 4>(job, grid);
    case Domain::kInt64: return Start<Map<int64_t>, 4>(job, grid);
    default: return Start<Map<uint64_t>, 4>(job, grid);
  }
  // clang-format on
}

Error LaunchComplex(const MapJob& job, Domain domain, Grid grid) {
  return domain == Domain::kFloat ? Start<MapComplex<float>, 4>(job, grid)
                                  : Start<MapComplex<double>, 4>(job, grid);
}

Error Launch(const ReduceJob& job, Domain domain, Grid grid) {
  if (domain == Domain::kDouble) return StartReduce<Folding<double>>(job, grid);
  return domain == Domain::kInt64 ? StartReduce<Folding<int64_t>>(job, grid)
                                  : StartReduce<Folding<uint64_t>>(job, grid);
}

Error LaunchMoments(const ReduceJob& job, Grid grid) {
  return StartReduce<Summarizing>(job, grid);
}

}  // namespace ndwire::cuda
