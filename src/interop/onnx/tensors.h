#ifndef NDWIRE_SRC_INTEROP_ONNX_TENSORS_H_
#define NDWIRE_SRC_INTEROP_ONNX_TENSORS_H_

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "schema/onnx.pb.h"
#include "src/interop/formats.h"
#include "src/interop/list_archive.h"
#include "src/interop/proto/fields.h"
#include "src/interop/side_files.h"
#include "src/interop/window.h"

namespace ndwire::onnx {

// ONNX numbers them from 1.
inline constexpr DType kTypes[] = {
    DType::kFloat32,      DType::kUint8,          DType::kInt8,
    DType::kUint16,       DType::kInt16,          DType::kInt32,
    DType::kInt64,        DType::kString,         DType::kBool,
    DType::kFloat16,      DType::kFloat64,        DType::kUint32,
    DType::kUint64,       DType::kComplex64,      DType::kComplex128,
    DType::kBfloat16,     DType::kFloat8E4m3fn,   DType::kFloat8E4m3fnuz,
    DType::kFloat8E5m2,   DType::kFloat8E5m2fnuz, DType::kUint4,
    DType::kInt4,         DType::kFloat4E2m1fn,   DType::kFloat8E8m0fnu,
    DType::kUint2,        DType::kInt2,           DType::kFloat6E2m3fn,
    DType::kFloat6E3m2fn,
};

// Lists the tensors of a file in an archive. The caller adds the file's name to
// the errors.
class TensorLister {
 public:
  // `input` must outlive this.
  TensorLister(const Input& input, std::string_view format);

  // Each takes a message, and puts `prefix` before its name.
  absl::Status AddTensor(ByteRange message, const std::string& prefix);
  absl::Status AddSparseTensor(ByteRange message, const std::string& prefix);

  void AddMetadata(const google::protobuf::RepeatedPtrField<Entry>& entries);

  Window& window() { return window_; }
  // Of the tensor added last, all but the elements.
  const TensorProto& tensor() const { return tensor_; }
  const std::shared_ptr<ListArchive>& archive() const { return archive_; }

 private:
  // Points `layout` at the `count` elements of `tensor_`.
  absl::Status Locate(const proto::LocatedFields& fields, uint64_t count,
                      RawLayout& layout);
  absl::Status LocateExternal(uint64_t size, RawLayout& layout);
  absl::StatusOr<std::shared_ptr<const Source>> OpenExternal(
      const std::string& location);

  const Input& input_;
  Window window_;
  std::shared_ptr<ListArchive> archive_;
  TensorProto tensor_;
  std::optional<SideFiles> side_files_;
  std::map<std::string, std::shared_ptr<const Source>> opened_;
};

}  // namespace ndwire::onnx

#endif  // NDWIRE_SRC_INTEROP_ONNX_TENSORS_H_
