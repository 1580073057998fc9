#include "src/io/wrapped_archive.h"

#include <algorithm>
#include <system_error>

#include "ndwire/delta.h"

namespace ndwire {
namespace {

class ArchiveOfFiles final : public WrappedArchive {
 public:
  ArchiveOfFiles(std::shared_ptr<const Archive> inner,
                 std::vector<OpenedFile> files)
      : WrappedArchive(std::move(inner)), files_(std::move(files)) {}

  bool Needs(const FileId& file) const override {
    return std::ranges::any_of(
        files_, [&](const OpenedFile& own) { return own.Is(file); });
  }

 private:
  std::vector<OpenedFile> files_;
};

}  // namespace

OpenedFile::OpenedFile(const std::filesystem::path& path) : id_(path) {
  std::error_code ignored;  // Without a working folder, the id must do.
  path_ = std::filesystem::absolute(path, ignored);
}

std::shared_ptr<const Archive> WithFiles(std::shared_ptr<const Archive> archive,
                                         std::vector<OpenedFile> files) {
  return std::make_shared<ArchiveOfFiles>(std::move(archive), std::move(files));
}

Reader WithFile(const Reader& reader, int descriptor) {
  return Reader(WithFiles({std::make_shared<Reader>(reader), &reader.archive()},
                          {OpenedFile(descriptor)}));
}

bool NeedsFile(const Archive& archive, const FileId& file) {
  const auto* wrapped = dynamic_cast<const WrappedArchive*>(&archive);
  return wrapped != nullptr &&
         (wrapped->Needs(file) || NeedsFile(wrapped->inner(), file));
}

const Archive& Unwrapped(const Archive& archive) {
  const auto* wrapped = dynamic_cast<const WrappedArchive*>(&archive);
  return wrapped != nullptr ? Unwrapped(wrapped->inner()) : archive;
}

}  // namespace ndwire
