#ifndef NDWIRE_TOOLS_CLI_PROGRESS_BAR_H_
#define NDWIRE_TOOLS_CLI_PROGRESS_BAR_H_

#include <chrono>
#include <cstdint>
#include <string>

#include "ndwire/options.h"

namespace ndwire::cli {

// Times a job, and shows its progress if stderr is a terminal.
class ProgressBar {
 public:
  ProgressBar();

  // For the job's options. It stops the job once Interrupted().
  Progress callback();

  // Erases the bar, and returns "0.21 s, 1.3 GB/s".
  std::string Finish();

 private:
  double Seconds() const;
  void Draw(uint64_t total, double seconds);

  std::chrono::steady_clock::time_point start_;
  bool terminal_;
  double drawn_at_ = 0;
  uint64_t done_ = 0;
};

}  // namespace ndwire::cli

#endif  // NDWIRE_TOOLS_CLI_PROGRESS_BAR_H_
