// NumPy's npy files, and npz files, which are zip files of them.

#ifndef NDWIRE_SRC_INTEROP_NPY_NPY_H_
#define NDWIRE_SRC_INTEROP_NPY_NPY_H_

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "src/interop/formats.h"
#include "src/interop/list_archive.h"
#include "src/interop/npy/header.h"
#include "src/interop/zip/zip.h"

namespace ndwire::npy {

// Adds the array whose items lie in `source`, or each field of its records, and
// returns its place in a skeleton. Errors name the array.
absl::StatusOr<Tree> AddArray(const std::string& name, const Header& header,
                              const std::shared_ptr<const Source>& source,
                              ListArchive& archive);

bool Recognize(const Input& input);
absl::StatusOr<std::shared_ptr<const Archive>> Open(const Input& input);

// The caller adds the file's name to an error.
absl::StatusOr<std::shared_ptr<const Archive>> OpenZipped(
    const Source& source, zip::Directory directory);

absl::Status Write(const Reader& in, const std::filesystem::path& out,
                   const ConvertOptions& options);
absl::Status WriteZipped(const Reader& in, const std::filesystem::path& out,
                         const ConvertOptions& options);

}  // namespace ndwire::npy

#endif  // NDWIRE_SRC_INTEROP_NPY_NPY_H_
