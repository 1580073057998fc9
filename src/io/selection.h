// NumPy's rules for what stands between brackets.

#ifndef NDWIRE_SRC_IO_SELECTION_H_
#define NDWIRE_SRC_IO_SELECTION_H_

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "ndwire/access.h"
#include "ndwire/layout.h"
#include "ndwire/tensor.h"
#include "src/format/chunk_grid.h"

namespace ndwire {

// The indices that are taken along one axis.
struct AxisSelection {
  int64_t start = 0;
  int64_t step = 1;
  int64_t count = 0;
  // If there is one, it stands for `start` and `step`.
  std::span<const int64_t> list;
  int64_t extent = 0;

  int64_t operator[](int64_t i) const {
    if (list.empty()) return start + i * step;
    return list[i] < 0 ? list[i] + extent : list[i];
  }
};

class Selection {
 public:
  // `subscripts` must outlive the result.
  static absl::StatusOr<Selection> Resolve(
      const std::vector<Subscript>& subscripts, const Dims& shape);

  // One for each axis of the array. An integer selects one index.
  const std::vector<AxisSelection>& axes() const { return axes_; }
  // Their counts.
  Dims shape() const;
  // If every step is 1.
  std::optional<Box> AsBox() const;

  // From the selected elements, of shape(), to NumPy's result: a view.
  absl::StatusOr<Tensor> Arrange(Tensor selected) const;

 private:
  absl::Status Add(const Subscript& subscript, const Dims& shape);

  std::vector<AxisSelection> axes_;
  // The axes that an integer selects from.
  Dims dropped_;
  Dims result_shape_;
  // Where in that the axis of a list is, if it must come first instead.
  std::optional<int64_t> moved_;
};

}  // namespace ndwire

#endif  // NDWIRE_SRC_IO_SELECTION_H_
