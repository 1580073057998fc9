// What the parts of the GPU benchmark share. It ends at the first error.

#ifndef NDWIRE_TOOLS_GPU_BENCHMARK_H_
#define NDWIRE_TOOLS_GPU_BENCHMARK_H_

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string_view>
#include <utility>

#include "ndwire/ndwire.h"
#include "ndwire/ops.h"

namespace ndwire::gpu_benchmark {

inline constexpr Device kGpu = Device::Cuda();

struct Setup {
  // The side of the ops' square arrays.
  int64_t side;
  // Of the arrays that are decoded and loaded.
  uint64_t bytes;
  int runs;
  // A bfloat16 matrix.
  Tensor weights;
  std::filesystem::path folder;
};

void Require(const absl::Status& status);

template <typename T>
T Take(absl::StatusOr<T> result) {
  Require(result.status());
  return *std::move(result);
}

// Of arrays on any devices.
void RequireEqual(const Tensor& found, const Tensor& expected,
                  std::string_view what);

// The best time of `work`, of which `batch` calls are queued before each wait.
double Seconds(const Setup& setup, int batch,
               const std::function<void()>& work);

// Prints a line of the table that report.py reads.
void Record(std::string_view section, std::string_view name, double bytes,
            double seconds);

void MeasureOps(const Setup& setup);
void MeasureCodecs(const Setup& setup);
// Leaves model.safetensors in the folder, for the peers.
void MeasureFiles(const Setup& setup);

}  // namespace ndwire::gpu_benchmark

#endif  // NDWIRE_TOOLS_GPU_BENCHMARK_H_
