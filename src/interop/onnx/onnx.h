// ONNX's entries in the table of formats: a TensorProto, and the initializers
// of a model.

#ifndef NDWIRE_SRC_INTEROP_ONNX_ONNX_H_
#define NDWIRE_SRC_INTEROP_ONNX_ONNX_H_

#include <filesystem>
#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "src/interop/formats.h"

namespace ndwire::onnx {

inline constexpr std::string_view kTensorFormat = "onnx-tensor";
inline constexpr std::string_view kModelFormat = "onnx";

bool RecognizeTensor(const Input& input);
absl::StatusOr<std::shared_ptr<const Archive>> OpenTensor(const Input& input);
absl::Status WriteTensor(const Reader& in, const std::filesystem::path& out,
                         const ConvertOptions& options);

// Ask TensorFlow first: some of its tensors would pass for a damaged model.
bool RecognizeModel(const Input& input);
absl::StatusOr<std::shared_ptr<const Archive>> OpenModel(const Input& input);

}  // namespace ndwire::onnx

#endif  // NDWIRE_SRC_INTEROP_ONNX_ONNX_H_
