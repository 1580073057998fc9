#include "src/cuda/jobs.h"
#include "src/cuda/kernels/block.h"
#include "src/cuda/kernels/decode.h"
#include "src/cuda/kernels/dequantize.h"
#include "src/cuda/kernels/encode.h"
#include "src/cuda/kernels/quantize.h"

namespace ndwire::cuda {

Error Launch(const DecodeJob& job, Grid grid) {
  return Start<DecodeBlock, 5>(job, grid, DecodeShared::Size(job.coded_planes));
}

Error Launch(const EncodeJob& job, Grid grid) {
  return Start<EncodeBlock, 4>(job, grid, sizeof(EncodeShared));
}

Error Launch(const SampleJob& job, Grid grid) {
  return Start<CopySample, 4>(job, grid);
}

Error Launch(const DequantizeJob& job, Grid grid) {
  return Start<Dequantize, 4>(job, grid, sizeof(LevelTable));
}

Error Launch(const QuantizeJob& job, Grid grid) {
  return Start<Quantize, 4>(job, grid, sizeof(QuantizeShared));
}

}  // namespace ndwire::cuda
