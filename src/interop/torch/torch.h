// The files of torch.save: a pickle, and the storages that it refers to.

#ifndef NDWIRE_SRC_INTEROP_TORCH_TORCH_H_
#define NDWIRE_SRC_INTEROP_TORCH_TORCH_H_

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "src/interop/formats.h"
#include "src/interop/zip/zip.h"

namespace ndwire::torch {

inline constexpr std::string_view kFormat = "torch";

// The zip files of torch 1.6 and later. The caller adds the file's name to an
// error.
bool RecognizeZipped(const zip::Directory& directory);
absl::StatusOr<std::shared_ptr<const Archive>> OpenZipped(
    const Source& source, zip::Directory directory);

// The files of earlier versions.
bool Recognize(const Input& input);
absl::StatusOr<std::shared_ptr<const Archive>> Open(const Input& input);

// One file of a model, and the tensors that the model's index puts in it.
struct Shard {
  std::shared_ptr<const Source> source;
  std::vector<std::string> names;
};

// One dict of all the tensors, for the index `name`. Errors name the shard.
absl::StatusOr<std::shared_ptr<const Archive>> JoinShards(
    const std::string& name, const std::vector<Shard>& shards);

}  // namespace ndwire::torch

#endif  // NDWIRE_SRC_INTEROP_TORCH_TORCH_H_
