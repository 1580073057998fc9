#include "progress_bar.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>

#include "absl/strings/str_format.h"
#include "interrupt.h"
#include "report.h"

namespace ndwire::cli {
namespace {

constexpr double kRedrawSeconds = 0.1;

// Without the last column: some terminals wrap when it is written.
int LineWidth() {
  winsize size = {};
  ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
  return (size.ws_col > 0 ? size.ws_col : 80) - 1;
}

void ShowLine(std::string_view line) {
  const int width = LineWidth();
  // Formatted first, so that it reaches the terminal in one write.
  std::fputs(absl::StrFormat("\r%-*.*s\r", width, width, line).c_str(), stderr);
}

}  // namespace

ProgressBar::ProgressBar()
    : start_(std::chrono::steady_clock::now()),
      terminal_(isatty(STDERR_FILENO)) {}

Progress ProgressBar::callback() {
  return [this](uint64_t done, uint64_t total) {
    done_ = done;
    if (terminal_ && done > 0) Draw(std::max(done, total), Seconds());
    return !Interrupted();
  };
}

std::string ProgressBar::Finish() {
  const double seconds = Seconds();
  if (drawn_at_ > 0) ShowLine("");
  return absl::StrFormat("%.2f s, %s/s", seconds, FormatBytes(done_ / seconds));
}

double ProgressBar::Seconds() const {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() -
                                       start_)
      .count();
}

void ProgressBar::Draw(uint64_t total, double seconds) {
  // The first call draws at once, and so does the last: syncing may follow it.
  if (drawn_at_ > 0 && done_ < total && seconds < drawn_at_ + kRedrawSeconds) {
    return;
  }
  drawn_at_ = seconds;
  const double share = static_cast<double>(done_) / total;
  const double rate = done_ / seconds;
  const auto left = std::llround(std::ceil((total - done_) / rate));
  std::string line = absl::StrFormat("%3d%%  %8s of %s  %8s/s  %d:%02d left",
                                     static_cast<int>(100 * share),
                                     FormatBytes(done_), FormatBytes(total),
                                     FormatBytes(rate), left / 60, left % 60);
  constexpr int kTextWidth = 54;
  if (const int cells = std::min(LineWidth() - kTextWidth, 40); cells >= 5) {
    const std::string filled(static_cast<size_t>(share * cells), '#');
    line = absl::StrFormat("[%-*s] %s", cells, filled, line);
  }
  ShowLine(line);
}

}  // namespace ndwire::cli
