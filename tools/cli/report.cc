#include "report.h"

#include <cerrno>
#include <cstdio>
#include <iterator>

#include "absl/strings/str_format.h"
#include "ndwire/status.h"

namespace ndwire::cli {

int Fail(const absl::Status& status) {
  absl::FPrintF(stderr, "ndwire: %s\n", status.message());
  return absl::IsDataLoss(status) && ErrnoOf(status) == 0 ? kExitDamaged
                                                          : kExitFailure;
}

int Print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() &&
      std::fflush(stdout) == 0) {
    return kExitFine;
  }
  return Fail(absl::ErrnoToStatus(errno, "cannot write the output"));
}

std::string FormatBytes(double bytes) {
  constexpr const char* kUnits[] = {"B", "kB", "MB", "GB", "TB", "PB", "EB"};
  size_t unit = 0;
  for (; bytes >= 999.95 && unit + 1 < std::size(kUnits); ++unit) bytes /= 1000;
  return absl::StrFormat("%.*f %s", unit > 0, bytes, kUnits[unit]);
}

std::string FormatShare(uint64_t part, uint64_t whole) {
  return whole == 0 ? "-" : absl::StrFormat("%.1f%%", 100.0 * part / whole);
}

std::string FormatCount(uint64_t count, std::string_view noun) {
  return absl::StrFormat("%d %s%s", count, noun, count == 1 ? "" : "s");
}

}  // namespace ndwire::cli
