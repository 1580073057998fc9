// The kernel of the reductions. The order of a sum follows from the shape and
// layout alone, so a result repeats to the bit.

#ifndef NDWIRE_SRC_CUDA_KERNELS_REDUCE_H_
#define NDWIRE_SRC_CUDA_KERNELS_REDUCE_H_

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

#include "src/cuda/jobs.h"
#include "src/cuda/kernels/block.h"
#include "src/cuda/kernels/lanes.h"
#include "src/scalar/arithmetic.h"
#include "src/scalar/moments.h"

namespace ndwire::cuda {

template <typename T>
struct Folding {
  using Value = T;
  using Result = T;

  static NDWIRE_DEVICE T Empty(Arithmetic op) {
    using Limits = std::numeric_limits<T>;
    if (op == Arithmetic::kAdd) return 0;
    if (Limits::has_infinity) {
      return op == Arithmetic::kMinimum ? Limits::infinity()
                                        : 0 - Limits::infinity();
    }
    return op == Arithmetic::kMinimum ? Limits::max() : Limits::min();
  }
  static NDWIRE_DEVICE T Of(T value) { return value; }
  static NDWIRE_DEVICE T Join(Arithmetic op, T a, T b) {
    return op == Arithmetic::kAdd       ? Apply<Arithmetic::kAdd>(a, b)
           : op == Arithmetic::kMinimum ? Apply<Arithmetic::kMinimum>(a, b)
                                        : Apply<Arithmetic::kMaximum>(a, b);
  }
};

struct Summarizing {
  using Value = double;
  using Result = Moments;

  static NDWIRE_DEVICE Moments Empty(Arithmetic /*op*/) { return {}; }
  static NDWIRE_DEVICE Moments Of(double value) {
    if (!std::isfinite(value)) return {.nans = std::isnan(value) ? 1 : 0};
    // Adding 0 makes either zero positive.
    return {1, 0, value == 0 ? 1 : 0, value + 0.0, value + 0.0, value, 0};
  }
  static NDWIRE_DEVICE Moments Join(Arithmetic /*op*/, const Moments& a,
                                    const Moments& b) {
    return Merge(a, b);
  }
};

template <typename How>
NDWIRE_DEVICE void Reduce(const ReduceJob& job, Block& block) {
  using Value = typename How::Value;
  using Result = typename How::Result;
  auto& results = block.shared<Result[kThreads]>();
  const int team = 1 << job.team_log;
  const int teams = kThreads >> job.team_log;
  const uint32_t segment = block.index() % job.segments;
  const auto member = [&](int thread) {
    return job.by_rows ? thread & (team - 1)
                       : thread >> (kThreadsLog - job.team_log);
  };
  const auto output = [&](int thread) {
    return int64_t{block.index() / job.segments} * teams +
           (job.by_rows ? thread >> job.team_log : thread & (teams - 1));
  };
  const int64_t outputs = job.extents[1] * job.extents[2];

  block.ForEach([&](int thread) {
    Result result = How::Empty(job.op);
    const int64_t* const strides = job.in.strides;
    const int64_t outer = output(thread) / job.extents[1];
    const int64_t inner = output(thread) - outer * job.extents[1];
    const int64_t end =
        output(thread) < outputs
            ? std::min((segment + 1) * job.segment, job.extents[0])
            : 0;
    for (int64_t term = segment * job.segment + 4 * member(thread); term < end;
         term += 8 * team) {
      const Place place = {
          term * strides[0] + inner * strides[1] + outer * strides[2],
          4 * team * strides[0],
          LiveLanes(end - term) | LiveLanes(end - term - 4 * team) << 4};
      const Lanes<Value> lanes = Load<Value>(job.in, place);
      NDWIRE_UNROLL
      for (int i = 0; i < lanes.kCount; ++i) {
        if (place.has(i)) result = How::Join(job.op, result, How::Of(lanes[i]));
      }
    }
    results[thread] = result;
  });
  for (int half = team / 2; half > 0; half /= 2) {
    block.ForEach([&](int thread) {
      if (member(thread) >= half) return;
      const int other = thread + (job.by_rows ? half : half * teams);
      results[thread] = How::Join(job.op, results[thread], results[other]);
    });
  }
  block.Privately([&](int thread) {
    if (member(thread) != 0 || output(thread) >= outputs) return;
    Write(results[thread],
          job.out + (output(thread) * job.segments + segment) * sizeof(Result));
  });
}

}  // namespace ndwire::cuda

#endif  // NDWIRE_SRC_CUDA_KERNELS_REDUCE_H_
