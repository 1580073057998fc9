#ifndef NDWIRE_SRC_IO_VERIFY_H_
#define NDWIRE_SRC_IO_VERIFY_H_

#include <vector>

#include "absl/status/status.h"
#include "ndwire/options.h"
#include "src/io/archive.h"

namespace ndwire {

// What Reader::Verify returns, but for the file's name.
std::vector<absl::Status> VerifyArchive(const Archive& archive,
                                        const ReadOptions& options);

}  // namespace ndwire

#endif  // NDWIRE_SRC_IO_VERIFY_H_
