#ifndef NDWIRE_NPY_H_
#define NDWIRE_NPY_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "ndwire/layout.h"
#include "ndwire/reader.h"

namespace ndwire {

// An array of fixed-width text or of records, as its npy header describes it.
struct NpyItems {
  std::string name;
  // A Python literal, such as "'<U5'" or "[('x', '<f4'), ('y', '|S2')]".
  std::string descr;
  Dims shape;
  Order order = Order::kC;
};

struct NpyView {
  Reader reader;
  std::vector<NpyItems> items;
};

// For a caller that keeps text and records as NumPy does, and so need not have
// them as UTF-8 or as one array for each field. In the view of an npy or npz
// file, each such array that has the host's byte order is one vector of uint8,
// and is listed in `items`. All else is as in `reader`, of any format.
absl::StatusOr<NpyView> ViewNpyItems(const Reader& reader);

}  // namespace ndwire

#endif  // NDWIRE_NPY_H_
