#include <algorithm>

#include "absl/strings/str_format.h"
#include "commands.h"
#include "ndwire/ndwire.h"
#include "progress_bar.h"
#include "report.h"

namespace ndwire::cli {

int RunVerify(const std::string& path, int threads) {
  ProgressBar bar;
  const absl::StatusOr<Reader> reader = Reader::Open(path);
  if (!reader.ok()) return Fail(reader.status());
  const std::vector<absl::Status> errors =
      reader->Verify({.threads = threads, .progress = bar.callback()});
  const std::string timing = bar.Finish();

  if (!errors.empty()) {
    // Damage outranks the failure to check some other part.
    int exit_status = kExitFailure;
    for (const absl::Status& error : errors) {
      exit_status = std::min(exit_status, Fail(error));
    }
    return exit_status;
  }
  return Print(
      absl::StrFormat("%s: %s, %s, %s, %s\n", Printable(path),
                      reader->format() == "ndw"
                          ? "ok"
                          : absl::StrFormat("well-formed (%s has no checksums)",
                                            reader->format()),
                      FormatCount(reader->size(), "array"),
                      FormatBytes(reader->stored_bytes()), timing));
}

}  // namespace ndwire::cli
