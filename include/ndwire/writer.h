#ifndef NDWIRE_WRITER_H_
#define NDWIRE_WRITER_H_

#include <cstddef>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string_view>

#include "absl/status/statusor.h"
#include "ndwire/options.h"
#include "ndwire/reader.h"
#include "ndwire/tensor.h"

namespace ndwire {

// Writes an .ndw file in one pass, an array or a band of rows at a time, in
// bounded memory. Each call is done with its tensor when it returns. Not
// thread-safe. A call that refuses its arguments changes nothing; after any
// other error the file cannot be finished.
class Writer {
 public:
  // Takes the bytes in order, one call at a time, on any thread.
  using Output = std::function<absl::Status(std::span<const std::byte>)>;

  // `path` is replaced atomically by Finish, and untouched until then.
  static absl::StatusOr<Writer> Create(const std::filesystem::path& path,
                                       WriteOptions options = {});
  // For a pipe, a socket or anything else that cannot seek.
  static absl::StatusOr<Writer> ToStream(Output output,
                                         WriteOptions options = {});

  Writer(Writer&&) noexcept;
  Writer& operator=(Writer&&) noexcept;
  // Discards an unfinished file.
  ~Writer();

  absl::Status Add(std::string_view name, const Tensor& tensor);

  // Starts an array in C order whose rows (indices of the first axis) follow
  // in calls to AddRows, in bands of any height. Not for text.
  absl::Status Begin(std::string_view name, DType dtype, const Dims& shape,
                     const TypeParams& params = {});
  absl::Status AddRows(const Tensor& rows);

  // Copies all that `reader` holds into this still empty file, chunk by chunk;
  // only Finish can follow. With `dtype`, float arrays are cast to it.
  absl::Status AddAll(const Reader& reader,
                      std::optional<DType> dtype = std::nullopt);

  // That of the options, which can be changed until Finish.
  Metadata& metadata();

  absl::Status Finish();

 private:
  class Impl;
  explicit Writer(std::unique_ptr<Impl> impl);
  std::unique_ptr<Impl> impl_;
};

}  // namespace ndwire

#endif  // NDWIRE_WRITER_H_
