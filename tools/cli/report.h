// What the command tells its user.

#ifndef NDWIRE_TOOLS_CLI_REPORT_H_
#define NDWIRE_TOOLS_CLI_REPORT_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace ndwire::cli {

inline constexpr int kExitFine = 0;
inline constexpr int kExitDamaged = 1;
inline constexpr int kExitFailure = 2;

// Both return the exit status. Fail prints to stderr, and Print to stdout.
int Fail(const absl::Status& status);
int Print(std::string_view text);

// "269.1 MB", in powers of 1000.
std::string FormatBytes(double bytes);
// "66.6%", or "-" of nothing.
std::string FormatShare(uint64_t part, uint64_t whole);
// "1 array", "2 arrays"
std::string FormatCount(uint64_t count, std::string_view noun);

}  // namespace ndwire::cli

#endif  // NDWIRE_TOOLS_CLI_REPORT_H_
