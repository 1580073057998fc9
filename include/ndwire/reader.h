#ifndef NDWIRE_READER_H_
#define NDWIRE_READER_H_

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "ndwire/options.h"
#include "ndwire/tensor.h"
#include "ndwire/tree.h"

namespace ndwire {

class Archive;

// How far the values that a lossy array reads as lie from those it was given.
struct MeasuredError {
  double max = 0;
  double rms = 0;
};

struct ArrayInfo {
  std::string name;
  // Absent if a newer ndwire wrote a type that this one does not know.
  std::optional<DType> dtype;
  TypeParams params;
  Dims shape;
  // Dense, in the order in which the elements are stored.
  Dims strides;
  // The box of elements that is read and checked as one.
  Dims chunk_shape;
  // A codec spec, or "unknown".
  std::string codec;
  uint64_t decoded_bytes = 0;
  uint64_t stored_bytes = 0;
  // The array whose elements this one shares.
  std::optional<std::string> tied_to;
  // Unimplemented if the array can be listed but not read.
  absl::Status readable;
  // Absent for an exact array, and for one that another program quantized.
  std::optional<MeasuredError> error;
  // Whether it is stored as a difference from a base. Until the reader has one
  // (see delta.h), `readable` says so.
  bool delta = false;
};

// Random access to the arrays of a file or message. Opening reads no payload,
// and whatever is read later is checked first. Thread-safe; copies share the
// open file. The input may be untrusted; status.h lists the errors.
class Reader {
 public:
  // Opens a file of any format of docs/foreign.md or an .ndw file, told by
  // content, or a sharded model, given its folder or index.
  static absl::StatusOr<Reader> Open(const std::filesystem::path& path);
  // Opens such a file, or a message, in `bytes`, which must outlive the Reader.
  static absl::StatusOr<Reader> FromMemory(std::span<const std::byte> bytes);

  explicit Reader(std::shared_ptr<const Archive> archive)
      : archive_(std::move(archive)) {}

  // Such as "ndw", "safetensors" or "gguf".
  std::string_view format() const;
  // The size of the file, or of all shards.
  uint64_t stored_bytes() const;
  const Metadata& metadata() const;

  // The number of arrays, and each of them in the order written.
  size_t size() const;
  absl::StatusOr<ArrayInfo> Info(size_t index) const;
  absl::StatusOr<ArrayInfo> Info(std::string_view name) const;

  // The array in new memory, with the strides that it was stored with.
  absl::StatusOr<Tensor> Read(std::string_view name,
                              const ReadOptions& options = {}) const;
  // Only the box of `shape` at `origin`, reading only the chunks it touches.
  absl::StatusOr<Tensor> Read(std::string_view name, const Dims& origin,
                              const Dims& shape,
                              const ReadOptions& options = {}) const;

  // Fills `out`, which may have any strides, with the box of its shape at
  // `origin`, reading only the chunks that the box touches. Without an origin
  // the shapes must be equal. The dtypes must be equal, or both floats. So must
  // be the time units, and the quantization if `out` has one.
  // After an error `out` holds unspecified values. Text needs Read, since `out`
  // could not own it.
  absl::Status ReadInto(std::string_view name, const Tensor& out,
                        const Dims& origin = {},
                        const ReadOptions& options = {}) const;
  // Fills each of `arrays`, on all threads at once.
  absl::Status ReadInto(std::span<const NamedTensor> arrays,
                        const ReadOptions& options = {}) const;

  // The whole tree in new memory. Tied arrays share it.
  absl::StatusOr<Tree> ReadAll(const ReadOptions& options = {}) const;

  // Checks every byte and decodes every array, in bounded memory. Returns one
  // error for each damaged array or structure, and none for a sound file. An
  // intact array that needs a newer ndwire gives Unimplemented.
  std::vector<absl::Status> Verify(const ReadOptions& options = {}) const;

  const Archive& archive() const { return *archive_; }

 private:
  std::shared_ptr<const Archive> archive_;
};

}  // namespace ndwire

#endif  // NDWIRE_READER_H_
