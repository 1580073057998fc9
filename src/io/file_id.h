#ifndef NDWIRE_SRC_IO_FILE_ID_H_
#define NDWIRE_SRC_IO_FILE_ID_H_

#include <sys/stat.h>

#include <filesystem>

namespace ndwire {

// Which regular file something is, whatever it is called, now or later.
class FileId {
 public:
  FileId() = default;
  explicit FileId(const std::filesystem::path& path) {
    if (struct stat status = {}; stat(path.c_str(), &status) == 0) Set(status);
  }
  explicit FileId(int descriptor) {
    if (struct stat status = {}; fstat(descriptor, &status) == 0) Set(status);
  }

  // False unless both are regular files.
  bool SameAs(const FileId& other) const {
    return regular_ && other.regular_ && device_ == other.device_ &&
           inode_ == other.inode_;
  }

 private:
  void Set(const struct stat& status) {
    regular_ = S_ISREG(status.st_mode);
    device_ = status.st_dev;
    inode_ = status.st_ino;
  }

  bool regular_ = false;
  dev_t device_ = 0;
  ino_t inode_ = 0;
};

}  // namespace ndwire

#endif  // NDWIRE_SRC_IO_FILE_ID_H_
