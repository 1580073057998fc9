// An npy file is a magic number, a version, a length, a Python dict of that
// length, and then the items of one array.

#ifndef NDWIRE_SRC_INTEROP_NPY_HEADER_H_
#define NDWIRE_SRC_INTEROP_NPY_HEADER_H_

#include <bit>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "ndwire/dtype.h"
#include "ndwire/layout.h"
#include "src/io/source.h"

namespace ndwire::npy {

inline constexpr std::string_view kMagic = "\x93NUMPY";

struct Field;

// What NumPy calls a dtype.
struct Type {
  // Of no meaning for a record.
  DType dtype = DType::kUint8;
  TypeParams params;
  std::endian byte_order = std::endian::little;
  // The bytes of an item.
  int64_t size = 0;
  // Of a record, by rising offset and without overlap.
  std::vector<Field> fields;
};

struct Field {
  std::string name;
  Type type;
  // Its own axes, in C order.
  Dims shape;
  int64_t offset = 0;
};

struct Header {
  Type type;
  Order order = Order::kC;
  Dims shape;
  // Set by ReadHeader: where the items start, and Unimplemented if they are of
  // a type that cannot be read, such as pickled objects.
  uint64_t data_start = 0;
  absl::Status readable;
};

// From text such as "<f4" or "<M8[ms]". Unimplemented for other kinds.
absl::StatusOr<Type> ParseType(std::string_view text);

// Whether NumPy has `dtype` on this host.
bool Holds(DType dtype);

// The type of an array of `dtype`, which NumPy has. Text has a fixed width.
Type MakeType(DType dtype, const TypeParams& params, std::endian byte_order);

// The caller adds the source's name to an error.
absl::StatusOr<Header> ReadHeader(const Source& source);

// The Python literal that stands for `type` in a header.
std::string FormatDescr(const Type& type);

// All that NumPy would write before the items.
absl::StatusOr<std::string> FormatHeader(const Header& header);

}  // namespace ndwire::npy

#endif  // NDWIRE_SRC_INTEROP_NPY_HEADER_H_
