#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "ndwire/access.h"
#include "ndwire/delta.h"
#include "src/core/status.h"
#include "src/io/archive.h"
#include "src/io/read_arrays.h"

namespace ndwire {

absl::StatusOr<Tree> ReadSome(const Reader& reader,
                              std::span<const std::string> names,
                              const ReadOptions& options) {
  absl::flat_hash_set<std::string> wanted;
  for (const std::string& name : names) {
    NDWIRE_ASSIGN_OR_RETURN(const ArrayInfo info, reader.Info(name));
    wanted.insert(info.tied_to.value_or(name));
  }
  const auto read =
      [&](std::span<const ArrayPart> parts,
          const ReadOptions&) -> absl::StatusOr<std::vector<Tensor>> {
    std::vector<ArrayPart> chosen;
    std::vector<size_t> places;
    for (size_t i = 0; i < parts.size(); ++i) {
      if (!wanted.contains(parts[i].array->info().name)) continue;
      chosen.push_back(parts[i]);
      places.push_back(i);
    }
    std::vector<Tensor> tensors(parts.size());
    if (chosen.empty()) return tensors;
    NDWIRE_ASSIGN_OR_RETURN(std::vector<Tensor> found,
                            ReadParts(chosen, options));
    for (size_t i = 0; i < places.size(); ++i) {
      tensors[places[i]] = std::move(found[i]);
    }
    return tensors;
  };
  absl::StatusOr<Tree> tree =
      ReadTree(WithBase(reader, options.base).archive(), options, read);
  if (!tree.ok()) return Annotate(tree.status(), reader.archive().name());
  return tree;
}

}  // namespace ndwire
