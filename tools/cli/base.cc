#include "base.h"

#include "ndwire/delta.h"

namespace ndwire::cli {

absl::StatusOr<Base> OpenBase(std::span<const std::string> paths) {
  if (paths.empty()) return Base();
  const absl::StatusOr<Reader> last =
      OpenWithBase(paths.back(), paths.first(paths.size() - 1));
  if (!last.ok()) return last.status();
  return Base(*last);
}

absl::StatusOr<Reader> OpenWithBase(const std::string& path,
                                    std::span<const std::string> bases) {
  const absl::StatusOr<Base> base = OpenBase(bases);
  if (!base.ok()) return base.status();
  const absl::StatusOr<Reader> reader = Reader::Open(path);
  if (!reader.ok()) return reader.status();
  return WithBase(*reader, *base);
}

}  // namespace ndwire::cli
