// Saving, loading and sending trees of arrays. All calls are thread-safe, and
// their input may be untrusted. status.h lists the errors.

#ifndef NDWIRE_NDWIRE_H_
#define NDWIRE_NDWIRE_H_

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "ndwire/access.h"
#include "ndwire/buffer.h"
#include "ndwire/cpu.h"
#include "ndwire/editor.h"
#include "ndwire/options.h"
#include "ndwire/reader.h"
#include "ndwire/status.h"
#include "ndwire/tensor.h"
#include "ndwire/tree.h"
#include "ndwire/writer.h"

namespace ndwire {

// Replaces `path` with an .ndw file, atomically and durably: after an error or
// a crash the old file is as it was. Tensors that view the same elements in the
// same way are stored once.
absl::Status Save(const std::filesystem::path& path, const Tree& tree,
                  const WriteOptions& options = {});
// The same file into a stream, in bounded memory.
absl::Status Save(const Writer::Output& output, const Tree& tree,
                  const WriteOptions& options = {});

// Reads all of anything that Reader::Open takes. The tensors are verified,
// writable and own their memory.
absl::StatusOr<Tree> Load(const std::filesystem::path& path,
                          const ReadOptions& options = {});

// A message: a file without its index. Load reads it too.
absl::StatusOr<Buffer> Encode(const Tree& tree,
                              const WriteOptions& options = {});

// The same into `out`, which must hold EncodedSizeBound bytes. Returns the
// size of the message.
absl::StatusOr<size_t> EncodeInto(const Tree& tree, std::span<std::byte> out,
                                  const WriteOptions& options = {});
absl::StatusOr<size_t> EncodedSizeBound(const Tree& tree,
                                        const WriteOptions& options = {});
// The same into memory from `allocate`, which is called once, on the calling
// thread, with that bound.
using Allocator = std::function<absl::StatusOr<std::span<std::byte>>(size_t)>;
absl::StatusOr<size_t> EncodeWith(const Tree& tree, const Allocator& allocate,
                                  const WriteOptions& options = {});

// Decodes a message, or the bytes of an .ndw file, at any alignment. The result
// owns its memory, so `message` may be freed afterwards.
absl::StatusOr<Tree> Decode(std::span<const std::byte> message,
                            const ReadOptions& options = {});

struct ConvertOptions {
  // Its metadata is added to the input's.
  WriteOptions write;
  // Float arrays are cast to this float type.
  std::optional<DType> dtype;
  // By default the ending of the output chooses. docs/foreign.md has the names.
  std::string format;
  // Of a folder of safetensors shards: the most bytes of arrays in each.
  std::optional<uint64_t> shard_bytes;
  // Whether the plain values of a tree (numbers, text, None) are left out for a
  // format that cannot hold them. Otherwise they are refused.
  bool arrays_only = false;
  // Told, in one line each, what the output will lack: a tie, a tree, metadata,
  // a type that is widened. It is called before anything is written, and an
  // error ends the call. Whatever would change a value is refused instead.
  std::function<absl::Status(const std::string& loss)> on_loss;
};

// Copies `in` to `out` in bounded memory, replacing it as Save does. The ending
// of `out` chooses the format, such as ".ndw", ".safetensors", ".npz", ".gguf",
// or "/" for a folder of safetensors shards. A file that came from safetensors
// or GGUF goes back byte for byte.
absl::Status Convert(const std::filesystem::path& in,
                     const std::filesystem::path& out,
                     const ConvertOptions& options = {});
absl::Status Convert(const Reader& in, const std::filesystem::path& out,
                     const ConvertOptions& options = {});
// The same for a tree in memory.
absl::Status Export(const std::filesystem::path& out, const Tree& tree,
                    const ConvertOptions& options = {});

}  // namespace ndwire

#endif  // NDWIRE_NDWIRE_H_
