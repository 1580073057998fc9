// The model files of ggml and llama.cpp.

#ifndef NDWIRE_SRC_INTEROP_GGUF_GGUF_H_
#define NDWIRE_SRC_INTEROP_GGUF_GGUF_H_

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "src/interop/formats.h"
#include "src/interop/gguf/header.h"

namespace ndwire::gguf {

bool Recognize(const Input& input);
absl::StatusOr<std::shared_ptr<const Archive>> Open(const Input& input);
absl::Status Write(const Reader& in, const std::filesystem::path& out,
                   const ConvertOptions& options);

// The GGUF file that an archive is, or came from, without its tensors' data.
struct Original {
  Header header;
  std::string header_bytes;
  // Absent if they were too large to keep.
  std::optional<std::string> gaps;
};

// It has no values and no entries if there was no such file. What an origin
// says is as untrusted as the file that carried it. Errors name the archive.
absl::StatusOr<Original> Recall(const Archive& archive);

}  // namespace ndwire::gguf

#endif  // NDWIRE_SRC_INTEROP_GGUF_GGUF_H_
