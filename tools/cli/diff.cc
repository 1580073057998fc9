#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "base.h"
#include "commands.h"
#include "ndwire/compare.h"
#include "ndwire/status.h"
#include "progress_bar.h"
#include "report.h"

namespace ndwire::cli {
namespace {

std::string Line(const Difference& difference) {
  std::string line =
      (difference.name.empty() ? "\"\"" : Printable(difference.name)) + ":";
  const bool described_alike = difference.a == difference.b;
  if (!described_alike)
    absl::StrAppendFormat(&line, " %s against %s", difference.a, difference.b);
  if (const std::optional<MeasuredError> distance = difference.distance) {
    absl::StrAppendFormat(&line, "%s max %.6g, rms %.6g",
                          described_alike ? "" : ",", distance->max,
                          distance->rms);
  } else if (described_alike) {
    line += " other values";
  }
  return line + "\n";
}

}  // namespace

int RunDiff(const DiffArguments& arguments) {
  if (arguments.atol && !(*arguments.atol >= 0)) {
    return Fail(absl::InvalidArgumentError(absl::StrFormat(
        "--atol is %g, but must be 0 or more", *arguments.atol)));
  }
  ProgressBar bar;
  const absl::StatusOr<Reader> a = OpenWithBase(arguments.a, arguments.bases);
  if (!a.ok()) return Fail(a.status());
  const absl::StatusOr<Reader> b = OpenWithBase(arguments.b, arguments.bases);
  if (!b.ok()) return Fail(b.status());
  const absl::StatusOr<std::vector<Difference>> differences = Compare(
      *a, *b, {.threads = arguments.threads, .progress = bar.callback()});
  bar.Finish();
  if (!differences.ok()) return Fail(differences.status());

  std::string text;
  size_t count = 0;
  double largest = 0;
  for (const Difference& difference : *differences) {
    const std::optional<MeasuredError> distance = difference.distance;
    if (distance) largest = std::max(largest, distance->max);
    if (distance && arguments.atol && distance->max <= *arguments.atol)
      continue;
    text += Line(difference);
    ++count;
  }
  if (a->metadata() != b->metadata())
    text += "the metadata is not the same, which does not count\n";
  if (count > 0) {
    text += FormatCount(count, "difference");
  } else if (differences->empty()) {
    text += "equal: " + FormatCount(a->size(), "array");
  } else {
    absl::StrAppendFormat(&text, "within %g: %s", arguments.atol.value_or(0),
                          FormatCount(a->size(), "array"));
  }
  if (largest > 0)
    absl::StrAppendFormat(&text, "; values are at most %.6g apart", largest);
  const int printed = Print(text + "\n");
  return printed == kExitFine && count > 0 ? kExitDamaged : printed;
}

}  // namespace ndwire::cli
