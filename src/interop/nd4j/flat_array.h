#ifndef NDWIRE_SRC_INTEROP_ND4J_FLAT_ARRAY_H_
#define NDWIRE_SRC_INTEROP_ND4J_FLAT_ARRAY_H_

#include <memory>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "ndwire/dtype.h"
#include "schema/nd4j_generated.h"
#include "src/interop/list_archive.h"
#include "src/interop/nd4j/flat_table.h"

namespace ndwire::nd4j {

inline constexpr std::pair<FlatType, DType> kFlatTypes[] = {
    {FlatType::kBool, DType::kBool},
    {FlatType::kHalf, DType::kFloat16},
    {FlatType::kBfloat16, DType::kBfloat16},
    {FlatType::kFloat, DType::kFloat32},
    {FlatType::kDouble, DType::kFloat64},
    {FlatType::kInt8, DType::kInt8},
    {FlatType::kInt16, DType::kInt16},
    {FlatType::kInt32, DType::kInt32},
    {FlatType::kInt64, DType::kInt64},
    {FlatType::kUint8, DType::kUint8},
    {FlatType::kUint16, DType::kUint16},
    {FlatType::kUint32, DType::kUint32},
    {FlatType::kUint64, DType::kUint64},
    {FlatType::kUtf8, DType::kString},
};

// Lists the FlatArray `table`, which `window` reads from `source`. Errors name
// the array; the caller adds the file.
absl::Status AddFlat(const FlatTable& table, Window& window,
                     const std::shared_ptr<const Source>& source,
                     const std::string& name, ListArchive& archive);

}  // namespace ndwire::nd4j

#endif  // NDWIRE_SRC_INTEROP_ND4J_FLAT_ARRAY_H_
