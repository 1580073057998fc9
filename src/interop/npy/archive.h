#ifndef NDWIRE_SRC_INTEROP_NPY_ARCHIVE_H_
#define NDWIRE_SRC_INTEROP_NPY_ARCHIVE_H_

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "ndwire/npy.h"
#include "src/interop/list_archive.h"
#include "src/interop/npy/header.h"

namespace ndwire::npy {

// An npy or npz file. It remembers where the items of text and records lie.
class NpyArchive final : public ListArchive {
 public:
  using ListArchive::ListArchive;

  // To be told of each array when it was added: as those from `first` on.
  void Note(size_t first, const std::string& name, const Header& header,
            const std::shared_ptr<const Source>& source);

  // `reader` reads this archive.
  absl::StatusOr<NpyView> View(const Reader& reader) const;

 private:
  struct Noted {
    // The arrays that it was added as.
    size_t first;
    size_t end;
    std::string name;
    Header header;
    std::shared_ptr<const Source> source;
  };

  std::vector<Noted> noted_;
};

}  // namespace ndwire::npy

#endif  // NDWIRE_SRC_INTEROP_NPY_ARCHIVE_H_
