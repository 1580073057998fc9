// From the codec's descriptions of a chunk to those that the kernels read.

#ifndef NDWIRE_SRC_CUDA_FORMS_H_
#define NDWIRE_SRC_CUDA_FORMS_H_

#include <cstddef>
#include <optional>

#include "ndwire/dtype.h"
#include "src/codec/plane_code.h"
#include "src/cuda/jobs.h"

namespace ndwire::cuda {

// Each gives nothing, or false, for a chunk that is left to the host.
std::optional<DecodeChunkJob> DecodeJobOf(const ChunkCode& code);
bool SetCode(const ChunkCode& code, EncodeJob& job);
std::optional<FloatType> FloatTypeOf(DType dtype);

BlockRows RowsOf(BlockFormat format, size_t count, size_t row);

constexpr size_t CeilDivide(size_t count, size_t piece) {
  return (count + piece - 1) / piece;
}

}  // namespace ndwire::cuda

#endif  // NDWIRE_SRC_CUDA_FORMS_H_
