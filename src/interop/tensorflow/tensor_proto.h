// The entry of TensorFlow's TensorProto in the table of formats.

#ifndef NDWIRE_SRC_INTEROP_TENSORFLOW_TENSOR_PROTO_H_
#define NDWIRE_SRC_INTEROP_TENSORFLOW_TENSOR_PROTO_H_

#include <filesystem>
#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "src/interop/formats.h"

namespace ndwire::tensorflow {

inline constexpr std::string_view kFormat = "tensorflow";

bool Recognize(const Input& input);
absl::StatusOr<std::shared_ptr<const Archive>> Open(const Input& input);
absl::Status Write(const Reader& in, const std::filesystem::path& out,
                   const ConvertOptions& options);

}  // namespace ndwire::tensorflow

#endif  // NDWIRE_SRC_INTEROP_TENSORFLOW_TENSOR_PROTO_H_
