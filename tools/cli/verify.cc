#include <algorithm>

#include "absl/strings/str_format.h"
#include "base.h"
#include "commands.h"
#include "ndwire/delta.h"
#include "ndwire/ndwire.h"
#include "progress_bar.h"
#include "report.h"

namespace ndwire::cli {
namespace {

// What it shows that a file of `format` has no errors.
std::string Finding(std::string_view format) {
  if (format == "ndw" || format == "npz") return "ok";
  // Only its zip form has them.
  if (format == "torch") return "well-formed, and any CRCs are right";
  return absl::StrFormat("well-formed (%s has no checksums)", format);
}

}  // namespace

int RunVerify(const std::string& path, int threads,
              const std::vector<std::string>& bases) {
  ProgressBar bar;
  const absl::StatusOr<Reader> reader = OpenWithBase(path, bases);
  if (!reader.ok()) return Fail(reader.status());
  std::vector<absl::Status> errors =
      reader->Verify({.threads = threads, .progress = bar.callback()});
  const std::string timing = bar.Finish();
  const bool undecoded =
      bases.empty() && std::erase_if(errors, IsWrongBase) > 0;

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
                      undecoded ? "checksums ok (decoding a delta needs --base)"
                                : Finding(reader->format()),
                      FormatCount(reader->size(), "array"),
                      FormatBytes(reader->stored_bytes()), timing));
}

}  // namespace ndwire::cli
