#ifndef NDWIRE_SRC_IO_SAME_VIEW_H_
#define NDWIRE_SRC_IO_SAME_VIEW_H_

#include <cstddef>
#include <utility>

#include "absl/hash/hash.h"
#include "ndwire/tensor.h"
#include "src/format/chunk_grid.h"

namespace ndwire {

// Hashes and compares tensors as views of memory.
struct SameView {
  size_t operator()(const Tensor* tensor) const {
    return absl::Hash<std::pair<const void*, Dims>>()(
        {tensor->data(), tensor->shape()});
  }
  bool operator()(const Tensor* a, const Tensor* b) const {
    return a->data() == b->data() && a->dtype() == b->dtype() &&
           a->shape() == b->shape() && a->params() == b->params() &&
           Box{{}, a->shape()}.SameLayout(a->strides(), b->strides());
  }
};

}  // namespace ndwire

#endif  // NDWIRE_SRC_IO_SAME_VIEW_H_
