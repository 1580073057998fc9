// Launching the elementwise kernel over arrays of any layout, and the copies
// and casts that are made of it. No input overlaps the output, except in place.

#ifndef NDWIRE_SRC_CUDA_MAP_H_
#define NDWIRE_SRC_CUDA_MAP_H_

#include <cstddef>
#include <cstdint>

#include "absl/status/statusor.h"
#include "ndwire/dtype.h"
#include "ndwire/layout.h"
#include "src/cuda/jobs.h"
#include "src/cuda/runtime.h"

namespace ndwire::cuda {

// An array that is not empty. On the host, only Transfer takes more than one
// value, broadcast.
struct Strided {
  // With a last axis for the `parts` that make up an element.
  Strided Split(DType part) const;
  // One of those.
  Strided Part(DType part, int index) const;

  DType dtype;
  std::byte* data;
  Dims shape;
  Dims strides;
  bool on_host = false;
};

// Dense temporary memory.
absl::StatusOr<Strided> MakeTemporary(Queue& queue, DType dtype,
                                      const Dims& shape, Dims strides = {});

// The array itself, or a copy on the device of its one value.
absl::StatusOr<Strided> OnDevice(Queue& queue, const Strided& array);

Format KernelFormat(DType dtype);
DType TypeOf(Domain domain);

struct MapCall {
  MapOp op = MapOp::kCopy;
  Domain domain;
  // Of the output's shape. Either may be missing.
  const Strided* a = nullptr;
  const Strided* b = nullptr;
  uint64_t first = 0;
  uint64_t second = 0;
};

// The types are real and no wider than the domain, or all one complex type.
absl::Status Map(Queue& queue, const MapCall& call, const Strided& out);

// These take arrays of one shape.

// Of one type, which may be any but text.
absl::Status Copy(Queue& queue, const Strided& from, const Strided& to);
absl::Status SwapBytes(Queue& queue, const Strided& from, const Strided& to);
// As ops::Cast.
absl::Status Cast(Queue& queue, const Strided& from, const Strided& to);
// Copy between the host and the device. It waits for the stream.
absl::Status Transfer(Queue& queue, const Strided& from, const Strided& to);

}  // namespace ndwire::cuda

#endif  // NDWIRE_SRC_CUDA_MAP_H_
